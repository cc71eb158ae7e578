import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


BETWEEN = {
    "concat": lambda net, x: net.Concat(*net.Split(x, [3, 5], axis=1, outputs=2)[::-1], axis=1),
    "strided slice": lambda net, x: net.Slice(x, [0, 4], [6, 0], [2, -1], [2, -1]),
    "gather": lambda net, x: net.Gather(x, [2, 0, 1], axis=2),
    "pad": lambda net, x: net.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1], mode="edge"),
    "resize": lambda net, x: net.Resize(x, "", np.array([1, 1, 2, 3], np.float32), mode="linear"),
    "resize to a size": lambda net, x: net.Resize(x, "", "", [9, 4], axes=[2, 3]),
    "reduce": lambda net, x: net.Sub(x, net.ReduceMean(x, [1], keepdims=1)),
    "softmax": lambda net, x: net.Softmax(x, axis=1),
    "pool": lambda net, x: net.MaxPool(x, kernel_shape=[2, 2]),
    "norm": lambda net, x: net.InstanceNormalization(x, net.normal(8), net.normal(8)),
    "lower rank": lambda net, x: net.Mul(net.Tanh(x), net.normal(6, 1)),
    "excitation": lambda net, x: net.Mul(x, net.Unsqueeze(net.ReduceMax(x, [2, 3], keepdims=0), [2, 3])),
    "tokens": lambda net, x: net.Reshape(
        net.Transpose(net.Softmax(net.Transpose(net.Reshape(x, [0, 8, -1]), perm=[0, 2, 1])), perm=[0, 2, 1]),
        [0, 8, 6, 5],
    ),
}


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("between", BETWEEN)
def test_transposes_cancel(between, batch):
    net = ImageNetwork()
    y = BETWEEN[between](net, net.conv(net.image(3, batch=batch), 3, 8))
    assert "Transpose" not in net.check_image(net.conv(y, 8, 4))


def test_channels_first_models_transpose_once_at_each_end():
    net = ImageNetwork()
    x = net.input(1, 4, 6, 5)
    y = net.Add(net.Tanh(net.conv(x, 4, 4)), x)
    assert net.check(y) == ["Transpose", "Conv", "Tanh", "Add", "Transpose"]


def test_one_spatial_axis():
    net = ImageNetwork()
    y = net.ConvTranspose(net.Relu(net.Conv(net.input(2, 3, 9), net.normal(4, 3, 2))), net.normal(4, 3, 3), group=2)
    assert net.check(y) == ["Transpose", "Conv", "ConvTranspose", "Transpose"]


def test_detection_heads_are_written_in_place():
    net = ImageNetwork()
    x = net.image(3)
    heads = [net.conv(x, 3, 8, strides=[stride] * 2) for stride in (1, 2)]
    rows = [net.Reshape(net.Transpose(head, perm=[0, 2, 3, 1]), [1, -1, 4]) for head in heads]
    assert net.check(net.Concat(*rows, axis=1)) == ["Conv", "Conv"]
