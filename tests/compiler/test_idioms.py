"""Spelled-out layers become one node, and give what ONNX Runtime gives for the spelling."""

import numpy as np
import pytest
from support.networks import Network


def spelled_norm(net, x, width, axis=-1, power=2.0):
    centred = net.Sub(x, net.ReduceMean(x, [axis]))
    square = net.Pow(centred, power) if power else net.Mul(centred, centred)
    scaled = net.Div(centred, net.Sqrt(net.Add(1e-3, net.ReduceMean(square, [axis]))))
    return net.Add(net.Mul(net.normal(width), scaled), net.normal(width)), centred


@pytest.mark.parametrize("power", [2.0, None])
def test_layer_norm(power):
    net = Network()
    spelled_norm(net, net.input(2, 3, 10), 10, power=power)
    assert net.check() == ["LayerNormalization"]


def test_what_is_not_quite_a_layer_norm():
    for options in ({"axis": 1}, {"power": 4.0}):
        net = Network()
        spelled_norm(net, net.input(2, 3, 10), 10, **options)
        assert "LayerNormalization" not in net.check()
    net = Network()
    assert "LayerNormalization" not in net.check(*spelled_norm(net, net.input(2, 3, 10), 10))
    net = Network()
    spelled_norm(net, net.input(2, 3, 1), 10)
    net.check()


def dynamic_layer(net, shape, scales, bias):
    weights, zeros = (net.random.integers(0, 256, size, np.uint8) for size in ((shape[-1], 21), scales))
    steps, scale, zero = net.DynamicQuantizeLinear(net.input(*shape), outputs=3)
    sums = net.Cast(net.MatMulInteger(steps, weights, zero, zeros), to=np.dtype(np.float32))
    y = net.Mul(sums, net.Mul(scale, factors := np.float32(net.random.uniform(0.01, 0.02, scales))))
    if bias:
        net.Add(offsets := net.normal(*bias), y)
    return weights.astype(float) - zeros, factors, offsets if bias else 0


@pytest.mark.parametrize("shape", [(7,), (2, 5, 19)])
@pytest.mark.parametrize(("scales", "bias"), [((), (21,)), ((21,), None), ((21,), (1,))])
def test_a_dynamically_quantised_layer_is_four_steps(shape, scales, bias):
    net = Network()
    dynamic_layer(net, shape, scales, bias)
    assert net.check() == ["DynamicQuantizeLinear"] * 2 + ["MatMulIntegerToFloat"] * 2


def test_a_dynamically_quantised_layer_against_its_definition(isa):
    net = Network()
    weights, factors, offsets = dynamic_layer(net, (3, 37), (21,), (21,))
    for x in (net.inputs["x0"], abs(net.inputs["x0"]), 0 * net.inputs["x0"]):
        low, high = x.min(initial=0), x.max(initial=0)
        scale = (high - low) / np.float32(255) or 1
        zero = np.rint(-low / scale)
        steps = (np.rint(x / scale) + zero).clip(0, 255) - zero
        np.testing.assert_allclose(net.model()(x), steps @ weights * scale * factors + offsets, atol=1e-4)
