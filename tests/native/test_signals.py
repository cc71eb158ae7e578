"""Convolution along one axis, by Winograd's method and in chains, against its definition."""

import math

import numpy as np
import pytest
from pineon.native import layers
from pineon.native.base import Plan, TensorType, plan_one
from pineon.native.elementwise import elementwise
from support import chains, guard
from support.steps import Operand, Step


def convolved(x, weights, dilation, before, length):
    span = (weights.shape[2] - 1) * dilation
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (before, length + span), (0, 0)])
    with np.errstate(invalid="ignore"):
        return sum(
            np.einsum("nhwc,oc->nhwo", padded[:, :, k * dilation :][:, :, :length], weights[:, 0, k])
            for k in range(weights.shape[2])
        )


def layer(x, weights, bias=None, dilation=1, before=None, length=None, **options):
    before = (weights.shape[2] - 1) * dilation // 2 if before is None else before
    y = TensorType((*x.shape[:2], length or x.shape[2], len(weights)), x.dtype)
    options |= {"dilation": (1, dilation), "before": (0, before), "algorithm": "signal"}
    return layers.conv2d(TensorType(x.shape, x.dtype), y, weights, bias, **options)


@pytest.mark.parametrize("seed", range(16))
def test_any_kernel_dilation_and_padding(isa, seed):
    random = np.random.default_rng(seed)
    kernel, dilation, slope = (3, 4, 5, 6, 7, 8, 9, 11)[seed % 8], (1, 2, 5)[seed % 3], (None, 0.1)[seed % 2]
    batch, length, before, inputs, outputs = random.integers([1, 1, 0, 1, 1], [3, 170, 20, 4, 4]).tolist()
    x = random.standard_normal((batch, 1, length + seed % 5, 8 * inputs), np.float32)
    weights = random.standard_normal((8 * outputs, 1, kernel, 8 * inputs), np.float32) / np.float32(8)
    bias, residual = (random.standard_normal(s, np.float32) for s in (8 * outputs, (batch, 1, length, 8 * outputs)))
    finish = layers.Epilogue("gelu" if seed % 4 == 0 else "none", high=3.0, residual="before")
    operator = layer(x, weights, bias, dilation, before, length, finish=finish, input_slope=slope)
    sums = convolved(np.maximum(x, x * (slope or 1)), weights, dilation, before, length) + bias + residual
    sums = sums * (1 + np.vectorize(math.erf)(sums / 2**0.5)) / 2 if seed % 4 == 0 else sums
    (y,) = guard.run(operator, x, residual)
    np.testing.assert_allclose(y, np.minimum(sums, 3), atol=3e-5)
    assert y.tobytes() == guard.run(operator, x, residual, threads=4)[0].tobytes()


@pytest.mark.parametrize("length", [21, 290])
def test_threads_share_out_large_weights(isa, length):
    random = np.random.default_rng(0)
    x, weights = (random.standard_normal(shape, np.float32) for shape in ((1, 1, length, 8), (6000, 1, 7, 8)))
    operator, (alone, shared) = layer(x, weights), np.empty((2, 1, 1, length, 6000), np.float32)
    plan_one(operator, 1).run(x, alone)
    plan_one(operator, 3).run(x, shared)
    np.testing.assert_allclose(shared[..., ::37], convolved(x, weights[::37], 1, 3, length), atol=2e-4)
    assert alone.tobytes() == shared.tobytes()


@pytest.mark.parametrize("kernel", [3, 5, 7])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e20])
def test_a_wild_sample_reaches_only_the_windows_that_hold_it(isa, kernel, value):
    random = np.random.default_rng(0)
    x, weights = (random.standard_normal(shape, np.float32) for shape in ((1, 1, 70, 8), (8, 1, kernel, 8)))
    x[0, 0, 33, 2] = value
    (y,) = guard.run(layer(x, weights, dilation=2), x)
    np.testing.assert_allclose(y, convolved(x, weights, 2, kernel - 1, 70), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("strips", [2, 7, 40])
def test_a_chain_along_time_gives_the_bits_of_its_steps(isa, strips):
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 1, 300, 8), np.float32)
    signal, long = TensorType.of(x), TensorType((1, 1, 1200, 8), x.dtype)
    weights = [random.standard_normal((8, 1, k, 8), np.float32) for k in (5, 7, 8)]
    operators = [
        (layer(x, weights[0], dilation=2), [0]),
        (layer(x, weights[1], dilation=3, input_slope=0.1, finish=layers.Epilogue(residual="before")), [2, 2]),
        (elementwise("add", [signal, signal], signal), [3, 0]),
        (layers.conv2d(signal, long, weights[2], None, stride=(1, 4), before=(0, 2), transposed=True), [4]),
    ]
    steps = [
        Step(op, tuple(map(Operand, read)), (Operand(y),))
        for (op, read), y in zip(operators, (2, 3, 4, 1), strict=True)
    ]
    apart, joined = np.empty((2, *long.shape), np.float32)
    Plan(steps, 2, [], [n * x.nbytes for n in range(3)], 3 * x.nbytes, 1).run(x, apart)
    Plan([chains.fuse_chain(steps, 1, strips=strips)], 2, [], [], 0, 3).run(x, joined)
    assert apart.tobytes() == joined.tobytes()
