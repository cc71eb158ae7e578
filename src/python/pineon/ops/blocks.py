"""Moves of blocks of pixels to and from the batch and the channels, for any dtype of 1, 2, 4 or 8 bytes."""

from __future__ import annotations

from functools import partial
from typing import Any

from pineon import shapes
from pineon.native import blocks as native
from pineon.native.base import Array
from pineon.native.checks import check_extents
from pineon.ops.moving import Move, fill_bits, movable, move
from pineon.shapes.arguments import PairLike, images, layout_of, option, pair
from pineon.shapes.blocks import block_padding
from pineon.shapes.windows import PaddingLike, pads_of

_MODES = ("DCR", "CRD")


def space_to_batch(
    x: Array,
    block: PairLike,
    *,
    padding: PaddingLike = 0,
    value: Any = 0,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Pads with `value`; then batch `(oy*bw + ox)*N + b` holds image `b` at offset `(oy, ox)` of each block."""
    op = "space_to_batch"
    x = movable(op, "x", x)

    def describe() -> Move:
        shape = shapes.space_to_batch(x.shape, block, padding=padding, layout=layout)
        source, tile = images(op, x.shape, layout), pair(op, "block", block)
        rows, columns = block_padding(op, source.size, tile, padding)
        check_extents(op, block=tile, padding=rows + columns)
        before, fill = (rows.before, columns.before), fill_bits(op, value, x.dtype)
        make = partial(native.space_to_batch, block=tile, before=before, value=fill, layout=source.layout)
        return shape, make

    return move(op, x, describe, (block, padding, value, layout), out, threads)


def batch_to_space(
    x: Array,
    block: PairLike,
    *,
    crops: PaddingLike = 0,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Undoes `space_to_batch`; `crops` removes its padding."""
    op = "batch_to_space"
    x = movable(op, "x", x)

    def describe() -> Move:
        shape = shapes.batch_to_space(x.shape, block, crops=crops, layout=layout)
        rows, columns = pads_of(op, "crops", crops)
        tile, before = pair(op, "block", block), (rows.before, columns.before)
        make = partial(native.batch_to_space, block=tile, before=before, layout=layout_of(op, layout))
        return shape, make

    return move(op, x, describe, (block, crops, layout), out, threads)


def _by_depth(op: str, x: Array, block: PairLike, mode: str, layout: str, out: Array | None, threads: object) -> Array:
    x = movable(op, "x", x)

    def describe() -> Move:
        shape = getattr(shapes, op)(x.shape, block, layout=layout)
        tile, order = pair(op, "block", block), option(op, "mode", mode, _MODES)
        return shape, partial(getattr(native, op), block=tile, mode=order, layout=layout_of(op, layout))

    return move(op, x, describe, (block, mode, layout), out, threads)


def space_to_depth(
    x: Array,
    block: PairLike,
    *,
    mode: str = "DCR",
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Moves each block into the channels: `(oy*bw + ox)*C + c` for "DCR", `(c*bh + oy)*bw + ox` for "CRD"."""
    return _by_depth("space_to_depth", x, block, mode, layout, out, threads)


def depth_to_space(
    x: Array,
    block: PairLike,
    *,
    mode: str = "DCR",
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Undoes `space_to_depth`. "DCR" is TensorFlow's order, and "CRD" that of PyTorch's `pixel_shuffle`."""
    return _by_depth("depth_to_space", x, block, mode, layout, out, threads)
