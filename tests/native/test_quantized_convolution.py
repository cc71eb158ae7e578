"""Every 8-bit convolution kernel gives exactly the bytes of the documented formula, and so the same as the others."""

import dataclasses
import functools

import numpy as np
import pytest
from pineon import _native
from pineon.native.base import TensorType
from pineon.native.layers import Epilogue, Requantization, conv2d
from support import guard, kernel_sets
from support.native_layers import random_layer
from support.quantized import BYTES, assert_rounds, integers, requantized

# The input's dtype, the weights', and the weights' zero points.
FORMS = {
    "symmetric": (np.int8, np.int8, "none"),
    "full_range": (np.int8, np.int8, "extreme"),
    "uint8": (np.uint8, np.uint8, "one"),
    "uint8_small": (np.uint8, np.uint8, "near"),
    "mixed": (np.uint8, np.int8, "none"),
    "uint8_weights": (np.int8, np.uint8, "each"),
    "uint8_by_channel": (np.uint8, np.uint8, "each"),
}
KINDS = {
    "pointwise": ("pointwise", {}),
    "deep": ("pointwise", {"size": (9, 8), "channels": 72, "outputs": 40, "batch": 1}),
    "deeper": ("pointwise", {"size": (1, 5), "channels": 280, "outputs": 19, "batch": 1}),
    "dense": ("dense", {}),
    "taps_in_place": ("dense", {"kernel": (3, 2), "size": (5, 6), "channels": 32, "outputs": 24, "batch": 1}),
    "first": ("first", {}),
    "grouped": ("grouped", {}),
    "transposed": ("transposed", {}),
    "depthwise": ("depthwise", {}),
    **{
        f"depthwise{k}x{k}_stride{s}": ("depthwise", {"kernel": (k, k), "stride": (s, s)})
        for k in (3, 5)
        for s in (1, 2)
    },
    "depthwise_strips": (
        "depthwise",
        {"kernel": (3, 3), "stride": (1, 1), "size": (3, 131), "channels": 40, "batch": 1},
    ),
}
FINISHES = ("plain", "clamped", "large_factor", "raw")


def operator_of(layer, dtype):
    result = np.dtype(np.int32 if layer.finish.multipliers is None else dtype)
    options = {
        name: getattr(layer, name) for name in ("stride", "dilation", "before", "groups", "finish", "transposed")
    }
    x, y = TensorType(layer.input_shape, np.dtype(dtype)), TensorType(layer.output_shape, result)
    return conv2d(x, y, layer.weights, layer.bias, **options)


@functools.cache
def case(kind, form, finish):
    """A layer, its input, its exact sums and its output."""
    random = np.random.default_rng([list(KINDS).index(kind), list(FORMS).index(form), FINISHES.index(finish)])
    layer = random_layer(random, KINDS[kind][0], **KINDS[kind][1])
    dtype, weight_dtype, zeros = FORMS[form]
    x, weights = integers(random, layer.input_shape, dtype), integers(random, layer.weights.shape, weight_dtype)
    least, outputs = int(np.iinfo(dtype).min), len(weights)
    if zeros == "extreme":
        x[random.random(x.shape) < 0.5], weights[random.random(weights.shape) < 0.5] = -128, -128
    elif zeros != "each":
        weights = np.maximum(weights, weight_dtype(np.iinfo(weight_dtype).min + 1))
    weight_zeros = integers(random, outputs if zeros == "each" else 1, weight_dtype) * (zeros in ("one", "each"))
    weight_zeros = np.resize(weight_zeros, outputs).astype(np.int32)
    if zeros == "near":
        weights, weight_zeros = weights // 2 + 50, weight_zeros + 117
    input_zero, output_zero = integers(random, 2, dtype).tolist()
    bias = random.integers(-20000, 20000, outputs).astype(np.int32)
    centred = dataclasses.replace(
        layer, weights=weights - weight_zeros[:, None, None, None], bias=bias, finish=Epilogue()
    )
    sums = centred.expected(x.astype(np.int64) - input_zero).astype(np.int64)

    factors = (random.uniform(20, 100, outputs) / (1 + sums.std())).astype(np.float32)
    if finish == "large_factor":
        factors[::3] = np.resize([1.0, 2.5, 0.9999, 700.0], factors[::3].shape)
        bias[::3] -= sums[0, 0, 0, ::3].astype(np.int32) - 3  # so that some results do not saturate
        sums[..., ::3] -= sums[0, 0, 0, ::3] - 3
    low, high = (least + 40, least + 200) if finish == "clamped" else (least, least + 255)
    requantization = Requantization(
        None if finish == "raw" else factors, input_zero, weight_zeros, output_zero, low, high
    )
    expected = sums if finish == "raw" else requantized(sums, factors, output_zero, low, high)
    return dataclasses.replace(layer, weights=weights, bias=bias, finish=requantization), x, sums, expected


@pytest.mark.parametrize("kind", KINDS)
def test_bytes_are_the_formulas(isa, kind):
    for n, form in enumerate(FORMS):
        for finish in ("plain", FINISHES[1 + (n + len(kind)) % 3]):
            layer, x, _, expected = case(kind, form, finish)
            operator = operator_of(layer, x.dtype)
            assert np.array_equal(guard.run(operator, x)[0], expected), (
                form,
                finish,
                operator.kernels,
                layer.describe(),
            )


def test_the_cases_reach_every_row():
    reached = set()
    for kernel_set in kernel_sets.available():
        with kernel_sets.assume(kernel_set):
            for layer, x, _, _ in (case(kind, form, "plain") for kind in KINDS for form in FORMS):
                reached.update(operator_of(layer, x.dtype).kernels)
    rows = {row for row in _native.kernels() if row.startswith(("gemm/", "depthwise/")) and "int8/" in row}
    assert {row for row in rows if kernel_sets.KernelSet.of_row(row) in kernel_sets.available()} <= reached


@pytest.mark.parametrize("finish", FINISHES[:3])
def test_the_formula_rounds_the_real_product(finish):
    layer, _, sums, expected = case("dense", "symmetric", finish)
    factors, _, _, zero, low, high = layer.finish
    assert_rounds(expected, np.clip(sums * factors.astype(np.float64) + zero, low, high), slack=1e-3)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("depth", [8, 16, 24, 33, 4096, 4104])
def test_the_largest_products_do_not_overflow(isa, dtype, depth):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, limits.min], dtype).repeat(depth).reshape(1, 1, 3, depth)
    for values in ([-128, 127], [-127, 127]):
        weights = np.array(values, np.int8).repeat(depth).reshape(2, 1, 1, depth)
        finish = Requantization(None, limits.max, np.zeros(2, np.int32), 0, 0, 0)
        operator = conv2d(TensorType.of(x), TensorType((1, 1, 3, 2), np.dtype(np.int32)), weights, None, finish=finish)
        assert np.array_equal(guard.run(operator, x)[0][0, 0], np.outer([-255, 0, -255], values) * depth)


@pytest.mark.parametrize("depth", [128, 144, 200, 416])
def test_a_few_large_weights_among_small_ones(isa, depth):
    """Sums of four products reach both sides of what 16 bits hold, at every place in a tile."""
    random = np.random.default_rng(depth)
    x, weights = integers(random, (1, 1, 5, depth), np.int8), integers(random, (35, 1, 1, depth), np.int8) // 4
    x[0, 0, :2] = -128
    for channel, row in enumerate(weights[:, 0, 0]):
        start = channel % (depth // 16) * 16 + channel // 16 % 2 * 4 + channel // 8 % 2
        row[[start, start + 2, start + 8, start + 10]] = [
            (-64, -64, -64, -64),
            (-64, -64, -64, -63),
            (127, 127, 127, 127),
        ][channel % 3]
    finish = Requantization(None, 0, np.zeros(35, np.int32), 0, 0, 0)
    operator = conv2d(TensorType.of(x), TensorType((1, 1, 5, 35), np.dtype(np.int32)), weights, None, finish=finish)
    assert np.array_equal(guard.run(operator, x)[0], x.astype(np.int32) @ weights[:, 0, 0].T)


@pytest.mark.parametrize("steps", [32700, 32800, 70000])
def test_results_far_out_of_range_saturate(isa, steps):
    """Results that are sure to fit 16 bits are narrowed without saturating."""
    x, weights = np.int8([-128, 127]).repeat(16).reshape(1, 1, 2, 16), np.full((16, 1, 1, 16), 100, np.int8)
    finish = Requantization(np.full(16, steps / (128 * 1600), np.float32), 0, np.zeros(16, np.int32), 100, -128, 127)
    operator = conv2d(TensorType.of(x), TensorType.of(x), weights, None, finish=finish)
    assert np.array_equal(guard.run(operator, x)[0], x)


@pytest.mark.parametrize("kind", ["pointwise", "depthwise"])
def test_threads_give_the_same_bytes(isa, kind):
    random = np.random.default_rng(1)
    for size, channels in [((40, 21), 32), ((3, 3), 1000 if kind == "depthwise" else 200)]:
        layer = random_layer(random, kind, size=size, kernel=(3, 3), stride=(1, 1), channels=channels, outputs=channels)
        x, weights = integers(random, layer.input_shape, np.int8), integers(random, layer.weights.shape, np.int8) // 2
        sums = dataclasses.replace(layer, weights=weights, bias=0, finish=Epilogue()).expected(x.astype(np.int64) - 5)
        factors = np.full(channels, 50 / sums.std(), np.float32)
        finish = Requantization(factors, 5, np.zeros(channels, np.int32), -3, -128, 127)
        operator = operator_of(dataclasses.replace(layer, weights=weights, bias=None, finish=finish), np.int8)
        assert np.array_equal(guard.run(operator, x, threads=4)[0], requantized(sums, factors, -3, -128, 127))
