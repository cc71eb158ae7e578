"""Operators that make a pattern from a few numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.definitions._arguments import axis_in, numbers, positions, scalar, sizes
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.definitions.sizes import are_whole
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.native.types import BOOL, INT64, Array
from pineon.shapes.arguments import ceil_div
from pineon.shapes.dims import always_equal, any_free, maximum, minimum


@define("ConstantOfShape")
def constant_of_shape(b: Builder, shape: Tensor, *, value: Array | None = None) -> Tensor:
    element = np.zeros(1, np.float32) if value is None else np.asarray(value)
    if element.size != 1:
        raise ShapeError(f"value must be one number, not shape {element.shape}")
    return b.filled(TensorType(sizes(b, "shape", shape), element.dtype), element.reshape(()))


@define("Range")
def range_of(b: Builder, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    """Floats are worked out in float64, which is as good as any `stash_type`."""
    if not start.dtype == limit.dtype == delta.dtype or start.dtype == BOOL:
        raise DTypeError(f"the inputs must be numbers of one dtype, not {start.dtype}, {limit.dtype} and {delta.dtype}")
    bounds = [b.elements(x) if x.size == 1 else None for x in (start, limit, delta)]
    whole = [array.item() for array in bounds if array is not None]
    if len(whole) == 3 and are_whole(whole) and any_free(whole) and whole[2]:
        steps = positions(b, maximum(0, ceil_div(whole[1] - whole[0], whole[2])))
        for op, number, neutral in (("Mul", whole[2], 1), ("Add", whole[0], 0)):
            steps = steps if always_equal([number], [neutral]) else b.apply(op, steps, b.sizes([number], shape=()))
        return converted(b, steps, start.dtype)
    first, end, step = scalar(b, "start", start), scalar(b, "limit", limit), scalar(b, "delta", delta)
    if step == 0 or not math.isfinite((end - first) / step + step):
        raise ArgumentError(f"there is no range from {first} to {end} in steps of {step}")
    is_float = start.dtype.kind == "f"
    count = max(0, math.ceil((end - first) / step) if is_float else -((first - end) // step))
    b.reserve(TensorType((count,), INT64))
    values = np.arange(count, dtype=np.float64 if is_float else start.dtype)
    values *= step
    values += first
    return b.constant(values.astype(start.dtype, copy=False))


def _diagonal(x: Tensor, k: int) -> tuple[int, int, int]:
    """Rows, columns and `k`, held to where it makes a difference."""
    rows, columns = x.shape[-2:]
    return rows, columns, max(-rows - 1, min(k, columns + 1))


@define("EyeLike", changes_dtype=True)
def eye_like(b: Builder, x: Tensor, *, dtype: np.dtype[Any] | None = None, k: int = 0) -> Tensor:
    if x.rank != 2:
        raise ShapeError(f"the input must be a matrix, not shape {x.shape}")
    y = TensorType(x.shape, x.dtype if dtype is None else np.dtype(dtype))
    b.reserve(y)
    return b.constant(np.eye(*_diagonal(x, k), dtype=y.dtype))


@define("Trilu", half=(0,))
def trilu(b: Builder, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    if x.rank < 2:
        raise ShapeError(f"the input needs at least 2 axes, not shape {x.shape}")
    (rows, columns), offset = x.shape[-2:], 0 if k is None else numbers(b, "k", k, 1)[0]
    if not x.size:
        return x
    offset = maximum(-rows - 1, minimum(offset, columns + 1))
    diagonal = b.apply("Add", b.reshape(positions(b, rows), (rows, 1)), b.sizes([offset], shape=()))
    kept = b.apply("GreaterOrEqual" if upper else "LessOrEqual", positions(b, columns), diagonal)
    return b.apply("Where", kept, x, b.constant(np.zeros((), x.dtype)))


@define("OneHot", changes_dtype=True)
def one_hot(b: Builder, indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    number = scalar(b, "depth", depth)
    if not 1 <= number < math.inf or values.size != 2:
        raise ShapeError(f"depth must be at least 1 and values a pair, not {number} and shape {values.shape}")
    count, axis = int(number), axis_in(indices.rank + 1, axis)
    b.reserve(TensorType((count,), INT64))
    labels = np.arange(count, dtype=INT64).reshape(count, *[1] * (indices.rank - axis))
    wide = b.reshape(converted(b, indices, INT64), (*indices.shape[:axis], 1, *indices.shape[axis:]))
    negative = b.apply("Less", wide, b.constant(np.zeros((), INT64)))
    from_start = b.apply("Where", negative, b.apply("Add", wide, b.constant(np.array(count, INT64))), wide)
    off, on = (b.slice(b.reshape(values, (2,)), 0, n, n + 1) for n in (0, 1))
    return b.apply("Where", b.apply("Equal", from_start, b.constant(labels)), on, off)
