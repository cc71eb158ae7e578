import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


def gate(net, x, shift=3.0):
    return net.Clip(net.Add(x, shift), 0.0, 6.0)


def erf_gate(net, x):
    return net.Add(net.Erf(net.Div(x, float(np.sqrt(2)))), 1.0)


SPELLINGS = [
    (lambda net, x: net.Mul(net.Sigmoid(x), x), ["Silu"]),
    (lambda net, x: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6, beta=0.5)), ["HardSwish"]),
    (lambda net, x: net.Div(net.Mul(x, gate(net, x)), 6.0), ["HardSwish"]),
    (lambda net, x: net.Mul(x, net.Mul(gate(net, x), 1 / 6)), ["HardSwish"]),
    (lambda net, x: net.Mul(x, gate(net, x)), ["HardSwish", "Mul"]),
    (lambda net, x: net.Mul(net.Mul(x, erf_gate(net, x)), 0.5), ["Gelu"]),
    (lambda net, x: net.Mul(net.Mul(x, 0.5), erf_gate(net, x)), ["Gelu"]),
    (lambda net, x: net.Mul(x, net.HardSigmoid(x)), ["HardSigmoid", "Mul"]),
    (lambda net, x: net.Mul(x, gate(net, x, 2.0)), ["Add", "Mul"]),
    (lambda net, x: net.Mul(x, net.Sigmoid(net.Mul(x, 1.7))), ["Mul", "Sigmoid", "Mul"]),
]


@pytest.mark.parametrize(("spelling", "ops"), SPELLINGS)
def test_spellings(spelling, ops):
    net = ImageNetwork()
    x = net.input(100)
    net.inputs[x] *= 4
    assert net.check(spelling(net, x)) == ops


def test_excitation_with_a_shortcut_is_one_pass():
    net = ImageNetwork()
    x = net.image(8)
    excitation = net.HardSigmoid(net.conv(net.GlobalAveragePool(x), 8, 8))
    assert net.check_image(net.Add(x, net.Mul(x, excitation))) == ["GlobalAveragePool", "Conv", "Mul"]


def mish_gate(net, x):
    return net.Tanh(net.Softplus(x))


@pytest.mark.parametrize("order", [1, -1])
def test_mish(order):
    net = ImageNetwork()
    x = net.input(100)
    net.inputs[x] *= 10
    y = net.Mul(*[x, mish_gate(net, x)][::order])
    assert net.check(y) == ["Mish"]
    wide = net.inputs[x].astype(np.float64)
    expected = wide * np.tanh(np.logaddexp(wide, 0))
    np.testing.assert_allclose(net.model(y).run(net.inputs)[y], expected, rtol=1e-5, atol=1e-7)


def test_mish_after_a_convolution():
    net = ImageNetwork()
    x = net.conv(net.image(8), 8, 8)
    assert net.check_image(net.Mul(x, mish_gate(net, x))) == ["Conv", "Mish"]


def test_the_gate_of_another_tensor_is_no_mish():
    net = ImageNetwork()
    assert net.check(net.Mul(net.input(100), mish_gate(net, net.input(100)))) == ["Softplus", "Tanh", "Mul"]


def test_a_gate_that_is_also_an_output_stays():
    net = ImageNetwork()
    x = net.input(100)
    curve = mish_gate(net, x)
    assert net.check(net.Mul(x, curve), curve) == ["Softplus", "Tanh", "Mul"]
