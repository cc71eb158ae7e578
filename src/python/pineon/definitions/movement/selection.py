"""Operators that pick elements by their values."""

from __future__ import annotations

import math

from pineon.definitions._arguments import replaced, sizes
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import DTypeError, ShapeError
from pineon.native import indexing as native
from pineon.native.types import INT64


@define("TopK")
def top_k(b: Builder, x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    """The result is always sorted, which `sorted=0` allows."""
    axis, (count,) = x.axis(axis), sizes(b, "K", k, 1)
    if count > x.shape[axis]:
        raise ShapeError(f"K is {count}, but axis {axis} of shape {x.shape} is shorter")
    lines = b.reshape(x, (math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])))
    types = [TensorType(replaced(lines.shape, 1, count), dtype) for dtype in (x.dtype, INT64)]
    results = b.emit_many(lambda: native.top_k(lines.type, count, largest=bool(largest)), [lines], types)
    return [b.reshape(y, replaced(x.shape, axis, count)) for y in results]


def _nonzero(b: Builder, x: Tensor, room: int) -> list[Tensor]:
    """Room for so many coordinates, and how many there are."""
    types = native.nonzero_types(x.type, room)
    if not x.size:
        return [b.filled(type, 0) for type in types]
    return b.emit_many(lambda: native.nonzero(x.type, room), [x], types)


@define("CountNonZero", changes_dtype=True)
def count_nonzero(b: Builder, x: Tensor) -> Tensor:
    return _nonzero(b, b.reshape(x, x.shape or (1,)), 0)[1]


@define("NonZero", changes_dtype=True)
def nonzero(b: Builder, x: Tensor, count: Tensor | None = None) -> Tensor:
    """Given the `count`, which cuts the graph before it, it needs no room for every element's coordinates."""
    room = x.size if count is None else sizes(b, "the count", count, 1)[0]
    coordinates, found = _nonzero(b, b.reshape(x, x.shape or (1,)), room)
    coordinates = b.slice(coordinates, 0, 0, x.rank)
    return coordinates if count else b.trim(coordinates, found, 1)


@define("Compress", half=(0,))
def compress(b: Builder, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    if condition.dtype.kind != "b":
        raise DTypeError(f"condition must be bool, not {condition.dtype}")
    if condition.rank != 1:
        raise ShapeError(f"condition must have one axis, not shape {condition.shape}")
    if axis is None:
        x, axis = b.reshape(x, (x.size,)), 0
    length = min(condition.size, x.shape[x.axis(axis)])
    positions, count = _nonzero(b, b.slice(condition, 0, 0, length), length)
    return b.trim(b.apply("Gather", x, b.reshape(positions, (length,)), axis=axis), count, axis)
