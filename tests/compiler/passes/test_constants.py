import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


def test_8_bit_weights_of_a_float_layer_are_converted_once():
    net = ImageNetwork()
    weights = net.random.integers(-127, 128, (4, 3, 1, 1), np.int8)
    weights = net.DequantizeLinear(weights, net.normal(4) ** 2, np.zeros(4, np.int8), axis=0)
    assert net.check_image(net.Relu(net.Conv(net.image(3), weights))) == ["Conv"]


def test_shape_arithmetic_and_dead_nodes_leave_no_steps():
    net = ImageNetwork()
    x = net.input(2, 3, 4)
    net.Exp(x)
    rows = net.Mul(net.Gather(net.Shape(x), [0]), net.Gather(net.Shape(x), [1]))
    y = net.Tanh(net.Reshape(net.Identity(x), net.Concat(rows, [-1], axis=0)))
    assert net.check(y, model=net.model(y, shapes=[(None, None, 4)])) == ["Tanh"]
