"""`precision="int8"`."""

import pickle

import numpy as np
import pineon
import pytest
from support import voice, voice_files
from support.networks import Network


def error(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def language_model():
    """Its table is its last layer too."""
    net = Network()
    table = net.normal(900, 128) * np.float32(net.random.uniform(0.1, 10, (900, 1)))
    net.inputs["tokens"], net.constants["table"] = np.arange(7, dtype=np.int64), table
    hidden = net.Gelu(net.Gemm(net.Gather("table", "tokens"), net.normal(256, 128) / 11, net.normal(256), transB=1))
    net.MatMul(net.MatMul(hidden, net.normal(256, 128) / 16), net.Transpose("table"))
    return net


def test_it_is_near_the_float_answer(isa):
    net = language_model()
    exact, rounded = (net.model(shapes=[(None,)], precision=precision) for precision in ("exact", "int8"))
    tokens = net.inputs["tokens"]
    assert rounded.precision == "int8"
    assert 1e-4 < error(rounded(tokens), exact(tokens)) < 0.02
    assert rounded(tokens[:2]).tobytes() == rounded(tokens)[:2].tobytes()  # each row has its own scale
    assert [layer.op for layer in rounded.layers({"tokens": (7,)})].count("DynamicMatMul") == 3


def test_the_file_is_let_go_and_a_pickle_keeps_the_precision(tmp_path):
    net, path = language_model(), tmp_path / "model.onnx"
    path.write_bytes(net.to_onnx(shapes=[(None,)]))
    model, tokens = pineon.load(path, precision="int8"), net.inputs["tokens"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(tokens), model(tokens))
    assert model.memory().weights < 0.33 * path.stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "precision", "tolerance"),
    [
        ("minilm.onnx", "int8", 0.08), ("whisper_decoder.onnx", "int8", 0.1), ("whisper_encoder.onnx", "int8", 0.1),
        *((name, "fp16", 0.02) for name in ("minilm.onnx", "silero.onnx", "wake_embedding.tflite")),
        ("piper.onnx", "fp16", 0.02), ("whisper_decoder.onnx", "fp16", 0.02),
    ],
)  # fmt: skip
def test_voice_and_text_models(name, precision, tolerance):
    model, (case,) = (
        pineon.load(voice_files.path(name), precision=precision),
        [c for c in voice.CASES if c.model == name],
    )
    if model.precision != precision:
        pytest.skip("this CPU has no half-precision arithmetic")
    first, y = model.outputs[0].name, model.run(next(case.feeds()))
    expected = voice.answers(case)[f"0/{first}"]
    assert y[first].shape == expected.shape
    print(f"{name} in {precision}: {error(y[first], expected):.1e}")
    assert error(y[first], expected) < tolerance
