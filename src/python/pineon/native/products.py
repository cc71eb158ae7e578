"""Attention, and matrix products whose weights have fewer bits than their float32 results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array, Operator, TensorType, WeightCache, make
from pineon.native.layers import Epilogue

DEEPEST_DYNAMIC = 1 << 16  # so that no sum leaves 32 bits
NARROW_STEP = 8  # of which a block's depth is a multiple


def attention(
    inputs: Sequence[TensorType],
    y: TensorType,
    layouts: Sequence[Sequence[int]],
    *,
    scale: float,
    fills: Sequence[bool] = (),
    causal_from: int | None = None,
    undefined: str = "nan",
) -> Operator:
    """`softmax(q @ k.T * scale) @ v` in float32, of q, k, v and masks. Fewer heads are each shared by neighbours.

    Every tensor has four axes, and comes with the last two merged. Its layout is the places of its batch, head and
    token axes, and then the size of the last. Each mask is added in turn or, if it `fills`, replaces the scores where
    it is not 0. With `causal_from`, query `n` sees the keys up to `causal_from + n`. `undefined` says which softmaxes
    give zeros: with "blind" those that see no key, and with "zeros" those that meet a NaN too.
    """
    return make(
        "attention",
        inputs,
        [y],
        layouts=[number for layout in layouts for number in layout],
        scale=float(scale),
        fills=sum(fill << n for n, fill in enumerate(fills)),
        causal_from=causal_from,
        zeros_for_blind=int(undefined != "nan"),
        zeros_for_nan=int(undefined == "zeros"),
    )


def quantized_rows(x: TensorType) -> TensorType:
    """Each row is its grid and then its int8 steps, in words."""
    return TensorType((*x.shape[:-1], 4 + -(-x.shape[-1] // 16) * 4), np.dtype(np.int32))


def quantize_rows(x: TensorType, *, by_row: bool) -> Operator:
    """As ONNX's DynamicQuantizeLinear, of each row or of the whole."""
    return make("quantize_rows", [x], [quantized_rows(x)], by_row=int(by_row))


def _linear(name: str, x: TensorType, y: TensorType, finish: Epilogue | None, **attributes: object) -> Operator:
    finish = finish or Epilogue()
    attributes["cache"] = attributes["cache"] or WeightCache()
    return make(name, [x] if finish.residual == "none" else [x, y], [y], **attributes, **finish._asdict())


def _floats(values: Array | None, *shape: int) -> Array:
    return np.ascontiguousarray(np.broadcast_to(0 if values is None else values, shape), np.float32)


def dynamic_linear(
    x: TensorType,
    y: TensorType,
    weights: Array,
    scales: Array,
    zeros: Array | None = None,
    bias: Array | None = None,
    *,
    finish: Epilogue | None = None,
    cache: WeightCache | None = None,
) -> Operator:
    """`quantize_rows`'s (rows, 1, words) by 8-bit (outputs, depth). Scales and zeros broadcast to (outputs, 1)."""
    outputs = len(weights)
    steps, offset = np.ascontiguousarray(weights), 128 * (weights.dtype == np.uint8)
    return _linear(
        "dynamic_linear", x, y, finish, weights=(steps ^ np.uint8(128) if offset else steps).view(np.int8),
        scales=_floats(scales, outputs, 1), zeros=_floats(zeros, outputs, 1) - np.float32(offset),
        bias=_floats(bias, outputs), cache=cache,
    )  # fmt: skip


def narrow_linear(
    x: TensorType,
    y: TensorType,
    weights: Array,
    scales: Array | None = None,
    zeros: Array | None = None,
    bias: Array | None = None,
    *,
    block: int = 0,
    finish: Epilogue | None = None,
    cache: WeightCache | None = None,
) -> Operator:
    """float32 (rows, 1, depth) by float16 or 8-bit (outputs, depth). Integers that span 16 values are held in 4 bits.

    Scales and zeros broadcast to (outputs, blocks), for blocks of `block` weights, or else for one.
    """
    outputs, depth = weights.shape
    block, held_as = min(block or depth, depth), "float16"
    if weights.dtype != np.float16:
        least, grids = weights.min(), (outputs, -(-depth // block))
        held_as = "int4" if int(weights.max()) - int(least) < 16 else "int8"
        scales, zeros = _floats(scales, *grids), _floats(zeros, *grids) - np.float32(least)
        weights = np.subtract(weights, least, order="C").view(np.uint8)
    return _linear(
        "narrow_linear", x, y, finish, weights=np.ascontiguousarray(weights), held_as=held_as, block=block,
        scales=scales, zeros=zeros, bias=_floats(bias, outputs), cache=cache,
    )  # fmt: skip
