"""Pooling of NHWC images. A window with no real element gives the lowest value for max, and otherwise 0."""

from __future__ import annotations

from pineon.native.base import Operator, TensorType, make
from pineon.shapes.windows import Window


def _pool(function: str, x: TensorType, y: TensorType, window: Window) -> Operator:
    return make("pool", [x], [y], function=function, **window.attributes())


def max_pool(x: TensorType, y: TensorType, window: Window) -> Operator:
    """For float32, float16, int8 and uint8. A NaN in a window gives NaN."""
    return _pool("max", x, y, window)


def average_pool(x: TensorType, y: TensorType, window: Window, *, count_include_pad: bool = False) -> Operator:
    """For float32 and float16, summed in float32. What `ceil_mode` adds beyond the padding is never counted."""
    return _pool("padded_average" if count_include_pad else "average", x, y, window)


def sum_pool(x: TensorType, y: TensorType, window: Window) -> Operator:
    return _pool("sum", x, y, window)
