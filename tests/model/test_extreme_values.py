"""Fused, folded and narrowed layers give what the plain graph does, on values at the ends of their range."""

import numpy as np
import pineon
import pytest
from pineon import Quantization
from support.networks import Network

F32 = np.float32


@pytest.mark.parametrize("bias", [2.0, -2.0])
@pytest.mark.parametrize("op", ["Conv", "depthwise", "ConvTranspose", "Gemm"])
def test_a_nearly_dead_channel_does_not_wrap(isa, op, bias):
    """Its weights' scale is so fine that its bias fills an int32."""
    net = Network()
    shape = {"Conv": (2, 2, 3, 3), "depthwise": (2, 1, 3, 3), "ConvTranspose": (2, 2, 3, 3), "Gemm": (2, 2)}[op]
    net.inputs["x"] = np.full((1, 2) if op == "Gemm" else (1, 2, 4, 4), 127, np.int8)
    scales = F32([abs(bias) / (2**31 - 128) / 0.01, 1e-4])
    w = net.DequantizeLinear(np.full(shape, 127 * np.sign(bias), np.int8), scales, axis=int(op == "ConvTranspose"))
    b = net.DequantizeLinear(np.int32([(2**31 - 128) * np.sign(bias), 0]), scales * F32(0.01), axis=0)
    attributes = {"depthwise": {"group": 2}, "Gemm": {"transB": 1}}.get(op, {})
    y = net.node(op.replace("depthwise", "Conv"), net.DequantizeLinear("x", 0.01), w, b, **attributes)
    net.DequantizeLinear(net.QuantizeLinear(y, 0.02, np.int8(0)), 0.02)
    model = net.model()
    np.testing.assert_allclose(model(net.inputs["x"])[:, 0], bias, atol=0.011)
    assert op == "ConvTranspose" or "QuantizedConv" in [layer.op for layer in model.layers()]


@pytest.mark.parametrize("activation", [None, "silu"])
def test_a_layer_on_arrays_does_not_wrap(isa, activation):
    steps = Quantization(0.01), Quantization(2 / 2**31 / 0.01), Quantization(0.02)
    named = dict(zip(("input_quantization", "weight_quantization", "output_quantization"), steps, strict=True))
    layer = pineon.Linear(np.full((1, 64), 127, np.int8), np.int32([2**31 - 1]), activation=activation, **named)
    assert layer(np.full((1, 64), 127, np.int8)).item() == (88 if activation else 100)


def test_a_very_deep_product_does_not_wrap(isa):
    net, depth = Network(), 70_000
    net.inputs["x"] = np.full((1, depth), 255, np.uint8)
    net.MatMul(net.DequantizeLinear("x", 1 / 255), net.DequantizeLinear(np.full((depth, 1), 127, np.int8), 1 / 127))
    assert net.model()(net.inputs["x"]).item() == pytest.approx(depth, rel=1e-3)


SQUARES = {
    "Mul": lambda net, d: net.ReduceMean(net.Mul(d, d), [1]),
    "Pow": lambda net, d: net.ReduceMean(net.Pow(d, 2.0), [1]),
    "ReduceSumSquare": lambda net, d: net.Mul(net.ReduceSumSquare(d, [1]), 1 / 8),
    "Abs and Neg": lambda net, d: net.Neg(net.ReduceMean(net.Mul(net.Abs(d), net.Neg(net.Abs(d))), [1])),
}


@pytest.mark.parametrize("variance", SQUARES)
@pytest.mark.parametrize("deviation", [200, 1e-3])
def test_a_hand_written_norm_in_half_precision(variance, deviation):
    net = Network()
    x = net.Conv(net.input(1, 8, 5, 5), net.normal(8, 8, 1, 1) * F32(deviation / 8**0.5))
    d = net.Sub(x, net.ReduceMean(x, [1]))
    net.conv(net.Div(d, net.Sqrt(net.Add(SQUARES[variance](net, d), 1e-9))), 8, 8)
    half = net.model(precision="fp16")
    if half.precision != "fp16":
        pytest.skip("this CPU has no half-precision arithmetic")
    wanted = net.model()(net.inputs["x0"])
    np.testing.assert_allclose(half(net.inputs["x0"]), wanted, atol=0.01 * np.abs(wanted).max())
    assert [layer.dtype for layer in half.layers() if layer.op == "Conv"] == [np.float16] * 2


@pytest.mark.parametrize("hole", [np.nan, np.inf])
def test_a_hole_spoils_only_the_windows_that_hold_it(isa, hole):
    rng = np.random.default_rng(0)
    x, layer = (
        rng.standard_normal((1, 40, 40, 64), F32),
        pineon.Conv2d(rng.standard_normal((16, 3, 3, 64), F32), padding=1),
    )
    wanted = layer(x)
    x[0, 17, 17, 5], wanted[0, 16:19, 16:19] = hole, np.nan
    y = layer(x)
    assert np.isnan(y).any() == np.isnan(hole)
    np.testing.assert_allclose(np.where(np.isfinite(y), y, np.nan), wanted, atol=2e-3)


@pytest.mark.parametrize("seed", range(24))
def test_a_hole_keeps_to_its_windows_in_any_convolution(isa, seed):
    """With weights of one, a lone 1 in the input shows which outputs read that element."""
    rng = np.random.default_rng(seed)
    groups, per_group = [(1, 32), (1, 3), (2, 3), (8, 1)][seed % 4]
    kernel, stride, dilation = (int(rng.integers(1, top)) for top in (5, 3, 3))
    kernel, stride, dilation = (3, 1, dilation) if seed % 8 == 0 else (kernel, stride, dilation)
    convolve = pineon.conv_transpose2d if seed % 3 == 2 else pineon.conv2d
    w = np.ones((groups * (1 if per_group == 1 else 16), kernel, kernel, per_group), F32)
    options = {"stride": stride, "dilation": dilation, "groups": groups, "padding": int(kernel > 1)}
    x = np.zeros((1, 13, 14, groups * per_group), F32)
    place = tuple(rng.integers(x.shape))
    x[place] = 1
    reached = convolve(x, w, **options) > 0.5
    x[place] = np.nan
    np.testing.assert_array_equal(np.isnan(convolve(x, w, **options)), reached)


@pytest.mark.parametrize("function", ["Relu", "Clip"])
def test_a_fused_relu_takes_minus_infinity_to_zero(isa, function):
    net = Network()
    net.inputs |= {"x": F32([[[[-np.inf, 1]]]]), "other": F32([[[[5, 5]]]])}
    y = net.Conv("x", np.ones((1, 1, 1, 1), F32))
    net.Add(net.Relu(y) if function == "Relu" else net.Clip(y, 0.0), "other")
    assert net.model().run(net.inputs).popitem()[1].ravel().tolist() == [5, 6]


@pytest.mark.parametrize(("offset", "spread"), [(101325, 20), (1e4, 1), (-3e6, 500), (127.5, 127.5)])
@pytest.mark.parametrize("spelling", ["Sub and Div", "BatchNormalization"])
def test_a_large_offset_is_taken_away_before_the_products(offset, spread, spelling):
    net = Network()
    net.inputs["x"] = x = F32(offset) + F32(spread) * net.normal(1, 4, 6, 6)
    if spelling == "Sub and Div":
        y = net.Div(net.Sub("x", float(offset)), float(spread))
    else:
        y = net.BatchNormalization("x", *(np.full(4, n, F32) for n in (1, 0, offset, spread**2)), epsilon=0.0)
    w = net.normal(3, 4, 1, 1)
    net.Conv(y, w)
    wanted = np.einsum("nchw,oc->nohw", (x.astype(float) - offset) / spread, w[:, :, 0, 0])
    np.testing.assert_allclose(net.model()(x), wanted, atol=1e-4 * np.ptp(wanted))
