"""Max and average pooling."""

from __future__ import annotations

from functools import partial

from pineon.machine import thread_count
from pineon.native import pooling as native
from pineon.native.checks import as_array, check_window
from pineon.native.types import EIGHT_BIT, FLOAT32, Array
from pineon.ops.recent import recent
from pineon.ops.routine import Routine, image_routine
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
    count = thread_count(op, threads)

    def plan() -> Routine:
        source = images(op, x.shape, layout)
        placed = check_window(op, pooling_window(op, source, kernel, stride, padding, dilation, ceil_mode))
        result = source.resized(placed.output)
        return image_routine(op, source, result, x.dtype, count, lambda x, y: [native.max_pool(x, y, placed)])

    options = kernel, stride, padding, dilation, ceil_mode, layout
    return recent(plan, op, x.shape, x.dtype, options, count).run((x,), out)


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
    count = thread_count(op, threads)

    def plan() -> Routine:
        source, padded = images(op, x.shape, layout), flag(op, "count_include_pad", count_include_pad)
        placed = check_window(op, pooling_window(op, source, kernel, stride, padding, 1, ceil_mode))
        pool = partial(native.average_pool, window=placed, count_include_pad=padded)
        return image_routine(op, source, source.resized(placed.output), x.dtype, count, lambda x, y: [pool(x, y)])

    options = kernel, stride, padding, ceil_mode, count_include_pad, layout
    return recent(plan, op, x.shape, options, count).run((x,), out)
