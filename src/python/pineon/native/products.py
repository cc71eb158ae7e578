"""Attention, and matrix products whose weights have fewer bits than their float32 results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.native.base import LayerMaker, Operator, Recipe, make, with_packings
from pineon.native.layers import Epilogue
from pineon.native.types import INT32, Array, TensorType
from pineon.weights.weight import derived, fact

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
    return TensorType((*x.shape[:-1], 4 + -(-x.shape[-1] // 16) * 4), INT32)


def quantize_rows(x: TensorType, *, by_row: bool) -> Operator:
    """As ONNX's DynamicQuantizeLinear, of each row or of the whole."""
    return make("quantize_rows", [x], [quantized_rows(x)], by_row=int(by_row))


def _linear(
    name: str,
    x: TensorType,
    y: TensorType,
    arrays: dict[str, Array | None],
    finish: Epilogue | None,
    maker: LayerMaker | None,
    **layout: object,
) -> Operator:
    finish = finish or Epilogue()
    recipe = Recipe(name, [x] if finish.residual == "none" else [x, y], [y], layout | finish._asdict())
    return (maker or with_packings())(recipe, arrays, (name, layout))


def _floats(values: Array | None, *shape: int) -> Array:
    if values is not None and values.dtype.kind == "f" and values.size == math.prod(shape):
        return values.reshape(shape).astype(np.float32, copy=False)
    spread = np.broadcast_to(0 if values is None else np.asarray(values), shape)
    return derived(np.ascontiguousarray(spread, np.float32), "spread", values, shape)


def _extremes(values: Array) -> tuple[Any, Any]:
    return values.min().item(), values.max().item()


def dynamic_linear(
    x: TensorType,
    y: TensorType,
    weights: Array,
    scales: Array,
    zeros: Array | None = None,
    bias: Array | None = None,
    *,
    finish: Epilogue | None = None,
    maker: LayerMaker | None = None,
) -> Operator:
    """`quantize_rows`'s (rows, 1, words) by 8-bit (outputs, depth). Scales and zeros broadcast to (outputs, 1)."""
    outputs = len(weights)
    grids = {"scales": _floats(scales, outputs, 1), "zeros": _floats(zeros, outputs, 1)}
    return _linear("dynamic_linear", x, y, {"weights": weights, "bias": _floats(bias, outputs), **grids}, finish, maker)


def narrow_linear(
    x: TensorType,
    y: TensorType,
    weights: Array,
    scales: Array | None = None,
    zeros: Array | None = None,
    bias: Array | None = None,
    *,
    block: int = 0,
    paired: bool = False,
    finish: Epilogue | None = None,
    maker: LayerMaker | None = None,
) -> Operator:
    """float32 (rows, 1, depth) by float16 or 8-bit (outputs, depth). Integers that span 16 values are held in 4 bits.

    Weights that float16 holds exactly may come in float32. uint16 stands for bfloat16.
    Scales and zeros broadcast to (outputs, blocks), for blocks of `block` weights, or else for one.
    `paired` weights come in 4 bits: two to a byte with the low half first, in whole blocks.
    """
    outputs, depth = len(weights), int(x.shape[-1])
    block = min(block or depth, depth)
    arrays: dict[str, Array | None] = {"weights": weights, "bias": _floats(bias, outputs), "scales": None}
    if weights.dtype.itemsize > 1:
        floats = "float16" if weights.dtype.kind == "f" else "bfloat16"
        return _linear("narrow_linear", x, y, arrays, finish, maker, held_as=floats, block=block)
    (least, most), grids = (0, 15) if paired else fact(_extremes, weights), (outputs, -(-depth // block))
    lowest, highest = (0, 0) if zeros is None else fact(_extremes, zeros)
    zero = float(lowest) if lowest == highest else None
    arrays |= {"scales": _floats(scales, *grids), "zeros": _floats(zeros, *grids) if zero is None else None}
    held_as = "int4" if most - least < 16 else "int8"
    layout = {"held_as": held_as, "block": block, "least": least, "paired": paired, "zero": zero}
    return _linear("narrow_linear", x, y, arrays, finish, maker, **layout)
