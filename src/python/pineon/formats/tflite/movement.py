"""Rules for the TFLite operators that move data or work out shapes. Quantised tensors go through them as they are."""

from __future__ import annotations

from pineon.errors import ModelError
from pineon.formats.tflite.operation import NONE, Operation, rule
from pineon.formats.tflite.tensors import FileTensor
from pineon.formats.writer import Refusal
from pineon.native.types import INT64

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@rule("RESHAPE")
def _reshape(op: Operation) -> None:
    if op.has(1) and (len(op.input(1).shape) == 1 or 0 not in op.options):
        shape = op.sizes(1)
    else:
        sizes = op.options.integers(0)
        shape = op.w.ints(*(() if sizes == (0,) else sizes))  # the first converter's way to say "scalar"
    if op.input(0).dtype.kind == "c":
        op.store_raw(op.w.apply("Reshape", op.pairs(0), op.w.apply("Concat", shape, op.w.ints(2), axis=0), allowzero=1))
    else:
        op.store_raw(op.w.apply("Reshape", op.raw(0), shape, allowzero=1))


@rule("SQUEEZE")
def _squeeze(op: Operation) -> None:
    axes = op.options.integers(0)
    if op.input(0).dtype.kind == "c":
        x, axes = op.pairs(0), tuple(axis - (axis < 0) for axis in axes)
    else:
        x = op.raw(0)
    op.store_raw(op.w.apply("Squeeze", x, op.w.ints(*axes) if axes else ""))


@rule("EXPAND_DIMS", "TILE", "BROADCAST_TO")
def _by_sizes(op: Operation) -> None:
    name = {"EXPAND_DIMS": "Unsqueeze", "TILE": "Tile", "BROADCAST_TO": "Expand"}[op.name]
    op.store_raw(op.w.apply(name, op.raw(0), op.sizes(1)))


@rule("TRANSPOSE")
def _transpose(op: Operation) -> None:
    op.store_raw(op.w.apply("TransposeBy", op.raw(0), op.raw(1)))


def _same_scale(a: FileTensor, b: FileTensor) -> bool:
    first, second = ((*tensor.scales[:2].tolist(), *tensor.zero_points[:2].tolist()) for tensor in (a, b))
    return a.scales.size == 1 and first == second


def _join(op: Operation, axis: int, activation: int, stack: bool) -> None:
    w, output, positions = op.w, op.output(), range(len(op.inputs))
    as_they_are = activation == NONE and all(
        _same_scale(part, output) for part in map(op.input, positions) if part.quantized and output.quantized
    )
    parts = list(map(op.raw if as_they_are else op.real, positions))
    if stack:
        axes = w.ints(axis)
        parts = [w.apply("Unsqueeze", part, axes) for part in parts]
    joined = w.apply("Concat", *parts, axis=axis)
    op.store_raw(joined if as_they_are else op.finished(joined, activation))


@rule("CONCATENATION")
def _concatenation(op: Operation) -> None:
    _join(op, op.option(0), op.option(1, "b"), stack=False)


@rule("PACK")
def _pack(op: Operation) -> None:
    _join(op, op.option(1), NONE, stack=True)


@rule("UNPACK")
def _unpack(op: Operation) -> None:
    w, axis = op.w, op.option(1)
    parts, axes = [w.fresh() for _ in op.output_names()], w.ints(axis)
    w.add("Split", (op.raw(0), w.ints(*[1] * len(parts))), parts, axis=axis)
    for position, part in enumerate(parts):
        op.store_raw(w.apply("Squeeze", part, axes), position)


@rule("SPLIT")
def _split(op: Operation) -> None:
    op.w.add("Split", (op.raw(1),), op.output_names(), axis=op.axis(0), num_outputs=len(op.outputs))


@rule("SPLIT_V")
def _split_v(op: Operation) -> None:
    x, axis = op.raw(0), op.axis(2)
    op.w.add("Split", (x, op.w.apply("CompleteSplit", x, op.raw(1), axis=axis)), op.output_names(), axis=axis)


@rule("SLICE")
def _slice(op: Operation) -> None:
    op.store_raw(op.w.apply("SliceBySize", op.raw(0), op.raw(1), op.raw(2)))


@rule("STRIDED_SLICE")
def _strided_slice(op: Operation) -> None:
    masks = {name: op.option(slot) for slot, name in enumerate(_MASKS)}
    op.store_raw(op.w.apply("StridedSlice", *map(op.raw, range(4)), offset=int(op.option(5, "?")), **masks))


@rule("REVERSE_V2")
def _reverse(op: Operation) -> None:
    w, axes = op.w, op.known_ints(1)
    if axes is None:
        raise Refusal("axes that are not constant")
    back = w.ints(*[-1] * len(axes))
    op.store_raw(w.apply("Slice", op.raw(0), back, w.ints(*[-(2**63)] * len(axes)), w.ints(*axes), back))


@rule("REVERSE_SEQUENCE")
def _reverse_sequence(op: Operation) -> None:
    w, time, batch, rank = op.w, op.option(0), op.option(1), len(op.input(0).shape)
    w.check_rank(op.input(0).name, rank)
    if time == batch or not 0 <= min(time, batch) <= max(time, batch) < rank:
        raise ModelError(f"axes {time} and {batch} are not two of its input's {rank}")
    order = (time, batch, *(axis for axis in range(rank) if axis not in (time, batch)))
    flipped = w.apply(
        "ReverseSequence", w.apply("Transpose", op.raw(0), perm=order), w.apply("Cast", op.raw(1), to=INT64)
    )
    op.store_raw(w.apply("Transpose", flipped, perm=tuple(map(order.index, range(rank)))))


@rule("PAD", "PADV2", "MIRROR_PAD")
def _pad(op: Operation) -> None:
    w = op.w
    if op.name == "MIRROR_PAD":
        mode, value = "symmetric" if op.option(0, "b") else "reflect", ""
    else:
        mode, value = "constant", op.raw(2) if op.has(2) else w.constant(op.zero(0))
    op.store_raw(w.apply("PadByPairs", op.raw(0), op.raw(1), value, mode=mode))


@rule("SPACE_TO_BATCH_ND")
def _space_to_batch(op: Operation) -> None:
    zero = op.zero(0)
    if zero.size != 1:
        raise Refusal("an input quantised per channel")
    op.store_raw(op.w.apply("SpaceToBatchBy", op.raw(0), op.raw(1), op.raw(2), value=zero.item()))


@rule("BATCH_TO_SPACE_ND")
def _batch_to_space(op: Operation) -> None:
    op.store_raw(op.w.apply("BatchToSpaceBy", op.raw(0), op.raw(1), op.raw(2)))


@rule("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _depth(op: Operation) -> None:
    name = "DepthToSpace" if op.name == "DEPTH_TO_SPACE" else "SpaceToDepth"
    op.store_raw(op.w.apply(name, op.raw(0), blocksize=op.option(0), layout="NHWC"))


@rule("GATHER")
def _gather(op: Operation) -> None:
    if batch_dims := op.option(1):
        op.store_raw(op.w.apply("BatchGather", op.raw(0), op.raw(1), axis=op.option(0), batch_dims=batch_dims))
    else:
        op.store_raw(op.w.apply("Gather", op.raw(0), op.raw(1), axis=op.option(0)))


@rule("EMBEDDING_LOOKUP")
def _embedding_lookup(op: Operation) -> None:
    if op.output().dtype.kind != "f":
        table = op.raw(1)
    else:  # LiteRT refuses a table with a zero point, so there is no old reading of one to follow
        table = op.real(1) if op.input(1).zero_points.any() else op.weights(1)
    op.store_raw(op.w.apply("Gather", table, op.raw(0), axis=0))


@rule("GATHER_ND")
def _gather_nd(op: Operation) -> None:
    op.store_raw(op.w.apply("GatherND", op.raw(0), op.w.apply("Cast", op.raw(1), to=INT64)))


@rule("SCATTER_ND")
def _scatter_nd(op: Operation) -> None:
    w = op.w
    zeros, indices = w.apply("Expand", op.number(0, op.input(1)), op.sizes(2)), w.apply("Cast", op.raw(0), to=INT64)
    op.store(w.apply("ScatterND", zeros, indices, op.real(1), reduction="add"))


@rule("DYNAMIC_UPDATE_SLICE")
def _dynamic_update_slice(op: Operation) -> None:
    op.store_raw(op.w.apply("UpdateSlice", op.raw(0), op.raw(1), op.raw(2)))


@rule("ONE_HOT")
def _one_hot(op: Operation) -> None:
    w, indices, depth = op.w, op.raw(0), op.raw(1)
    # A negative index lights nothing here, where ONNX counts it from the end.
    outside = w.apply("CastLike", depth, indices)
    indices = w.apply("Where", w.apply("Less", indices, op.number(0, op.input(0))), outside, indices)
    values = w.apply("Concat", *(w.apply("Reshape", op.raw(position), w.ints(1)) for position in (3, 2)), axis=0)
    op.store_raw(w.apply("OneHot", indices, depth, values, axis=op.option(0)))


@rule("WHERE")
def _where(op: Operation) -> None:
    op.store_as(op.w.apply("Transpose", op.w.nonzero(op.raw(0)), perm=(1, 0)))


@rule("SHAPE")
def _shape(op: Operation) -> None:
    op.store_as(op.w.apply("Shape", op.raw(0)))


@rule("RANK")
def _rank(op: Operation) -> None:
    op.store_as(op.w.apply("Size", op.w.apply("Shape", op.raw(0))))


@rule("BROADCAST_ARGS")
def _broadcast_args(op: Operation) -> None:
    w = op.w
    both = w.apply("Expand", w.apply("Expand", w.constant(False), op.sizes(0)), op.sizes(1))
    op.store_as(w.apply("Shape", both))


@rule("FILL")
def _fill(op: Operation) -> None:
    op.store_raw(op.w.apply("Expand", op.raw(1), op.sizes(0)))


@rule("ZEROS_LIKE")
def _zeros_like(op: Operation) -> None:
    op.store_raw(op.w.apply("Expand", op.w.constant(op.zero(0)), op.w.apply("Shape", op.raw(0))))


@rule("RANGE")
def _range(op: Operation) -> None:
    op.store_raw(op.w.apply("Range", op.raw(0), op.raw(1), op.raw(2)))


@rule("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(op: Operation) -> None:
    w, with_scores = op.w, op.name.endswith("5")
    if len(op.outputs) != 2 + with_scores:
        raise ModelError(f"it has {len(op.outputs)} outputs, and not {2 + with_scores}")
    if with_scores and ((sigma := op.value(5)) is None or sigma.size != 1 or sigma.any()):
        raise Refusal("soft suppression")
    boxes, scores = w.apply("Unsqueeze", op.real(0), w.ints(0)), w.apply("Unsqueeze", op.real(1), w.ints(0, 1))
    most = op.sizes(2)
    rows = w.apply("NonMaxSuppression", boxes, scores, most, op.real(3), op.real(4), drop_ties=1)
    chosen = w.apply("Gather", rows, w.constant(2, INT64), axis=1)
    # The outputs always have `most` entries, of which the unused are zero.
    pads = w.apply("Concat", w.ints(0), w.apply("Sub", most, w.apply("Shape", chosen)), axis=0)
    op.store_as(w.apply("Pad", chosen, pads))
    if with_scores:
        op.store(w.apply("Pad", w.apply("Gather", op.real(1), chosen, axis=0), pads), position=1)
    op.store_as(w.apply("Size", chosen), 1 + with_scores)
