import numpy as np
import pytest
from support.networks import Network

pytestmark = pytest.mark.host


def sandwich(value):
    """The planned operators, the result, and the result of the dilated convolution that it spells."""
    net, plain = Network(), Network()
    x, weights = net.input(2, 7, 6, 3), net.normal(4, 3, 3, 3)
    y = net.SpaceToBatch(x, block=(2, 3), padding=((2, 3), (3, 3)), value=value)
    y = net.Relu(net.Conv(y, weights, layout="NHWC"))
    model = net.model(net.BatchToSpace(y, block=(2, 3), crops=((0, 1), (0, 0))))
    y = plain.Pad(plain.Transpose(plain.input(2, 7, 6, 3), perm=[0, 3, 1, 2]), [0, 0, 2, 3] * 2, value)
    y = plain.Conv(y, weights.transpose(0, 3, 1, 2), dilations=[2, 3])
    y = plain.Transpose(plain.Relu(y), perm=[0, 2, 3, 1])
    np.testing.assert_allclose(model(net.inputs[x]), plain.expected(y)[y], atol=1e-4)
    return [layer.op for layer in model.layers()]


def test_a_sandwich_is_one_convolution():
    assert sandwich(0.0) == ["Conv"]


def test_other_padding_than_zeros_stays():
    assert sandwich(1.0) == ["SpaceToBatch", "Conv", "BatchToSpace"]
