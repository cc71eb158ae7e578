"""Attention and the products of fewer bits, against their definitions."""

import itertools

import numpy as np
import pytest
from pineon.native import layers, products
from pineon.native.base import TensorType
from support import guard

F32 = np.dtype(np.float32)
ORDERS = list(itertools.permutations(range(3)))


def attend(q, k, v, masks=(), order=(0, 1, 2), threads=1, **options):
    """All are by head; q, k and v are handed over with their axes in `order`."""
    held = [np.ascontiguousarray(x.transpose(*order, 3)) for x in (q, k, v)] + [*masks]
    shape = (*held[0].shape[:3], v.shape[3])
    places = tuple(np.argsort(order).tolist())
    layouts = [(*(places if n < 3 else (0, 1, 2)), x.shape[3]) for n, x in enumerate(held)] + [(*places, shape[3])]
    merged = [x.reshape(*x.shape[:2], -1) for x in held]
    y = TensorType((*shape[:2], shape[2] * shape[3]), F32)
    operator = products.attention([*map(TensorType.of, merged)], y, layouts, **options)
    return guard.run(operator, *merged, threads=threads)[0].reshape(shape).transpose(*places, 3)


def by_definition(q, k, v, masks=(), *, scale, fills=(), causal_from=None):
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1).astype(float) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * scale
    for mask, fill in itertools.zip_longest(masks, fills):
        scores = np.where(mask != 0, mask, scores) if fill else scores + mask
    if causal_from is not None:
        scores = np.where(np.tri(*scores.shape[2:], causal_from, bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ v


@pytest.mark.parametrize("seed", range(18))
def test_attention(isa, seed):
    random = np.random.default_rng(seed)
    batch, groups, sharing, features, widths = random.integers(1, [3, 3, 3, 20, 20]).tolist()
    queries, keys = (1, 2, 3, 19)[seed % 4], (1, 17, 45, 600, 2100)[seed % 5] if seed < 10 else 23
    q = random.standard_normal((batch, groups * sharing, queries, features), np.float32) * 3
    k, v = (random.standard_normal((batch, groups, keys, size), np.float32) for size in (features, widths))
    bias = random.standard_normal((1, groups * sharing, queries, keys), np.float32)
    fill = np.float32(-1e4) * (random.random((batch, 1, 1, keys)) < 0.5)
    masks = [bias, fill][: seed % 3]
    options = {"scale": 0.4, "fills": [False, True][: seed % 3], "causal_from": keys // 2 if seed % 2 else None}
    y = attend(q, k, v, masks, ORDERS[seed % 6], **options)
    np.testing.assert_allclose(y, by_definition(q, k, v, masks, **options), atol=2e-5)
    assert y.tobytes() == attend(q, k, v, masks, ORDERS[seed % 6], threads=3, **options).tobytes()


@pytest.mark.parametrize("queries", [1, 4])
def test_queries_that_see_no_key_or_a_nan(isa, queries):
    q, k, v = (np.random.default_rng(0).standard_normal((4, 1, n, 4), np.float32) for n in (queries, 2500, 2500))
    mask = np.zeros((4, 1, 1, 2500), np.float32)
    mask[0], mask[1, ..., 2], mask[2, ..., :2400], mask[3] = -np.inf, np.nan, -np.inf, np.finfo(F32).min
    for undefined, first_two in {"nan": [np.nan, np.nan], "blind": [0, np.nan], "zeros": [0, 0]}.items():
        y = attend(q, k, v, [mask], scale=1.0, undefined=undefined)
        np.testing.assert_array_equal(y[:2], np.broadcast_to(np.reshape(first_two, (2, 1, 1, 1)), y[:2].shape))
        np.testing.assert_allclose(y[2:], by_definition(q[2:], k[2:], v[2:], [mask[2:]], scale=1.0), atol=1e-5)


def test_attention_holds_a_few_rows_of_scores():
    x = TensorType((1, 8000, 64), F32)
    assert products.attention([x] * 3, x, [(0, 2, 1, 64)] * 4, scale=1).scratch_bytes < 8000 * 8000 * 4 / 200


def finishes(random, rows, outputs):
    """Epilogues, with their operands and what they do."""
    residual = random.standard_normal((rows, 1, outputs), np.float32)
    yield None, [], lambda y: y
    yield layers.Epilogue(low=0.0, residual="before"), [residual], lambda y: np.maximum(y + residual, 0)


def rounded(x, axis):
    low, high = x.min(axis, initial=0, keepdims=True), x.max(axis, initial=0, keepdims=True)
    scale = (high - low) / np.float32(255)
    zero = np.rint(-low / scale)
    return ((np.rint(x / scale) + zero).clip(0, 255) - zero) * scale.astype(float)


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize(("rows", "depth", "outputs"), [(1, 33, 7), (7, 16, 4), (23, 500, 70)])
@pytest.mark.parametrize("kind", ["int8", "uint8", "extreme"])
def test_dynamic_products(isa, kind, rows, depth, outputs, by_row):
    random = np.random.default_rng(depth)
    x = random.standard_normal((rows, 1, depth), np.float32)
    weights, zeros = random.integers(0, 256, (outputs, depth), np.uint8), random.integers(0, 256, (outputs, 1))
    if kind != "uint8":
        weights, zeros = weights.view(np.int8), 0 * zeros
    if kind == "extreme":  # two products of -128 by -128 do not fit in 16 bits
        x[..., :-1], weights[0] = -5, -128
    scales, bias = (random.uniform(0.01, 0.02, shape).astype(F32) for shape in ((outputs, 1), outputs))
    quantize = products.quantize_rows(TensorType.of(x), by_row=by_row)
    (steps,) = guard.run(quantize, x, threads=3)
    assert steps.tobytes() == guard.run(quantize, x)[0].tobytes()
    expected = rounded(x, 2 if by_row else None) @ ((weights - zeros) * scales).T + bias
    for finish, operands, finished in finishes(random, rows, outputs):
        y = TensorType(expected.shape, F32)
        operator = products.dynamic_linear(TensorType.of(steps), y, weights, scales, zeros, bias, finish=finish)
        got = guard.run(operator, steps, *operands, threads=2)[0]
        np.testing.assert_allclose(got, finished(expected), atol=2e-6 * abs(expected).max())


@pytest.mark.parametrize(("rows", "depth", "outputs"), [(1, 75, 9), (7, 64, 16), (21, 100, 50)])
@pytest.mark.parametrize(("kind", "block"), [("int4", 32), ("int4", 0), ("int8", 16), ("int8", 0), ("float16", 0)])
def test_narrow_products(isa, kind, block, rows, depth, outputs):
    random = np.random.default_rng(depth)
    x, bias = random.standard_normal((rows, 1, depth), np.float32), random.standard_normal(outputs, np.float32)
    reach, blocks = 8 if kind == "int4" else 128, -(-depth // (block or depth))
    weights = random.integers(-reach, reach, (outputs, depth), np.int8)
    scales = random.uniform(0.01, 0.02, (outputs, blocks)).astype(F32)
    zeros = random.integers(-reach, reach, (outputs, blocks)) * (rows > 1)
    real = (weights - zeros.repeat(block or depth, 1)[:, :depth]) * scales.repeat(block or depth, 1)[:, :depth]
    if kind == "float16":
        weights = real = real.astype(np.float16)
    expected = x @ real.astype(float).T + bias
    for finish, operands, finished in finishes(random, rows, outputs):
        y = TensorType(expected.shape, F32)
        operator = products.narrow_linear(TensorType.of(x), y, weights, scales, zeros, bias, block=block, finish=finish)
        assert operator.kernels[0].startswith(f"narrow/{kind}/")
        got = guard.run(operator, x, *operands, threads=2)[0]
        np.testing.assert_allclose(got, finished(expected), atol=2e-6 * abs(expected).max())
