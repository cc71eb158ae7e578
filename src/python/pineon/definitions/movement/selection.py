"""Operators that pick elements by their values."""

from __future__ import annotations

import math

import numpy as np

from pineon.definitions._arguments import axis_in, replaced, sizes
from pineon.definitions.registry import Builder, Tensor, define
from pineon.errors import DTypeError, ShapeError
from pineon.native import indexing as native
from pineon.native.base import TensorType

_INT64 = np.dtype(np.int64)


@define("TopK")
def top_k(b: Builder, x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    """The result is always sorted, which `sorted=0` allows."""
    axis, (count,) = axis_in(x.rank, axis), sizes(b, "K", k, 1)
    if count > x.shape[axis]:
        raise ShapeError(f"K is {count}, but axis {axis} of shape {x.shape} is shorter")
    lines = b.reshape(x, (math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])))
    types = [TensorType(replaced(lines.shape, 1, count), dtype) for dtype in (x.dtype, _INT64)]
    results = b.emit_many(lambda: native.top_k(lines.type, count, largest=bool(largest)), [lines], types)
    return [b.reshape(y, replaced(x.shape, axis, count)) for y in results]


def _nonzero(b: Builder, x: Tensor) -> list[Tensor]:
    """Room for every coordinate, and how many there are."""
    if not x.size:
        return [b.constant(np.zeros(*type)) for type in native.nonzero_types(x.type)]
    return b.emit_many(lambda: native.nonzero(x.type), [x], native.nonzero_types(x.type))


@define("NonZero")
def nonzero(b: Builder, x: Tensor) -> Tensor:
    coordinates, count = _nonzero(b, b.reshape(x, x.shape or (1,)))
    return b.trim(b.slice(coordinates, 0, 0, x.rank), count, 1)


@define("Compress", half=(0,))
def compress(b: Builder, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    if condition.dtype.kind != "b":
        raise DTypeError(f"condition must be bool, not {condition.dtype}")
    if condition.rank != 1:
        raise ShapeError(f"condition must have one axis, not shape {condition.shape}")
    if axis is None:
        x, axis = b.reshape(x, (x.size,)), 0
    length = min(condition.size, x.shape[axis_in(x.rank, axis)])
    positions, count = _nonzero(b, b.slice(condition, 0, 0, length))
    return b.trim(b.apply("Gather", x, b.reshape(positions, (length,)), axis=axis), count, axis)
