"""Max and average pooling."""

from __future__ import annotations

from pineon.shapes.arguments import Images, PairLike, Shape, ShapeLike, flag, images
from pineon.shapes.windows import PaddingLike, Window, window


def pooling_window(
    op: str, x: Images, kernel: object, stride: object, padding: object, dilation: object, ceil_mode: object
) -> Window:
    """As `window`, where a stride of None means the kernel."""
    stride = kernel if stride is None else stride
    round_up = flag(op, "ceil_mode", ceil_mode)
    return window(op, x.size, kernel, stride=stride, padding=padding, dilation=dilation, ceil_mode=round_up)


def max_pool2d(
    x: ShapeLike,
    kernel: PairLike,
    *,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    ceil_mode: bool = False,
    layout: str = "NHWC",
) -> Shape:
    """The shape of `pineon.max_pool2d`'s result."""
    source = images("max_pool2d", x, layout)
    placed = pooling_window("max_pool2d", source, kernel, stride, padding, dilation, ceil_mode)
    return source.resized(placed.output).shape


def avg_pool2d(
    x: ShapeLike,
    kernel: PairLike,
    *,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    layout: str = "NHWC",
) -> Shape:
    """The shape of `pineon.avg_pool2d`'s result."""
    source = images("avg_pool2d", x, layout)
    return source.resized(pooling_window("avg_pool2d", source, kernel, stride, padding, 1, ceil_mode).output).shape
