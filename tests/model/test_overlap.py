"""A session that overlaps gives what the model gives, whatever comes, and does less where the input slides."""

import copy

import numpy as np
import pineon
import pytest
from support import voice_files
from support.networks import Network, work_of


def random_network(seed):
    """Along time on NCHW's height, with padding, strides, pools, residuals and a head that sees everything."""
    net = Network(seed)
    x, pick = net.input(1, 3, 96, 4), net.random.integers
    for _ in range(4):
        kernel, dilation, before, after = int(pick(1, 4)), int(pick(1, 3)), int(pick(2)), int(pick(2))
        window = {"kernel_shape": (kernel, 3), "pads": (before * (kernel > 1), 1, after * (kernel > 1), 1)}
        match pick(6):
            case 0 | 1:
                x = net.Relu(net.Conv(x, net.normal(3, 3, kernel, 3) / 3, dilations=(dilation, 1), **window))
            case 2:
                x = net.node(("MaxPool", "AveragePool")[seed % 2], x, strides=(dilation, 1), **window)
            case 3:
                x = net.Add(x, net.conv(x, 3, 3, 3, pads=(1, 1, 1, 1)))
            case 4:
                x = net.conv(net.Concat(x, net.Tanh(x), axis=1), 6, 3)
            case 5:
                x = net.MatMul(net.LayerNormalization(x, net.normal(4)), net.normal(4, 4))
    x = net.conv(x, 3, 32, 3)
    return net, [net.ReduceMean(x, [2]), net.Softmax(x, axis=1), net.Softmax(x, axis=2)][seed % 3]


@pytest.mark.parametrize("seed", range(40))
def test_random_networks(seed):
    net, y = random_network(seed)
    model = pineon.load(net.to_onnx(y, shapes=[(None, 3, 96 if seed % 2 else None, 4)]))
    session, stream = model.session(overlap=True), net.normal(1, 3, 210, 4)
    starts = [0, 8, 16, 24, 32, 32, 90, 98, 101, 104, 107]  # a repeat, a jump and another step
    for start in starts:
        x = stream[:, :, start : start + 96]
        if start == 24:
            assert work_of(copy.copy(session), x) < 0.8 * work_of(model.session(), x)
        np.testing.assert_allclose(session(x), model(x), rtol=1e-4, atol=1e-4)


def test_the_callers_arrays_may_change_and_a_failed_call_changes_nothing():
    net, y = random_network(0)
    model = pineon.load(net.to_onnx(y))
    session, stream, x = model.session(overlap=True), net.normal(1, 3, 200, 4), net.inputs["x0"]
    out = {y: np.empty(model.outputs[0].shape, np.float32)}
    for start in range(0, 64, 8):
        x[...] = stream[:, :, start : start + 96]
        x[0, 0, 5, 0] += start == 40  # nearly the last one moved along
        with pytest.raises(pineon.ShapeError, match="x0"):
            session(x[..., :2])
        assert session.run({"x0": x}, out)[y] is out[y]
        np.testing.assert_allclose(out[y], model(x), rtol=1e-4, atol=1e-4)
        out[y][...] = np.nan
    with pytest.raises(pineon.ArgumentError, match="overlap must be True or False, not 'yes'"):
        model.session(overlap="yes")


def test_a_wake_words_window():
    model = pineon.load(voice_files.path("wake_embedding.tflite"))
    session, frames = model.session(overlap=True), np.random.default_rng(0).normal(6, 1, (1, 140, 32, 1))
    frames[:, 100:] = 1  # silence matches every move
    for start in range(0, 64, 8):
        x = np.float32(frames[:, start : start + 76])
        y = session(x)
    np.testing.assert_allclose(y, model(x), atol=1e-3)
    assert work_of(session, np.float32(frames[:, 64:140])) < work_of(model.session(), x) / 7


def test_a_session_that_stopped_looking_finds_a_later_slide():
    net = Network()
    net.Conv(net.Relu(net.Conv(net.input(1, 4, 64), net.normal(8, 4, 3))), net.normal(8, 8, 3))
    model, signal = pineon.load(net.to_onnx()), net.normal(1, 4, 300)
    session = model.session(overlap=True)
    for window in [*net.normal(20, 1, 4, 64), *(signal[..., start : start + 64] for start in range(0, 140, 2))]:
        np.testing.assert_allclose(session(window), model(window), atol=1e-4)
    assert work_of(session, signal[..., 140:204]) < work_of(model.session(), signal[..., 140:204]) / 2
