"""Operators that read or write at int32 or int64 indices known only at run time. A bad index is a `RunFault`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pineon.native.base import Operator, Recipe, borrowing, make
from pineon.native.types import INT64, TensorType
from pineon.records import NamedTuple


class Picks(NamedTuple):
    """Which cells of `cell` elements an operator reads or writes, in order.

    Nested loops of `counts` step through the data's cells and through the tuples of indices. A tuple has one index
    for each of `sizes`, and each index moves on through the cells by its one of `index_steps`.
    """

    cell: int
    counts: Sequence[int]
    cell_steps: Sequence[int]
    tuple_steps: Sequence[int]
    sizes: Sequence[int]
    index_steps: Sequence[int]


def _dense_steps(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def slices(data: Sequence[int], indices: Sequence[int], axis: int) -> Picks:
    """As in `numpy.take`."""
    counts = (math.prod(data[:axis]), math.prod(indices))
    return Picks(math.prod(data[axis + 1 :]), counts, (data[axis], 0), (0, 1), (data[axis],), (1,))


def elements(data: Sequence[int], indices: Sequence[int], axis: int) -> Picks:
    """As in `numpy.take_along_axis`; on the other axes `indices` may be smaller than `data`."""
    steps = _dense_steps(data)
    others = [0 if n == axis else step for n, step in enumerate(steps)]
    return Picks(1, indices, others, _dense_steps(indices), (data[axis],), (steps[axis],))


def tuples(data: Sequence[int], indices: Sequence[int], batch_axes: int = 0) -> Picks:
    """The last axis of `indices` addresses the axes of `data` that follow the `batch_axes` which the two share."""
    end = batch_axes + indices[-1]
    sizes, each = data[batch_axes:end], math.prod(indices[batch_axes:-1])
    counts = (math.prod(data[:batch_axes]), each)
    return Picks(math.prod(data[end:]), counts, (math.prod(sizes), 0), (each, 1), sizes, _dense_steps(sizes))


def gather(data: TensorType, indices: TensorType, y: TensorType, picks: Picks) -> Operator:
    return make("gather", [data, indices], [y], **picks._asdict())


def gather_packed(layer: Operator, indices: TensorType, y: TensorType, array: str = "weights") -> Operator:
    """Rows of the (outputs, depth) weights that a layer has packed, or of another array that it can give back."""
    return borrowing(Recipe("gather_packed", [indices], [y], {"array": array}), layer=layer)


def scatter(data: TensorType, indices: TensorType, updates: TensorType, picks: Picks, reduction: str) -> Operator:
    """`reduction` is "none", or for any dtype but float16, "add", "mul", "max", "min" or "mean"."""
    return make("scatter", [data, indices, updates], [data], reduction=reduction, **picks._asdict())


def top_k(x: TensorType, k: int, *, largest: bool) -> Operator:
    """Along the middle axis of (outer, length, inner): sorted values and int64 indices. NaN is the largest."""
    shape = (x.shape[0], k, x.shape[2])
    return make("top_k", [x], [TensorType(shape, x.dtype), TensorType(shape, INT64)], largest=int(largest))


def nonzero_types(x: TensorType, room: int) -> list[TensorType]:
    return [TensorType((len(x.shape), room), INT64), TensorType((1,), INT64)]


def nonzero(x: TensorType, room: int) -> Operator:
    """The first `room` columns of `numpy.nonzero`, with zeros after them if there are fewer, and their whole count."""
    return make("nonzero", [x], nonzero_types(x, room))
