"""Convolution as a matrix product: images to rows of patches, and back."""

from __future__ import annotations

from typing import SupportsIndex

from pineon.errors import ShapeError
from pineon.shapes.arguments import (
    Images,
    Pair,
    PairLike,
    Shape,
    ShapeLike,
    images,
    integer,
    layout_of,
    pair,
    shape,
    share,
)
from pineon.shapes.windows import PaddingLike, window


def im2col(
    x: ShapeLike,
    kernel: PairLike,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex | None = None,
    layout: str = "NHWC",
) -> Shape:
    """`(N, positions, kh*kw*C)`, or with any number of groups `(N, G, positions, kh*kw*C/G)`."""
    op = "im2col"
    source = images(op, x, layout)
    placed = window(op, source.size, kernel, stride=stride, padding=padding, dilation=dilation)
    positions, taps = placed.output[0] * placed.output[1], placed.kernel[0] * placed.kernel[1]
    if groups is None:
        return source.batch, positions, taps * source.channels
    count = integer(op, "groups", groups)
    return source.batch, count, positions, taps * share(op, "channels", source.channels, count)


def _columns(op: str, cols: object, groups: object, positions: Pair, leading: str) -> tuple[Shape, int, int]:
    """The leading sizes, the number of groups and the length of a row."""
    sizes = shape(op, "cols", cols)
    count = None if groups is None else integer(op, "groups", groups)
    axes = ("positions", "columns") if count is None else ("G", "positions", "columns")
    spare = len(sizes) - len(axes)
    if spare < 0 or (leading == "N" and spare != 1):
        raise ShapeError(f"{op}: with groups={count}, cols must be ({leading}, {', '.join(axes)}), not shape {sizes}")
    if count is not None and sizes[-3] != count:
        raise ShapeError(f"{op}: the group axis of cols {sizes} is {sizes[-3]}, but groups={count}")
    if sizes[-2] != positions[0] * positions[1]:
        raise ShapeError(
            f"{op}: cols {sizes} has {sizes[-2]} rows, but there are {positions[0] * positions[1]} positions "
            f"({positions[0]} x {positions[1]})"
        )
    return sizes[:spare], count or 1, sizes[-1]


def col2im(cols: ShapeLike, size: PairLike, *, groups: SupportsIndex | None = None, layout: str = "NHWC") -> Shape:
    """`(..., [G,] positions, O/G)` becomes `(..., height, width, O)` or `(..., O, height, width)`."""
    op = "col2im"
    order, output = layout_of(op, layout), pair(op, "size", size)
    leading, count, columns = _columns(op, cols, groups, output, "...")
    return (*leading, *output, count * columns) if order == "NHWC" else (*leading, count * columns, *output)


def fold(
    cols: ShapeLike,
    size: PairLike,
    kernel: PairLike,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex | None = None,
    layout: str = "NHWC",
) -> Shape:
    """The shape of the images of `size` whose `im2col` has the shape `cols`."""
    op = "fold"
    order, output = layout_of(op, layout), pair(op, "size", size)
    placed = window(op, output, kernel, stride=stride, padding=padding, dilation=dilation)
    (batch,), count, columns = _columns(op, cols, groups, placed.output, "N")
    taps = placed.kernel[0] * placed.kernel[1]
    if columns % taps or not columns:
        raise ShapeError(f"{op}: the {columns} columns of cols are not a positive multiple of the kernel's {taps} taps")
    return Images(batch, *output, count * columns // taps, order).shape
