"""Moves between an image and its blocks or patches."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pineon import shapes
from pineon.definitions._arguments import sizes
from pineon.definitions._windows import Ints, converted, paddings, per_axis
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ShapeError
from pineon.native import blocks as native
from pineon.native.base import Operator
from pineon.native.types import FLOAT16, FLOAT32
from pineon.shapes.arguments import LAYOUTS, PairLike, pair
from pineon.shapes.blocks import block_padding
from pineon.shapes.windows import PaddingLike, pads_of, window


@define(
    "DepthToSpace",
    "SpaceToDepth",
    half=(0,),
    choices={"mode": ("DCR", "CRD"), "layout": LAYOUTS},
    either_layout=True,
    keeps="all",
)
def depth_move(b: Builder, x: Tensor, *, blocksize: PairLike, mode: str = "DCR", layout: str = "NCHW") -> Tensor:
    to_space, block = b.op == "DepthToSpace", pair(b.op, "blocksize", blocksize)
    rule, make = (
        (shapes.depth_to_space, native.depth_to_space) if to_space else (shapes.space_to_depth, native.space_to_depth)
    )
    y = TensorType(rule(x.shape, block, layout=layout), x.dtype)
    return b.emit(lambda: make(x.type, y, block, mode=mode, layout=layout), [x], y)


@define("SpaceToBatch", half=(0,))
def space_to_batch(b: Builder, x: Tensor, *, block: PairLike, padding: PaddingLike = 0, value: float = 0) -> Tensor:
    y = TensorType(shapes.space_to_batch(x.shape, block, padding=padding), x.dtype)
    tile = pair(b.op, "block", block)
    rows, columns = block_padding(b.op, (x.shape[1], x.shape[2]), tile, padding)
    before = (rows.before, columns.before)
    return b.emit(lambda: native.space_to_batch(x.type, y, tile, before=before, value=value), [x], y)


@define("BatchToSpace", half=(0,), keeps="some")
def batch_to_space(b: Builder, x: Tensor, *, block: PairLike, crops: PaddingLike = 0) -> Tensor:
    y = TensorType(shapes.batch_to_space(x.shape, block, crops=crops), x.dtype)
    tile, (rows, columns) = pair(b.op, "block", block), pads_of(b.op, "crops", crops)
    return b.emit(lambda: native.batch_to_space(x.type, y, tile, before=(rows.before, columns.before)), [x], y)


def _positions(size: int, kernel: int, stride: int, dilation: int, pad: Sequence[int]) -> int:
    """Along one axis."""
    return window("Col2Im", (1, size), (1, kernel), stride=stride, dilation=dilation, padding=(0, pad)).output[1]


@define("Col2Im")
def col2im(
    b: Builder,
    x: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Tensor:
    size = sizes(b, "image_shape", image_shape)
    rank = len(size)
    if x.rank != 3 or not 0 < rank <= 32:
        raise ShapeError(f"the input needs 3 axes and the image from 1 to 32, but the shapes are {x.shape} and {size}")
    kernel, padding = sizes(b, "block_shape", block_shape, rank), paddings(pads, rank)
    stride, dilation = per_axis("strides", strides, rank, 1), per_axis("dilations", dilations, rank, 1)
    positions = list(map(_positions, size, kernel, stride, dilation, padding))
    if x.shape[1] % math.prod(kernel) or x.shape[2] != math.prod(positions):
        raise ShapeError(f"shape {x.shape} does not hold blocks of {kernel} at {tuple(positions)} positions")
    columns = converted(b, x, FLOAT32) if x.dtype == FLOAT16 else x
    y = TensorType((x.shape[0], x.shape[1] // math.prod(kernel), *size), columns.dtype)
    before = [first for first, _ in padding]

    def make() -> Operator:
        return native.fold(
            columns.type,
            y,
            kernel,
            positions,
            stride=stride,
            dilation=dilation,
            before=before,
            layout="NCHW",
            taps_first=True,
        )

    return converted(b, b.emit(make, [columns], y), x.dtype)
