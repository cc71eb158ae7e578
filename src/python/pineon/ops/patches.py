"""Convolution as a matrix product: images to rows of patches, and back."""

from __future__ import annotations

from functools import partial
from typing import Any, SupportsIndex

import numpy as np

from pineon import shapes
from pineon.machine import thread_count
from pineon.native import blocks as native
from pineon.native.base import Operator
from pineon.native.checks import as_array, check_window
from pineon.native.elementwise import cast
from pineon.native.types import FLOAT32, Array, TensorType
from pineon.ops.moving import Move, movable, move
from pineon.ops.recent import recent
from pineon.ops.routine import Routine
from pineon.shapes.arguments import Images, PairLike, images, integer, layout_of
from pineon.shapes.windows import PaddingLike, window

_SUMMABLE = tuple(map(np.dtype, ("f4", "f2", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")))


def _group_count(op: str, groups: object) -> int:
    return 1 if groups is None else integer(op, "groups", groups)


def _native_options(op: str, image: Images, kernel: object, groups: object, **options: Any) -> dict[str, Any]:
    placed = check_window(op, window(op, image.size, kernel, **options))
    return {
        "kernel": placed.kernel,
        "positions": placed.output,
        "stride": placed.stride,
        "dilation": placed.dilation,
        "before": placed.before,
        "groups": _group_count(op, groups),
        "layout": image.layout,
    }


def im2col(
    x: Array,
    kernel: PairLike,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex | None = None,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """One row for each position of the window, ordered `(ky, kx, c)` for NHWC and `(c, ky, kx)` for NCHW."""
    op = "im2col"
    x = movable(op, "x", x)

    def describe() -> Move:
        sliding: dict[str, Any] = {"stride": stride, "padding": padding, "dilation": dilation}
        shape = shapes.im2col(x.shape, kernel, groups=groups, layout=layout, **sliding)
        options = _native_options(op, images(op, x.shape, layout), kernel, groups, **sliding)
        return shape, partial(native.im2col, **options)

    return move(op, x, describe, (kernel, stride, padding, dilation, groups, layout), out, threads)


def col2im(
    cols: Array,
    size: PairLike,
    *,
    groups: SupportsIndex | None = None,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Arranges one row for each position as an image of `size`, keeping all leading axes. It adds nothing up."""
    op = "col2im"
    cols = movable(op, "cols", cols)

    def describe() -> Move:
        shape = shapes.col2im(cols.shape, size, groups=groups, layout=layout)
        make = partial(native.col2im, groups=_group_count(op, groups), layout=layout_of(op, layout))
        return shape, make

    return move(op, cols, describe, (size, groups, layout), out, threads)


def fold(
    cols: Array,
    size: PairLike,
    kernel: PairLike,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex | None = None,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """The adjoint of `im2col`: adds overlapping patches back into images of `size`. Integers wrap."""
    op = "fold"
    cols = as_array(op, "cols", cols, _SUMMABLE)
    count = thread_count(op, threads)

    def plan() -> Routine:
        sliding: dict[str, Any] = {"stride": stride, "padding": padding, "dilation": dilation}
        y = TensorType(shapes.fold(cols.shape, size, kernel, groups=groups, layout=layout, **sliding), cols.dtype)
        options = _native_options(op, images(op, y.shape, layout), kernel, groups, **sliding)

        def build() -> list[Operator]:
            if cols.dtype != np.float16:
                return [native.fold(TensorType.of(cols), y, **options)]
            terms, sums = TensorType(cols.shape, FLOAT32), TensorType(y.shape, FLOAT32)
            return [cast(TensorType.of(cols), terms), native.fold(terms, sums, **options), cast(sums, y)]

        return Routine(op, y, count, build)

    arguments = size, kernel, stride, padding, dilation, groups, layout
    return recent(plan, op, cols.shape, cols.dtype, arguments, count).run((cols,), out)
