"""Max and average pooling."""

from __future__ import annotations

from pineon.native import pooling as native
from pineon.native.base import Array
from pineon.native.checks import EIGHT_BIT, FLOAT32, as_array, check_window, thread_count
from pineon.ops.routine import image_routine
from pineon.shapes.arguments import PairLike, flag, images
from pineon.shapes.pooling import pooling_window
from pineon.shapes.windows import PaddingLike


def max_pool2d(
    x: Array,
    kernel: PairLike,
    *,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    ceil_mode: bool = False,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """The largest value in each window of float32, int8 or uint8 images. Padding never wins; a NaN always does."""
    op = "max_pool2d"
    x = as_array(op, "x", x, (FLOAT32, *EIGHT_BIT))
    source = images(op, x.shape, layout)
    placed = check_window(op, pooling_window(op, source, kernel, stride, padding, dilation, ceil_mode))
    result, count = source.resized(placed.output), thread_count(op, threads)
    return image_routine(op, source, result, x.dtype, count, lambda x, y: [native.max_pool(x, y, placed)])(x, out=out)


def avg_pool2d(
    x: Array,
    kernel: PairLike,
    *,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """The mean of each window of float32 images. Unlike PyTorch, it leaves the padding out by default."""
    op = "avg_pool2d"
    x = as_array(op, "x", x, (FLOAT32,))
    source, padded = images(op, x.shape, layout), flag(op, "count_include_pad", count_include_pad)
    placed = check_window(op, pooling_window(op, source, kernel, stride, padding, 1, ceil_mode))
    result, count = source.resized(placed.output), thread_count(op, threads)
    routine = image_routine(
        op, source, result, x.dtype, count, lambda x, y: [native.average_pool(x, y, placed, count_include_pad=padded)]
    )
    return routine(x, out=out)
