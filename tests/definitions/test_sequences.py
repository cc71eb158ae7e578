"""Recurrent layers against ONNX Runtime, spectra against NumPy, and the random operators against their moments."""

import numpy as np
import pineon
import pytest
from support.graphs import run_node
from support.networks import Network
from support.single_nodes import in_onnx_runtime

rng = np.random.default_rng(0)
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def check_recurrent(kind, steps=5, lengths=(5, 5), **attributes):
    sides, width = 1 + (attributes.get("direction") == "bidirectional"), GATES[kind] * 6
    inputs = [normal(steps, 2, 3), normal(sides, width, 3), normal(sides, width, 6) / 4, normal(sides, 2 * width)]
    inputs += [np.int32(lengths), normal(sides, 2, 6)]
    inputs += [normal(sides, 2, 6), normal(sides, 18)] if kind == "LSTM" else []
    options = {"outputs": 2 + (kind == "LSTM"), "hidden_size": 6, **attributes}
    results = run_node(kind, *inputs, constant=(1, 2, 3, 7), **options)
    for y, wanted in zip(results, in_onnx_runtime(kind, *inputs, **options), strict=True):
        np.testing.assert_allclose(y, wanted, atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [(5, 5), (3, 5)])
@pytest.mark.parametrize("kind", GATES)
def test_recurrent_layers(kind, lengths, direction):
    check_recurrent(kind, lengths=lengths, direction=direction)


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("LSTM", {"activations": ["HardSigmoid", "Tanh", "Tanh"], "activation_alpha": [0.2], "activation_beta": [0.5]}),
        ("LSTM", {"activations": ["sigmoid", "tanh", "tanh"]}),
        ("LSTM", {"clip": 0.7}),
        ("LSTM", {"input_forget": 1}),
        ("GRU", {"linear_before_reset": 1}),
        ("RNN", {"activations": ["Relu"]}),
    ],
)
def test_recurrent_options(kind, attributes):
    check_recurrent(kind, **attributes)


def test_thousands_of_steps():
    check_recurrent("LSTM", steps=7000, lengths=(7000, 6999))


def test_a_recurrent_layer_against_its_definition(isa):
    x, w, r = normal(9, 2, 5), normal(1, 20, 5), normal(1, 20, 20) / 5
    h, expected = np.zeros((2, 20)), []
    for row in x:
        expected.append(h := np.tanh(row @ w[0].T + h @ r[0].T))
    np.testing.assert_allclose(run_node("RNN", x, w, r, constant=(1, 2))[:, 0], expected, atol=1e-5)


def test_a_long_recurrent_layer_holds_its_weights_once():
    net = Network()
    net.LSTM(
        net.input(600, 1, 64), w := net.normal(2, 1024, 64), r := net.normal(2, 1024, 256), direction="bidirectional"
    )
    assert pineon.load(net.to_onnx()).memory().weights < 1.1 * (w.nbytes + r.nbytes)


def as_complex(y):
    return y[..., 0] + 1j * y[..., 1]


@pytest.mark.parametrize("length", [1, 2, 12, 97, 400, 512, 1009, 16000])
@pytest.mark.parametrize("parts", [1, 2])
def test_dft_of_any_length(length, parts):
    x = normal(2, length, parts)
    signal, tolerance = as_complex(x) if parts == 2 else x[..., 0], 1e-5 * length**0.5
    np.testing.assert_allclose(as_complex(run_node("DFT", x)), np.fft.fft(signal), atol=tolerance)
    np.testing.assert_allclose(as_complex(run_node("DFT", x, inverse=1)), np.fft.ifft(signal), atol=tolerance / length)
    if parts == 1:
        np.testing.assert_allclose(as_complex(run_node("DFT", x, onesided=1)), np.fft.rfft(signal), atol=tolerance)


@pytest.mark.parametrize(("frame", "step"), [(400, 160), (8192, 2048)])
def test_stft(frame, step):
    x, window = normal(1, 3 * frame, 1), np.hanning(frame).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], frame, axis=1)[:, ::step]
    y = run_node("STFT", x, np.array(step), window, constant=(1, 2), options={"limits": pineon.Limits(memory=1 << 24)})
    np.testing.assert_allclose(as_complex(y), np.fft.rfft(frames * window), atol=1e-5 * frame**0.5)


@pytest.mark.parametrize(
    ("op", "attributes", "mean", "deviation"),
    [
        ("RandomNormalLike", {"mean": 1.0, "scale": 0.5}, 1, 0.5),
        ("RandomUniformLike", {"low": -1.0, "high": 2.0}, 0.5, 3 * 12**-0.5),
        ("Bernoulli", {}, 0.2, 0.4),
    ],
)
def test_random_operators_draw_afresh_unless_seeded(op, attributes, mean, deviation):
    net, x = Network(), np.full(40_000, 0.2, np.float32)
    data = net.to_onnx(net.node(op, net.input(1), **attributes), net.node(op, "x0", **attributes), shapes=[(None,)])
    model = pineon.load(data)
    draws = np.array([*model(x), *model(x)])
    np.testing.assert_allclose([draws.mean(1), draws.std(1)], [[mean] * 4, [deviation] * 4], atol=0.03)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.03)
    seeded = [pineon.load(data, seed=seed, threads=threads)(x)[0] for seed, threads in ((1, 1), (1, 3), (2, 1))]
    assert np.array_equal(*seeded[:2]) and not np.array_equal(*seeded[1:])


def test_noise_of_a_fixed_shape_is_not_folded():
    net = Network()
    net.Add(net.input(8), net.RandomNormal(shape=[8]))
    model = pineon.load(net.to_onnx())
    assert (model(net.inputs["x0"]) != model(net.inputs["x0"])).all()
