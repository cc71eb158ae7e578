"""What ONNX's sequences come down to. A packed one is its tensors' elements, flat, and a row for each one's shape."""

from __future__ import annotations

import math

from pineon.definitions._arguments import axis_in, check_indices, positions, sizes
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, define
from pineon.errors import ShapeError
from pineon.shapes.arguments import ceil_div


@define("SplitBounds", inline=True)
def split_bounds(b: Builder, x: Tensor, lengths: Tensor, *, axis: int) -> Tensor:
    """Where each piece of an axis starts, and then its end. One length with no axes is that of every piece."""
    check_indices("split", lengths)
    size = x.shape[x.axis(axis)]
    if lengths.rank:
        zero = b.sizes([0])
        return b.concat([zero, b.apply("CumSum", converted(b, lengths, zero.dtype), b.sizes([0], shape=()))], 0)
    (each,) = sizes(b, "split", lengths, 1)
    if not each:
        raise ShapeError("a piece cannot have the length 0")
    steps = b.apply("Range", *(b.sizes([n], shape=()) for n in (0, (ceil_div(size, each) + 1) * each, each)))
    return b.apply("Min", steps, b.sizes([size]))


def _check_shapes(shapes: Tensor) -> None:
    if shapes.rank != 2 or not shapes.shape[0]:
        raise ShapeError("there is nothing to concatenate")


@define("JoinedShape", inline=True)
def joined_shape(b: Builder, shapes: Tensor, *, axis: int, stacks: bool) -> Tensor:
    """Of a packed sequence's concatenation along an axis, which is a new one if it `stacks`."""
    _check_shapes(shapes)
    count, rank = shapes.shape
    axis, first = axis_in(rank + stacks, axis), b.reshape(b.slice(shapes, 0, 0, 1), (rank,))
    length = b.sizes([count]) if stacks else b.apply("ReduceSum", b.slice(shapes, 1, axis, axis + 1))
    return b.concat(
        [b.slice(first, 0, 0, axis), b.reshape(length, (1,)), b.slice(first, 0, axis + 1 - stacks, rank)], 0
    )


@define("JoinPacked")
def join_packed(b: Builder, elements: Tensor, shapes: Tensor, joined: Tensor, *, axis: int, stacks: bool) -> Tensor:
    _check_shapes(shapes)
    shape = sizes(b, "the shape", joined)
    axis = axis_in(len(shape), axis)
    outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    if elements.size != math.prod(shape):
        raise ShapeError(f"a sequence of {elements.size} elements does not join into shape {shape}")
    if outer == 1 or not elements.size:
        return b.reshape(elements, shape)
    if stacks:
        return b.reshape(b.apply("Transpose", b.reshape(elements, (length, outer, inner)), perm=(1, 0, 2)), shape)
    # Each tensor is `outer` runs of its own length, and place j of the axis lies in the first that ends after it.
    lengths = b.reshape(b.slice(shapes, 1, axis, axis + 1), shapes.shape[:1])
    ends, places = b.apply("CumSum", lengths, b.sizes([0], shape=())), positions(b, length)
    owners = b.apply("ArgMax", b.apply("Less", b.reshape(places, (length, 1)), ends), axis=1, keepdims=0)
    own_lengths = b.apply("Gather", lengths, owners)
    starts = b.apply("Sub", b.apply("Gather", ends, owners), own_lengths)
    in_first_run = b.apply("Add", b.apply("Mul", starts, b.sizes([outer - 1])), places)
    rows = b.apply("Add", b.apply("Mul", b.reshape(positions(b, outer), (outer, 1)), own_lengths), in_first_run)
    return b.reshape(b.apply("Gather", b.reshape(elements, (outer * length, inner)), rows), shape)
