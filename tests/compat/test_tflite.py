"""Each script runs against LiteRT's interpreter and against ours, and must see the same."""

import numpy as np
import pineon
import pytest
from pineon.compat import tflite
from support import corpus

pytestmark = pytest.mark.host
FLOAT_MODEL = "face_landmark.tflite"


def assert_alike(ours, theirs, tolerance):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_alike(list(ours.values()), list(theirs.values()), tolerance)
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, tolerance)
    elif isinstance(theirs, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        slack = tolerance * np.abs(theirs.astype(float)).max(initial=0)
        np.testing.assert_allclose(ours.astype(float), theirs, rtol=0, atol=slack)
    else:
        assert ours == theirs


def compare(script, name, tolerance=0):
    original, path = pytest.importorskip("ai_edge_litert.interpreter"), str(corpus.model(name))
    assert_alike(script(tflite, path), script(original, path), tolerance)


def pattern(details):
    values = np.random.default_rng(0).random(details["shape"])
    return (values if details["dtype"] is np.float32 else values * 127).astype(details["dtype"])


@pytest.mark.parametrize("name", [FLOAT_MODEL, "kws_ref_model.tflite", "traffic_model.tflite"])
def test_details(name):
    def script(module, path):
        interpreter = module.Interpreter(model_path=path, num_threads=2)
        before = interpreter.get_input_details(), interpreter.get_output_details(), interpreter.get_signature_list()
        interpreter.allocate_tensors()
        return before, interpreter.get_input_details(), interpreter.get_output_details()

    compare(script, name)


def test_copies_and_views():
    def script(module, path):
        with open(path, "rb") as file:
            interpreter = module.Interpreter(model_content=file.read())
        interpreter.allocate_tensors()
        (x,), outputs = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(x["index"], pattern(x))
        interpreter.invoke()
        first = [interpreter.get_tensor(y["index"]) for y in outputs]
        interpreter.tensor(x["index"])()[0, :90] = 0.25
        interpreter.invoke()
        return first, [interpreter.tensor(y["index"])().copy() for y in outputs], interpreter.get_tensor(x["index"])

    compare(script, FLOAT_MODEL, 1e-3)


@pytest.mark.parametrize(
    ("name", "shape", "tolerance"),
    [
        ("ad01_int8.tflite", [3, 640], 0.05),
        (FLOAT_MODEL, [2, 192, 192, 3], 1e-3),
        (FLOAT_MODEL, [1, 192, 384, 3], 1e-3),
    ],
)
def test_resizing_free_and_fixed_sizes(name, shape, tolerance):
    def script(module, path):
        interpreter = module.Interpreter(path)
        (x,), seen = interpreter.get_input_details(), []
        for sizes in (shape, x["shape"]):
            interpreter.resize_tensor_input(x["index"], sizes)
            interpreter.allocate_tensors()
            seen += interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.set_tensor(x["index"], pattern(interpreter.get_input_details()[0]))
            interpreter.invoke()
            seen += [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()]
        return seen

    compare(script, name, tolerance)


def test_signature_runner():
    photo = pytest.importorskip("PIL.Image").open(corpus.photo("astronaut.png")).convert("RGB").resize((192, 192))

    def script(module, path):
        interpreter = module.Interpreter(path)
        runner = interpreter.get_signature_runner()
        (keypoints,) = runner(input=np.asarray(photo)[None]).items()
        face = keypoints[1][0, 0, :5, :2]
        return (
            interpreter.get_signature_list(),
            runner.get_input_details(),
            runner.get_output_details(),
            keypoints[0],
            face,
        )

    compare(script, "movenet_single_pose_lightning_ptq.tflite", 0.05)


def test_mistakes_raise_the_same_builtin_errors():
    def script(module, path):
        fresh, ready = module.Interpreter(path), module.Interpreter(path)
        ready.allocate_tensors()
        x = np.zeros((1, 192, 192, 3), np.float32)
        for error, mistake in [
            (RuntimeError, fresh.invoke),
            (ValueError, lambda: fresh.set_tensor(0, x)),
            (ValueError, lambda: ready.set_tensor(0, x.astype(np.float64))),
            (ValueError, lambda: ready.set_tensor(0, x[0])),
            (ValueError, lambda: ready.get_tensor(99999)),
            (RuntimeError, lambda: ready.resize_tensor_input(0, [2, 192, 192, 3], strict=True)),
            (ValueError, lambda: ready.get_signature_runner("missing")),
            (ValueError, module.Interpreter),
            (ValueError, lambda: module.Interpreter(path + ".missing")),
            (ValueError, lambda: module.Interpreter(model_content=b"<html></html>")),
            (ValueError, lambda: module.Interpreter(path, num_threads=0)),
        ]:
            with pytest.raises(error):
                mistake()

    compare(script, FLOAT_MODEL)


def test_what_we_cannot_do_is_refused():
    with pytest.raises(ValueError, match="CPU only"):
        tflite.load_delegate("libedgetpu.so.1")
    with pytest.raises(pineon.ModelError, match="an ONNX model"):
        tflite.Interpreter(corpus.model("super_resolution.onnx"))
    interpreter = tflite.Interpreter(corpus.model(FLOAT_MODEL))
    interpreter.allocate_tensors()
    with pytest.raises(pineon.ArgumentError, match="only inputs and outputs"):
        interpreter.get_tensor(5)
