"""Operators that copy elements to places fixed by the shapes."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.definitions import size_arithmetic
from pineon.definitions._arguments import distinct_axes, numbers, scalar, sizes
from pineon.definitions.builder import ALL, Builder, Tensor, TensorType, define
from pineon.errors import ShapeError
from pineon.native import movement as native
from pineon.shapes.arguments import ceil_div, shown
from pineon.shapes.dims import always_equal, maximum, minimum
from pineon.shapes.products import broadcast
from pineon.shapes.slices import Taken, sliced

# ONNX Runtime reads these ends so in either direction, and files were tested on it.
_ALL_THE_WAY = (2**31 - 1, 2**63 - 1)


@define("Transpose", half=(0,), keeps="all", on_sizes=size_arithmetic.moved)
def transpose(b: Builder, x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    order = list(range(x.rank))[::-1] if perm is None else distinct_axes(x.rank, perm)
    if len(order) != x.rank:
        raise ShapeError(f"perm {shown(perm)} does not list every axis of shape {x.shape}")
    y = TensorType(tuple(x.shape[axis] for axis in order), x.dtype)
    if x.known:
        return b.constant(b.weight(x).transpose(order))
    moved = [axis for axis in order if x.shape[axis] != 1]
    if moved == sorted(moved):
        return b.reshape(x, y.shape)
    return b.emit(lambda: native.transpose(x.type, order), [x], y)


@define("FlatPlanes")
def flat_planes(b: Builder, x: Tensor) -> Tensor:
    """(N, H, W, C) to (N, C, H * W), which may be some columns of a wider table."""
    if x.rank != 4:
        raise ShapeError(f"the input must have four axes, not shape {x.shape}")
    batch, height, width, channels = x.shape
    y = TensorType((batch, channels, height * width), x.dtype)
    return b.emit(lambda: native.flat_planes(x.type, y), [x], y)


@define("Concat", half=ALL, inline=True)
def concat(b: Builder, *parts: Tensor, axis: int) -> Tensor:
    """A part that adds nothing may have any shape, as in ONNX Runtime: an empty cache often has a made-up one."""
    first = next((part for part in parts if part.size), parts[0] if parts else None)

    def adds_nothing(part: Tensor) -> bool:
        if first is None or part is first or part.size or part.dtype != first.dtype:
            return False
        return part.rank != first.rank or not part.shape[part.axis(axis)]

    return b.concat([part for part in parts if not adds_nothing(part)], axis)


@define("Split", half=(0,), keeps="some")
def split(
    b: Builder, x: Tensor, lengths: Tensor | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> list[Tensor]:
    size, count = x.shape[x.axis(axis)], len(b.outputs)
    if not count or num_outputs not in (None, count):
        raise ShapeError(f"num_outputs is {num_outputs}, but the node has {count} outputs")
    if lengths is not None and lengths.size:
        pieces = sizes(b, "split", lengths, count)
    else:
        each = ceil_div(size, count)
        pieces = tuple(maximum(0, minimum(each, size - n * each)) for n in range(count))
    if sum(pieces) != size:
        raise ShapeError(f"split {shown(pieces)} does not add up to {size}, axis {axis} of shape {x.shape}")
    parts, start = [], 0
    for length in pieces:
        parts.append(b.slice(x, axis, start, start + length))
        start += length
    return parts


def _sliced(size: int, start: int, end: int, step: int) -> Taken:
    """ONNX clamps as Python does, except that a backward slice which starts before the axis starts at 0."""
    if step == 0:
        raise ShapeError("a step must not be 0")
    first = 0 if start < 0 and step < 0 and start < -size else start
    return sliced(size, first, None if end in _ALL_THE_WAY else end, int(step))


@define("Slice", half=(0,), keeps="some", on_sizes=size_arithmetic.moved)
def slice_of(
    b: Builder, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    firsts, count = numbers(b, "starts", starts), starts.size
    which = distinct_axes(x.rank, range(count) if axes is None else numbers(b, "axes", axes, count))
    strides = [1] * count if steps is None else numbers(b, "steps", steps, count)
    taken = [Taken(0, size) for size in x.shape]
    for axis, *bounds in zip(which, firsts, numbers(b, "ends", ends, count), strides, strict=True):
        taken[axis] = _sliced(x.shape[axis], *bounds)
    return take_ranges(b, x, taken)


def take_ranges(b: Builder, x: Tensor, taken: Sequence[Taken]) -> Tensor:
    """One run of positions from each axis, in the cheapest way."""
    cut = [axis for axis, size in enumerate(x.shape) if not always_equal(taken[axis], Taken(0, size))]
    if not cut:
        return x
    first, y = taken[cut[0]], TensorType(tuple(each.length for each in taken), x.dtype)
    if len(cut) == 1 and first.step == 1:
        return b.slice(x, cut[0], first.start, first.start + first.length)
    if cut == [x.rank - 1]:
        return b.emit(lambda: native.slice_channels(x.type, y, first.start, first.step), [x], y)
    return b.emit(lambda: native.strided_slice(x.type, y, [r.start for r in taken], [r.step for r in taken]), [x], y)


@define("Tile", half=(0,), keeps="copies", on_sizes=size_arithmetic.moved)
def tile(b: Builder, x: Tensor, repeats: Tensor) -> Tensor:
    counts = sizes(b, "repeats", repeats, x.rank)
    y = TensorType(tuple(size * count for size, count in zip(x.shape, counts, strict=True)), x.dtype)
    return x if y.shape == x.shape else b.emit(lambda: native.tile(x.type, y, counts), [x], y)


@define("Expand", half=(0,), keeps="copies", on_sizes=size_arithmetic.moved)
def expand(b: Builder, x: Tensor, shape: Tensor) -> Tensor:
    y = TensorType(broadcast("Expand", x.shape, sizes(b, "shape", shape)), x.dtype)
    return b.reshape(x, y.shape) if y.size == x.size else b.emit(lambda: native.broadcast(x.type, y), [x], y)


@define("Pad", half=(0,), choices={"mode": ("constant", "edge", "reflect", "symmetric", "wrap")})
def pad(
    b: Builder,
    x: Tensor,
    pads: Tensor,
    constant_value: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    which = range(x.rank) if axes is None else distinct_axes(x.rank, numbers(b, "axes", axes))
    flat = numbers(b, "pads", pads, 2 * len(which))
    before, after = [0] * x.rank, [0] * x.rank
    for n, axis in enumerate(which):
        before[axis], after[axis] = flat[n], flat[len(which) + n]
    y = TensorType(tuple(map(sum, zip(x.shape, before, after, strict=True))), x.dtype)
    if any(size < 0 for size in y.shape):
        raise ShapeError(f"pads {tuple(flat)} crop more than there is of shape {x.shape}")
    if always_equal(flat, [0] * len(flat)):
        return x

    # Cropping comes first, so that a border repeats only what is left.
    if any(width < 0 for width in flat):
        kept = [sliced(n, max(-p, 0), max(n + min(q, 0), 0)) for n, p, q in zip(x.shape, before, after, strict=True)]
        x, before = take_ranges(b, x, kept), [max(p, 0) for p in before]
        if x.shape == y.shape:
            return x
    if mode != "constant":
        if y.size and not x.size:
            raise ShapeError(f"mode {mode!r} has nothing to repeat in shape {x.shape}")
        return b.emit(lambda: native.pad(x.type, y, before, mode=mode), [x], y)
    value = 0 if constant_value is None or not constant_value.size else scalar(b, "constant_value", constant_value)
    if not x.size:
        before = [0] * x.rank
    elif always_equal(x.shape[:-1], y.shape[:-1]):
        return b.emit(lambda: native.pad_channels(x.type, y, before[-1], value=value), [x], y)
    return b.emit(lambda: native.pad(x.type, y, before, value=value), [x], y)
