"""Dense, depthwise and transposed convolution."""

from __future__ import annotations

from typing import SupportsIndex

from pineon.errors import ShapeError
from pineon.records import NamedTuple
from pineon.shapes.arguments import Images, Pair, PairLike, Shape, ShapeLike, images, integer, layout_of, shape, share
from pineon.shapes.windows import PaddingLike, Window, transposed_window, window


class Filters(NamedTuple):
    """What a weight array's shape says, whatever its layout."""

    inputs: int
    outputs: int
    kernel: Pair
    groups: int


def _weight_sizes(op: str, w: object, layout: str, axes: tuple[str, str]) -> tuple[int, Pair, int]:
    """The first axis, the kernel and the other channel axis. `axes` describes NHWC weights and NCHW ones."""
    sizes = shape(op, "w", w)
    if len(sizes) != 4 or 0 in sizes:
        raise ShapeError(f"{op}: {layout} weights must have 4 non-empty axes {axes[layout == 'NCHW']}, not {sizes}")
    if layout == "NHWC":
        return sizes[0], (sizes[1], sizes[2]), sizes[3]
    return sizes[0], (sizes[2], sizes[3]), sizes[1]


def dense_filters(op: str, w: object, groups: object, layout: str) -> Filters:
    count = integer(op, "groups", groups)
    outputs, kernel, depth = _weight_sizes(op, w, layout, ("(O, kh, kw, C/G)", "(O, C/G, kh, kw)"))
    share(op, "output channels", outputs, count)
    return Filters(depth * count, outputs, kernel, count)


def transposed_filters(op: str, w: object, groups: object, layout: str) -> Filters:
    if layout == "NHWC":
        return dense_filters(op, w, groups, layout)
    count = integer(op, "groups", groups)
    inputs, kernel, depth = _weight_sizes(op, w, layout, ("", "(C, O/G, kh, kw)"))
    share(op, "input channels", inputs, count)
    return Filters(inputs, depth * count, kernel, count)


def depthwise_filters(op: str, w: object, channels: int, layout: str) -> Filters:
    axes = ("(1, kh, kw, C*M)", "(C*M, 1, kh, kw)")
    first, kernel, last = _weight_sizes(op, w, layout, axes)
    one, outputs = (first, last) if layout == "NHWC" else (last, first)
    if one != 1:
        raise ShapeError(f"{op}: {layout} weights must be {axes[layout == 'NCHW']}, not {shape(op, 'w', w)}")
    if outputs % channels:
        raise ShapeError(f"{op}: the {outputs} channels of w are not a multiple of the {channels} channels of x")
    return Filters(channels, outputs, kernel, channels)


def weight_layout_of(op: str, layout: object, weight_layout: object) -> str:
    return layout_of(op, layout) if weight_layout is None else layout_of(op, weight_layout, "weight_layout")


def check_bias(op: str, bias: object, outputs: int) -> None:
    if bias is not None and (sizes := shape(op, "bias", bias)) != (outputs,):
        raise ShapeError(f"{op}: bias must have shape ({outputs},), one value for each output channel, not {sizes}")


def check_channels(op: str, x: Images, filters: Filters) -> None:
    if x.channels != filters.inputs:
        grouped = f" ({filters.inputs // filters.groups} in each of {filters.groups} groups)" * (filters.groups > 1)
        other_axis, other = (x.height, "NCHW") if x.layout == "NHWC" else (x.width, "NHWC")
        hint = f"; if x is {other}, pass layout={other!r}" * (other_axis == filters.inputs)
        raise ShapeError(
            f"{op}: x has {x.channels} channels ({x.layout} shape {x.shape}), "
            f"but w takes {filters.inputs}{grouped}{hint}"
        )


def convolved(op: str, x: Images, filters: Filters, placed: Window, bias: object = None) -> Images:
    """The output, once the channels of `x`, the weights and the bias are seen to agree."""
    check_channels(op, x, filters)
    check_bias(op, bias, filters.outputs)
    return x.resized(placed.output, filters.outputs)


def conv2d(
    x: ShapeLike,
    w: ShapeLike,
    bias: ShapeLike | None = None,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex = 1,
    layout: str = "NHWC",
    weight_layout: str | None = None,
) -> Shape:
    """The shape of `pineon.conv2d`'s result."""
    op = "conv2d"
    source = images(op, x, layout)
    filters = dense_filters(op, w, groups, weight_layout_of(op, layout, weight_layout))
    placed = window(op, source.size, filters.kernel, stride=stride, padding=padding, dilation=dilation)
    return convolved(op, source, filters, placed, bias).shape


def depthwise_conv2d(
    x: ShapeLike,
    w: ShapeLike,
    bias: ShapeLike | None = None,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    dilation: PairLike = 1,
    layout: str = "NHWC",
    weight_layout: str | None = None,
) -> Shape:
    """The shape of `pineon.depthwise_conv2d`'s result."""
    op = "depthwise_conv2d"
    source = images(op, x, layout)
    filters = depthwise_filters(op, w, source.channels, weight_layout_of(op, layout, weight_layout))
    placed = window(op, source.size, filters.kernel, stride=stride, padding=padding, dilation=dilation)
    return convolved(op, source, filters, placed, bias).shape


def conv_transpose2d(
    x: ShapeLike,
    w: ShapeLike,
    bias: ShapeLike | None = None,
    *,
    stride: PairLike = 1,
    padding: PaddingLike = 0,
    output_padding: PairLike = 0,
    dilation: PairLike = 1,
    groups: SupportsIndex = 1,
    output_size: PairLike | None = None,
    layout: str = "NHWC",
    weight_layout: str | None = None,
) -> Shape:
    """The shape of `pineon.conv_transpose2d`'s result."""
    op = "conv_transpose2d"
    source = images(op, x, layout)
    filters = transposed_filters(op, w, groups, weight_layout_of(op, layout, weight_layout))
    placed = transposed_window(
        op,
        source.size,
        filters.kernel,
        stride=stride,
        padding=padding,
        dilation=dilation,
        output_padding=output_padding,
        output_size=output_size,
    )
    return convolved(op, source, filters, placed, bias).shape
