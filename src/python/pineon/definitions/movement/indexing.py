"""Operators that read or write where a tensor of indices says."""

from __future__ import annotations

import math

import numpy as np

from pineon.definitions import size_arithmetic
from pineon.definitions._arguments import check_indices, distinct_axes, replaced, sizes
from pineon.definitions._windows import Ints, converted, paddings, per_axis, spatial_rank
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.native import indexing as native
from pineon.native.movement import Loop, gather_channels, remap
from pineon.native.types import FLOAT16, FLOAT32, Array
from pineon.shapes.arguments import integer
from pineon.shapes.dims import any_free
from pineon.shapes.windows import transposed_size

_REDUCTIONS = {"reduction": ("none", "add", "mul", "max", "min", "mean")}
_MOST_SHUFFLED_CHANNELS = 4096  # beyond it a list of runs is no quicker than the indices, and much larger


def _gather(b: Builder, x: Tensor, indices: Tensor, shape: tuple[int, ...], picks: native.Picks) -> Tensor:
    check_indices("indices", indices)
    y = TensorType(shape, x.dtype)
    return b.emit(lambda: native.gather(x.type, indices.type, y, picks), [x, indices], y)


def _from_start(indices: Array, size: int) -> Array:
    for index in (int(indices.min()), int(indices.max())):
        if not -size <= index < size:
            raise ArgumentError(f"index {index} is out of range for an axis of size {size}")
    return indices.astype(np.int64).ravel() % size


@define("Gather", half=(0,), reads="axis", keeps="some", on_sizes=size_arithmetic.moved)
def gather(b: Builder, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    check_indices("indices", indices)
    axis = x.axis(axis)
    shape = replaced(x.shape, axis, *indices.shape)
    if indices.static and indices.size == 1:
        (index,), size = b.ints(indices), x.shape[axis]
        if not -size <= index < size:
            raise ArgumentError(f"index {index} is out of range for an axis of size {size}")
        first = index + size if index < 0 else index
        return b.reshape(b.slice(x, axis, first, first + 1), shape)
    if indices.known and not any_free([x.shape[axis]]) and 0 < indices.size <= _MOST_SHUFFLED_CHANNELS:
        sources = _from_start(b.value(indices), x.shape[axis])
        first = int(sources[0])
        if (np.diff(sources) == 1).all():
            return b.reshape(b.slice(x, axis, first, first + sources.size), shape)
        if axis == x.rank - 1:
            y = TensorType(replaced(x.shape, axis, sources.size), x.dtype)
            return b.reshape(b.emit(lambda: gather_channels([x.type], sources), [x], y), shape)
    if indices.known and (frames := _as_frames(b, x, b.value(indices), axis)):
        return b.reshape(frames, shape)
    if axis == 0 and not indices.known and (layer := b.packed_rows(x)):
        y = TensorType(shape, x.dtype)
        return b.emit(lambda: native.gather_packed(layer, indices.type, y), [indices], y)
    return _gather(b, x, indices, shape, native.slices(x.shape, indices.shape, axis))


def _as_frames(b: Builder, x: Tensor, indices: Array, axis: int) -> Tensor | None:
    """TensorFlow cuts a signal into frames by listing every sample of each. They are runs a hop apart."""
    if indices.ndim != 2 or min(indices.shape) < 2 or any_free(x.shape[axis:]):
        return None
    (count, length), first, hop = indices.shape, int(indices[0, 0]), int(indices[1, 0]) - int(indices[0, 0])
    if min(first, hop) < 0 or first + (count - 1) * hop + length > x.shape[axis]:
        return None
    if not np.array_equal(indices, first + hop * np.arange(count, dtype=np.int64)[:, None] + np.arange(length)):
        return None
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    y = TensorType((outer, count, length * inner), x.dtype)
    loops = [Loop(outer, 0), Loop(count, 1, hop * inner), Loop(length * inner, 1)]
    return b.emit(lambda: remap(x.type, y, (outer, x.shape[axis] * inner), loops, starts=(0, first * inner)), [x], y)


def _elements(x: Tensor, indices: Tensor, axis: int) -> native.Picks:
    axis = x.axis(axis)
    if indices.rank != x.rank or any(n != axis and indices.shape[n] > size for n, size in enumerate(x.shape)):
        raise ShapeError(f"indices of shape {indices.shape} do not fit data of shape {x.shape} off axis {axis}")
    return native.elements(x.shape, indices.shape, axis)


def _tuples(x: Tensor, indices: Tensor, shared: int = 0) -> tuple[tuple[int, ...], native.Picks]:
    """The shape of all that is picked, and the picks."""
    if not 0 <= shared < indices.rank or x.shape[:shared] != indices.shape[:shared]:
        raise ShapeError(f"data {x.shape} and indices {indices.shape} must share {shared} axes, and indices have more")
    end = shared + indices.shape[-1]
    if end > x.rank:
        raise ShapeError(f"indices of shape {indices.shape} address {end} axes, but the data's shape is {x.shape}")
    return indices.shape[:-1] + x.shape[end:], native.tuples(x.shape, indices.shape, shared)


@define("GatherElements", half=(0,), keeps="some")
def gather_elements(b: Builder, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return _gather(b, x, indices, indices.shape, _elements(x, indices, axis))


@define("GatherND", half=(0,), keeps="some")
def gather_nd(b: Builder, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return _gather(b, x, indices, *_tuples(x, indices, batch_dims))


def _scatter(
    b: Builder, x: Tensor, indices: Tensor, updates: Tensor, shape: tuple[int, ...], picks: native.Picks, reduction: str
) -> Tensor:
    check_indices("indices", indices)
    if updates.dtype != x.dtype or (reduction == "mean" and x.dtype.kind == "b"):
        raise DTypeError(f"cannot scatter {updates.dtype} into {x.dtype} with reduction {reduction!r}")
    if updates.shape != shape:
        raise ShapeError(f"updates must have shape {shape}, not {updates.shape}")
    if not updates.size:
        return x
    if not x.size:
        raise ArgumentError(f"every index is out of range for data of shape {x.shape}")
    dtype = FLOAT32 if x.dtype == FLOAT16 and reduction != "none" else x.dtype
    old, new = converted(b, x, dtype), converted(b, updates, dtype)
    y = b.emit(
        lambda: native.scatter(old.type, indices.type, new.type, picks, reduction), [old, indices, new], old.type
    )
    return converted(b, y, x.dtype)


@define("ScatterElements", choices=_REDUCTIONS)
def scatter_elements(
    b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    return _scatter(b, x, indices, updates, indices.shape, _elements(x, indices, axis), reduction)


@define("ScatterND", choices=_REDUCTIONS)
def scatter_nd(b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    return _scatter(b, x, indices, updates, *_tuples(x, indices), reduction)


@define("MaxUnpool", half=(0,))
def max_unpool(
    b: Builder,
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    rank = spatial_rank(x)
    if indices.shape != x.shape:
        raise ShapeError(f"indices must have the input's shape {x.shape}, not {indices.shape}")
    if output_shape is not None:
        shape = sizes(b, "output_shape", output_shape, x.rank)
    else:
        kernel = [integer(b.op, "kernel_shape", k) for k in per_axis("kernel_shape", kernel_shape, rank, 0)]
        stride = [integer(b.op, "strides", s) for s in per_axis("strides", strides, rank, 1)]
        shape = (*x.shape[:2], *map(transposed_size, x.shape[2:], kernel, stride, paddings(pads, rank)))
        if min(shape) < 0:
            raise ShapeError(f"pads {pads} leave nothing of the output for an input of shape {x.shape}")
    flat = TensorType((math.prod(shape),), x.dtype)
    b.reserve(flat)
    places, updates = b.reshape(indices, (x.size, 1)), b.reshape(x, (x.size,))
    return b.reshape(scatter_nd(b, b.constant(np.zeros(*flat)), places, updates), shape)


@define("ReverseSequence", half=(0,))
def reverse_sequence(b: Builder, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    batch, time = distinct_axes(x.rank, (batch_axis, time_axis))
    if lengths.shape != (x.shape[batch],):
        raise ShapeError(f"sequence_lens must have shape ({x.shape[batch]},), not {lengths.shape}")
    check_indices("sequence_lens", lengths)
    if not x.size:
        return x
    ends = b.value(lengths).astype(np.int64)[:, None]
    if ends.min() < 0 or ends.max() > x.shape[time]:
        raise ArgumentError(f"sequence_lens run from {ends.min()} to {ends.max()}, outside 0 to {x.shape[time]}")
    b.reserve(TensorType((x.shape[batch], x.shape[time]), ends.dtype))
    steps = np.arange(int(x.shape[time]))
    sources = b.constant(np.where(steps < ends, ends - 1 - steps, steps)[..., None])
    order = [batch, time, *(axis for axis in range(x.rank) if axis not in (batch, time))]
    y = gather_nd(b, b.apply("Transpose", x, perm=order), sources, batch_dims=1)
    return b.apply("Transpose", y, perm=[order.index(axis) for axis in range(x.rank)])
