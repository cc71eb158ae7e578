"""Moves of blocks of pixels to and from the batch and the channels."""

from __future__ import annotations

from pineon.errors import ShapeError
from pineon.shapes.arguments import AXIS_NAMES, Images, Pair, PairLike, Shape, ShapeLike, images, pair
from pineon.shapes.windows import Pad, PaddingLike, padding_of, pads_of, resolve_pad


def block_padding(op: str, size: Pair, block: Pair, padding: object) -> tuple[Pad, Pad]:
    """`padding` in numbers; "same" is the least that fills the last block."""
    rows, columns = padding_of(op, padding)
    return resolve_pad(rows, size[0], block[0], block[0]), resolve_pad(columns, size[1], block[1], block[1])


def _count_blocks(op: str, size: Pair, block: Pair, padding: object) -> Pair:
    counts, pads = [], block_padding(op, size, block, padding)
    for axis, n, b, (before, after) in zip(AXIS_NAMES, size, block, pads, strict=True):
        padded = before + n + after
        if padded % b:
            what = f"padded {axis} {padded} ({n} + {before} + {after})" if padded != n else f"{axis} {n}"
            raise ShapeError(f"{op}: {what} is not a multiple of block {axis} {b}; pad by {-padded % b} more")
        counts.append(padded // b)
    return counts[0], counts[1]


def _per_offset(op: str, what: str, count: int, block: Pair) -> int:
    offsets = block[0] * block[1]
    if count % offsets:
        raise ShapeError(f"{op}: {what} {count} is not a multiple of the block's {offsets} ({block[0]} x {block[1]})")
    return count // offsets


def space_to_batch(x: ShapeLike, block: PairLike, *, padding: PaddingLike = 0, layout: str = "NHWC") -> Shape:
    """Pads first, then divides: `(N*bh*bw, (H+top+bottom)/bh, (W+left+right)/bw, C)`."""
    op = "space_to_batch"
    source, tile = images(op, x, layout), pair(op, "block", block)
    size = _count_blocks(op, source.size, tile, padding)
    return Images(source.batch * tile[0] * tile[1], *size, source.channels, source.layout).shape


def batch_to_space(x: ShapeLike, block: PairLike, *, crops: PaddingLike = 0, layout: str = "NHWC") -> Shape:
    """Multiplies first, then crops: `(N/(bh*bw), H*bh-top-bottom, W*bw-left-right, C)`."""
    op = "batch_to_space"
    source, tile = images(op, x, layout), pair(op, "block", block)
    batch = _per_offset(op, "batch", source.batch, tile)
    size = []
    for axis, n, b, (before, after) in zip(AXIS_NAMES, source.size, tile, pads_of(op, "crops", crops), strict=True):
        if before + after >= n * b:
            raise ShapeError(f"{op}: crops ({before}, {after}) leave nothing of {axis} {n * b} ({n} x {b})")
        size.append(n * b - before - after)
    return Images(batch, size[0], size[1], source.channels, source.layout).shape


def space_to_depth(x: ShapeLike, block: PairLike, *, layout: str = "NHWC") -> Shape:
    """`(N, H/bh, W/bw, C*bh*bw)`."""
    op = "space_to_depth"
    source, tile = images(op, x, layout), pair(op, "block", block)
    return source.resized(_count_blocks(op, source.size, tile, 0), source.channels * tile[0] * tile[1]).shape


def depth_to_space(x: ShapeLike, block: PairLike, *, layout: str = "NHWC") -> Shape:
    """`(N, H*bh, W*bw, C/(bh*bw))`."""
    op = "depth_to_space"
    source, tile = images(op, x, layout), pair(op, "block", block)
    channels = _per_offset(op, "channel count", source.channels, tile)
    return source.resized((source.height * tile[0], source.width * tile[1]), channels).shape
