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


INVERSES = {
    "divided": lambda net, x, variance: net.Div(x, net.Sqrt(variance)),
    "reciprocal": lambda net, x, variance: net.Mul(x, net.Reciprocal(net.Sqrt(variance))),
    "one over": lambda net, x, variance: net.Mul(net.Div(1.0, net.Sqrt(variance)), x),
    "power": lambda net, x, variance: net.Mul(x, net.Pow(variance, -0.5)),
}


@pytest.mark.parametrize("inverse", INVERSES)
@pytest.mark.parametrize("axes", [[-1], [2], [1, 2]])
def test_rms_norm(inverse, axes):
    net = Network()
    x = net.input(2, 3, 10)
    net.Mul(net.normal(10), INVERSES[inverse](net, x, net.Add(net.ReduceMean(net.Pow(x, 2.0), axes), 1e-3)))
    assert net.check() == ["RMSNormalization"]


def test_layer_norm_as_keras_writes_it():
    net = Network()
    x, scale, bias = net.input(2, 3, 10), net.normal(10), net.normal(10)
    mean = net.ReduceMean(x, [2])
    gain = net.Mul(net.Rsqrt(net.Add(net.ReduceMean(net.SquaredDifference(x, mean), [2]), 1e-3)), scale)
    net.Add(net.Mul(x, gain), net.Sub(bias, net.Mul(mean, gain)))
    model, x = net.model(), net.inputs[x]
    expected = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-3) * scale + bias
    np.testing.assert_allclose(model(x), expected, atol=1e-5)
    assert [layer.op for layer in model.layers()] == ["LayerNormalization"]


def test_a_mean_with_another_gain_than_its_input_is_no_layer_norm():
    net = Network()
    x = net.input(2, 3, 10)
    mean = net.ReduceMean(x, [2])
    centred = net.Sub(x, mean)
    inverse = net.Reciprocal(net.Sqrt(net.Add(net.ReduceMean(net.Mul(centred, centred), [2]), 1e-3)))
    net.Add(net.Mul(x, net.Mul(inverse, net.normal(10))), net.Sub(net.normal(10), net.Mul(mean, inverse)))
    assert "LayerNormalization" not in net.check()


@pytest.mark.parametrize(("curve", "is_gelu"), [(0.044715, True), (0.05, False)])
def test_gelu_by_tanh_joins_its_layer(curve, is_gelu):
    net = Network()
    x = net.MatMul(net.input(3, 8), net.normal(8, 9))
    gate = net.Add(1.0, net.Tanh(net.Mul(0.7978845608, net.Add(x, net.Mul(curve, net.Pow(x, 3.0))))))
    net.Mul(net.Mul(0.5, x), gate)
    assert (net.check() == ["MatMul"]) == is_gelu


def test_a_wavenet_gate_reads_both_halves_in_place():
    net = Network()
    x = net.Conv(net.Transpose(net.input(1, 60, 16), perm=(0, 2, 1)), net.normal(32, 16, 5) / 9, pads=(2, 2))
    first, second = net.Split(x, axis=1, num_outputs=2, outputs=2)
    net.Transpose(net.Mul(net.Tanh(first), net.Sigmoid(second)), perm=(0, 2, 1))
    assert net.check() == ["Conv", "TanhGate"]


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
def test_a_dynamically_quantised_layer_is_two_steps(shape, scales, bias):
    net = Network()
    dynamic_layer(net, shape, scales, bias)
    assert net.check() == ["QuantizeRows", "DynamicMatMul"]


def test_a_dynamically_quantised_layer_against_its_definition(isa):
    net = Network()
    weights, factors, offsets = dynamic_layer(net, (3, 37), (21,), (21,))
    for x in (net.inputs["x0"], abs(net.inputs["x0"]), 0 * net.inputs["x0"]):
        low, high = x.min(initial=0), x.max(initial=0)
        scale = (high - low) / np.float32(255) or 1
        zero = np.rint(-low / scale)
        steps = (np.rint(x / scale) + zero).clip(0, 255) - zero
        np.testing.assert_allclose(net.model()(x), steps @ weights * scale * factors + offsets, atol=1e-4)


def spelled_angle(net, y, x):
    angle = net.Atan(net.Div(y, x))
    return net.Where(
        net.Less(x, 0.0), net.Where(net.Greater(y, 0.0), net.Add(angle, np.pi), net.Sub(angle, np.pi)), angle
    )


def test_the_phases_of_a_spectrum_are_numpys():
    net = Network()
    spectrum = net.DFT(net.input(6, 20, 1), onesided=1)
    spelled_angle(net, *(net.Gather(spectrum, np.int64(part), axis=2) for part in (1, 0)))
    (x,) = net.inputs.values()
    expected = np.angle(np.fft.rfft(x[..., 0]) + 0j)
    assert (expected == expected.dtype.type(np.pi)).any()
    np.testing.assert_allclose(net.model()(x), expected, atol=1e-4)


def test_any_other_angle_is_as_it_is_spelled():
    net = Network()
    spelled_angle(net, net.Floor(net.input(40)), net.input(40))
    net.check()
