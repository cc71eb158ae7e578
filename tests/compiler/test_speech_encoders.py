"""What Zipformers and Conformers bring: Swoosh, convolutions that are quantised at run time, and states."""

import numpy as np
import pytest
from support.networks import ImageNetwork, Network

F32 = np.dtype(np.float32)


def capped_softplus(net, x):
    plain = net.Cast(net.Log(net.Add(net.Exp(x), 1.0)), to=F32)
    return net.Where(net.Equal(plain, np.inf), x, plain)


def split_softplus(net, x):
    return net.Add(net.Max(0.0, x), net.Log(net.Add(net.Exp(net.Neg(net.Abs(net.Sub(0.0, x)))), 1.0)))


def swoosh(net, x, softplus, slope=0.08, other=None):
    return net.Sub(net.Sub(softplus(net, net.Sub(x, 4.0)), net.Mul(other or x, slope)), 0.035)


@pytest.mark.parametrize("softplus", [capped_softplus, split_softplus])
def test_swoosh_joins_its_layer(softplus):
    net = ImageNetwork()
    assert net.check_image(swoosh(net, net.Mul(net.conv(net.image(8), 8, 8), 9.0), softplus)) == ["Conv"]
    net = Network()
    swoosh(net, net.input(3, 7), softplus)
    assert net.check() == ["Sub", "Swoosh", "Sub", "Sub"]


def test_what_is_not_quite_a_swoosh():
    net = Network()
    x = net.input(3, 7)
    others = swoosh(net, x, split_softplus, slope=0.1), swoosh(net, x, capped_softplus, other=net.input(3, 7))
    assert "Swoosh" not in net.check(*others)


def test_a_layers_swoosh_over_the_whole_range(isa):
    net, x = Network(), np.float32([*np.linspace(-30, 30, 1201), -1e4, 1e4, -1e30, 1e30, -np.inf, np.inf, np.nan])
    net.Swoosh(net.MatMul(net.input(len(x), 1), np.ones((1, 1), np.float32)))
    model, wide = net.model(), x.astype(float)
    assert [layer.op for layer in model.layers()] == ["MatMul"]
    expected = np.log1p(np.exp(-abs(wide))) + np.maximum(0.92 * wide, -0.08 * wide)
    np.testing.assert_allclose(model(x[:, None])[:, 0], expected, rtol=2e-7, atol=6e-7)


def quantized_conv(net, x, shape, dtype=np.uint8, **window):
    """As ONNX Runtime's dynamic quantiser writes it."""
    steps, scale, zero = net.DynamicQuantizeLinear(x, outputs=3)
    limits = np.iinfo(dtype)
    weights = net.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    sums = net.ConvInteger(steps, weights, zero, dtype(limits.min + 131), kernel_shape=shape[2:], **window)
    bias = net.normal(shape[0], *[1] * len(shape[2:]))
    return net.Add(net.Mul(net.Cast(sums, to=F32), net.Mul(scale, 0.01)), bias)


AS_PRODUCT, IN_FLOATS = ["QuantizeRows", "DynamicMatMul"], ["DynamicGrid", "Cast", "RoundToGrid", "Conv"]
CONVOLUTIONS = {
    "pointwise": ((24, 80, 1, 1), {"pads": (0, 0, 0, 0), "strides": (1, 1)}, AS_PRODUCT),
    "pointwise signal": ((24, 80, 1), {}, AS_PRODUCT),
    "depthwise": ((80, 1, 3, 3), {"group": 80, "pads": (1, 1, 1, 1), "strides": (2, 2)}, IN_FLOATS),
    "depthwise signal": ((80, 1, 9), {"group": 80, "pads": (4, 4)}, IN_FLOATS),
    "grouped": ((8, 40, 1, 1), {"group": 2}, IN_FLOATS),
    "strided": ((24, 80, 1, 1), {"strides": (2, 1)}, None),
    "padded": ((24, 80, 1, 1), {"pads": (0, 1, 0, 0)}, None),
    "deep": ((24, 80, 3), {"pads": (2, 0)}, None),
}


@pytest.mark.host
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolutions_that_are_quantised_at_run_time(case, dtype):
    net, (shape, window, steps) = Network(), CONVOLUTIONS[case]
    rank = len(shape)
    x = net.Transpose(net.input(2, *(5, 11)[4 - rank :], 80), perm=(0, rank - 1, *range(1, rank - 1)))
    net.Transpose(net.Relu(quantized_conv(net, x, shape, dtype, **window)), perm=(0, *range(2, rank), 1))
    found = net.check()
    assert found == steps if steps else "ConvInteger" in found


@pytest.mark.parametrize("case", ["pointwise signal", "depthwise signal", "deep"])
def test_a_new_length_of_such_a_convolution_is_not_compiled(case, monkeypatch):
    net, (shape, window, _) = Network(), CONVOLUTIONS[case]
    quantized_conv(net, net.input(1, 80, 20), shape, **window)
    model = net.model(shapes=[(1, 80, None)])
    model(net.normal(1, 80, 20))
    monkeypatch.setattr(model._compiled, "compile", None)
    assert model(net.normal(1, 80, 33)).shape[2] == 33


def test_threads_find_the_same_grid():
    net = Network()
    quantized_conv(net, net.input(1, 80, 700), (80, 1, 9), group=80)
    np.testing.assert_array_equal(*(net.model(threads=threads)(net.inputs["x0"]) for threads in (1, 4)))


def test_a_state_is_cut_out_while_it_is_in_the_cache():
    net = Network()
    y, states = net.input(4, 6), []
    for _ in range(2):
        joined = net.Concat(net.input(8, 6), y, axis=0)
        states.append(net.Transpose(net.Slice(joined, [-8], [99], [0])))
        y = net.Sin(net.MatMul(net.input(4, 12), joined))
    steps = net.check(y, *states)
    assert [op for op in steps if op in ("Transpose", "MatMul")] == ["Transpose", "MatMul"] * 2
