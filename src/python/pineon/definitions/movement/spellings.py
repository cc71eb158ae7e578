"""Other spellings of the IR's operators, which can be put in its own terms only once shapes and sizes are known.

Most are TensorFlow's, where an input may hold what ONNX keeps in an attribute. All are inlined before the passes run.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pineon.definitions._arguments import check_indices, numbers
from pineon.definitions._windows import converted
from pineon.definitions.builder import Builder, Tensor, define
from pineon.definitions.layers.convolution import Attributes
from pineon.errors import ShapeError
from pineon.shapes.slices import Taken, sliced

_END = 2**62


def _require_rank(name: str, x: Tensor, *ranks: int) -> None:
    if x.rank not in ranks:
        raise ShapeError(f"{name} must have rank {' or '.join(map(str, ranks))}, and has shape {x.shape}")


@define("AlignToAxis", inline=True, keeps="all")
def align_to_axis(b: Builder, x: Tensor, like: Tensor, *, axis: int) -> Tensor:
    """Adds axes of one after those of `x`, so that it broadcasts against `like` from `axis` on."""
    if x.size == 1 and x.rank <= like.rank:
        return x
    spare = like.rank - like.axis(axis) - x.rank
    if spare < 0:
        raise ShapeError(f"shape {x.shape} does not fit in {like.shape} from axis {axis}")
    return b.reshape(x, x.shape + (1,) * spare)


@define("ConvAnyGroup", further=Attributes, inline=True, layer="spelled")
def conv_any_group(b: Builder, x: Tensor, w: Tensor, bias: Tensor | None = None, **window: Any) -> Tensor:
    """An NHWC convolution with as many groups as its input's channels call for."""
    _require_rank("the input", x, 4)
    return b.apply("Conv", x, w, bias, **window | {"group": max(x.shape[3] // max(w.shape[-1], 1), 1)})


@define("ConvTransposeToShape", further=Attributes, inline=True, layer="spelled")
def conv_transpose_to_shape(
    b: Builder, shape: Tensor, x: Tensor, w: Tensor, bias: Tensor | None = None, **window: Any
) -> Tensor:
    size = tuple(numbers(b, "the output shape", shape, 4)[1:3])
    return b.apply("ConvTranspose", x, w, bias, output_shape=size, **window)


@define("TransposeBy", inline=True, keeps="all")
def transpose_by(b: Builder, x: Tensor, perm: Tensor) -> Tensor:
    return b.apply("Transpose", x, perm=tuple(x.axis(axis) for axis in numbers(b, "perm", perm, x.rank)))


@define("MoveAxis", inline=True, keeps="all")
def move_axis(b: Builder, x: Tensor, *, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    order.insert(x.axis(destination), order.pop(x.axis(source)))
    return b.apply("Transpose", x, perm=tuple(order))


@define("ScanLength")
def scan_length(b: Builder, *sequences: Tensor, axes: Sequence[int]) -> Tensor:
    first, *others = lengths = [x.shape[x.axis(axis)] for x, axis in zip(sequences, axes, strict=True)]
    if any(other != first for other in others):
        raise ShapeError(f"the scanned inputs differ in length: {lengths}")
    return b.sizes([first], shape=())


@define("TransposeMatrices", inline=True)
def transpose_matrices(b: Builder, x: Tensor) -> Tensor:
    rows = x.axis(-2)
    return b.apply("Transpose", x, perm=(*range(rows), rows + 1, rows))


@define("PadByPairs", inline=True)
def pad_by_pairs(b: Builder, x: Tensor, pairs: Tensor, value: Tensor | None = None, *, mode: str) -> Tensor:
    flat = numbers(b, "the paddings", pairs, 2 * x.rank)
    if any(width < 0 for width in flat):
        raise ShapeError(f"the paddings {tuple(flat)} may not be negative")
    return b.apply("Pad", x, b.sizes(flat[::2] + flat[1::2]), value, mode=mode)


@define("SpaceToBatchBy", "BatchToSpaceBy", inline=True)
def batch_move_by(b: Builder, x: Tensor, block: Tensor, margins: Tensor, *, value: float = 0) -> Tensor:
    """Of images, or of (batch, time, channels) signals."""
    _require_rank("the input", x, 3, 4)
    signal = x.rank == 3
    tile = (*numbers(b, "the block", block, x.rank - 2), 1)[:2]
    top, bottom, left, right = (*numbers(b, "the margins", margins, 2 * (x.rank - 2)), 0, 0)[:4]
    image = b.reshape(x, (*x.shape[:2], 1, x.shape[2])) if signal else x
    if b.op == "SpaceToBatchBy":
        y = b.apply("SpaceToBatch", image, block=tile, padding=((top, bottom), (left, right)), value=value)
    else:
        y = b.apply("BatchToSpace", image, block=tile, crops=((top, bottom), (left, right)))
    return b.reshape(y, (*y.shape[:2], y.shape[3])) if signal else y


@define("CompleteSplit", inline=True)
def complete_split(b: Builder, x: Tensor, lengths: Tensor, *, axis: int) -> Tensor:
    """The lengths of a split, with what the others leave in place of a -1."""
    given = b.ints(lengths)
    if -1 in given:
        given[given.index(-1)] = x.shape[x.axis(axis)] - sum(given) - 1
    return b.sizes(given)


@define("SliceBySize", inline=True, keeps="some")
def slice_by_size(b: Builder, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    starts, lengths = numbers(b, "begin", begin, x.rank), numbers(b, "size", size, x.rank)
    ends = [whole if n == -1 else start + n for start, n, whole in zip(starts, lengths, x.shape, strict=True)]
    if not all(0 <= start <= end <= whole for start, end, whole in zip(starts, ends, x.shape, strict=True)):
        raise ShapeError(f"a slice of size {tuple(lengths)} at {tuple(starts)} is not within shape {x.shape}")
    return b.apply("Slice", x, b.sizes(starts), b.sizes(ends))


@define("StridedSlice", inline=True, keeps="some")
def strided_slice(
    b: Builder,
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: int = 0,
) -> Tensor:
    """NumPy's basic indexing, with a bit in a mask for each `:`, `...`, `None` and plain number.

    With `offset`, each end counts from the place where its slice starts.
    """
    count = begin.size
    entries = zip(
        numbers(b, "begin", begin), numbers(b, "end", end, count), numbers(b, "strides", strides, count), strict=True
    )
    named = sum(not (ellipsis_mask | new_axis_mask) >> entry & 1 for entry in range(count))
    if named > x.rank or (ellipsis_mask % (1 << count)).bit_count() > 1:
        raise ShapeError(f"the slice has {named} indices, or a second ellipsis, for shape {x.shape}")
    taken: list[Taken] = []
    shape: list[int] = []
    for entry, (start, stop, step) in enumerate(entries):
        axis = len(taken)
        if ellipsis_mask >> entry & 1:
            skipped = x.shape[axis : axis + x.rank - named]
            taken += [Taken(0, size) for size in skipped]
            shape += skipped
        elif new_axis_mask >> entry & 1:
            shape.append(1)
        elif shrink_axis_mask >> entry & 1:
            start = 0 if begin_mask >> entry & 1 else start
            if not -x.shape[axis] <= start < x.shape[axis]:
                raise ShapeError(f"index {start} is out of range for axis {axis} of shape {x.shape}")
            taken.append(Taken(start + x.shape[axis] if start < 0 else start, 1))
        elif step == 0:
            raise ShapeError(f"the slice has a stride of 0 on axis {axis}")
        else:
            first, last = None if begin_mask >> entry & 1 else start, None if end_mask >> entry & 1 else stop
            if offset and last is not None:
                last += sliced(x.shape[axis], first, None, int(step)).start
                last = last if last >= 0 else -_END
            taken.append(sliced(x.shape[axis], first, last, int(step)))
            shape.append(taken[-1].length)
    shape += x.shape[len(taken) :]
    stops = [r.start + r.length * r.step for r in taken]
    bounds = (
        [r.start for r in taken],
        [stop if stop >= 0 else -_END for stop in stops],
        range(len(taken)),
        [r.step for r in taken],
    )
    return b.reshape(b.apply("Slice", x, *(b.sizes(values) for values in bounds)) if taken else x, shape)


@define("BatchGather", inline=True, keeps="some")
def batch_gather(b: Builder, x: Tensor, indices: Tensor, *, axis: int, batch_dims: int) -> Tensor:
    """Gather, with its own indices for each position of the first `batch_dims` axes."""
    axis, batch = x.axis(axis), batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if not 0 <= batch <= min(axis, indices.rank) or x.shape[:batch] != indices.shape[:batch]:
        raise ShapeError(f"shapes {x.shape} and {indices.shape} do not share {batch_dims} axes before axis {axis}")
    outer, between, inner = x.shape[:batch], x.shape[batch:axis], x.shape[axis + 1 :]
    count = math.prod(indices.shape[batch:])
    rows = b.reshape(x, (math.prod(outer), math.prod(between), x.shape[axis], math.prod(inner)))
    wanted = b.reshape(indices, (rows.shape[0], 1, count, 1))
    spread = b.apply("Expand", wanted, b.sizes((*rows.shape[:2], count, rows.shape[3])))
    return b.reshape(b.apply("GatherElements", rows, spread, axis=2), outer + between + indices.shape[batch:] + inner)


@define("UpdateSlice", inline=True)
def update_slice(b: Builder, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """`x` with `update` in it. A start that would leave part of that outside is moved until it fits."""
    check_indices("the starts", starts)
    room = [whole - part for whole, part in zip(x.shape, update.shape, strict=False)]
    if update.rank != x.rank or starts.shape != (x.rank,) or any(spare < 0 for spare in room):
        raise ShapeError(f"an update of shape {update.shape} with starts {starts.shape} does not fit shape {x.shape}")
    # The axes after the last that has room are written whole, so they need no indices.
    count = max((axis + 1 for axis, spare in enumerate(room) if spare), default=0)
    if not count:
        return update
    last_starts = b.sizes(room[:count])
    first = converted(b, b.slice(starts, 0, 0, count), last_starts.dtype)
    places = b.apply("Min", b.apply("Max", first, b.sizes([0])), last_starts)
    for axis in range(count):
        steps = b.apply("Range", *(b.sizes([n], shape=()) for n in (0, update.shape[axis], 1)))
        along = b.reshape(steps, (update.shape[axis], *[1] * (count - axis)))
        places = b.apply("Add", places, b.apply("Mul", along, b.sizes([int(n == axis) for n in range(count)])))
    return b.apply("ScatterND", x, places, update)
