"""Moves between an image and its blocks or patches. `x` and `y` are both in `layout`, "NHWC" or "NCHW"."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from pineon.native.base import Operator, TensorType, make
from pineon.native.movement import Loop, remap
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair

T = TypeVar("T")


def _in_layout(layout: str, batch: list[T], space: list[T], channels: list[T]) -> list[T]:
    return batch + space + channels if layout == "NHWC" else batch + channels + space


def _axes(layout: str) -> tuple[int, int, int]:
    """The height's, the width's and the channels' axes."""
    return (1, 2, 3) if layout == "NHWC" else (2, 3, 1)


def _depth(mode: str, block: list[T], channel: T) -> list[T]:
    """The factors of the deep tensor's channel axis, outermost first."""
    return [*block, channel] if mode == "DCR" else [channel, *block]


def space_to_batch(
    x: TensorType, y: TensorType, block: Pair, *, before: Pair = (0, 0), value: Any = 0, layout: str = "NHWC"
) -> Operator:
    """`before` is the padding at the top and the left; the rest follows from `y`."""
    h, w, c = _axes(layout)
    batch = [Loop(block[0], h), Loop(block[1], w), Loop(x.shape[0], 0)]
    space = [Loop(y.shape[h], h, block[0]), Loop(y.shape[w], w, block[1])]
    starts = _in_layout(layout, [0], [-before[0], -before[1]], [0])
    loops = _in_layout(layout, batch, space, [Loop(x.shape[c], c)])
    return remap(x, y, x.shape, loops, starts=starts, border="constant", value=value)


def batch_to_space(
    x: TensorType, y: TensorType, block: Pair, *, before: Pair = (0, 0), layout: str = "NHWC"
) -> Operator:
    """`before` is what is cropped from the top and the left; the rest follows from `y`."""
    return make("batch_to_space", [x], [y], block=block, before=before, layout=layout)


def space_to_depth(x: TensorType, y: TensorType, block: Pair, *, mode: str = "DCR", layout: str = "NHWC") -> Operator:
    h, w, c = _axes(layout)
    space = [Loop(y.shape[h], h, block[0]), Loop(y.shape[w], w, block[1])]
    depth = _depth(mode, [Loop(block[0], h), Loop(block[1], w)], Loop(x.shape[c], c))
    return remap(x, y, x.shape, _in_layout(layout, [Loop(x.shape[0], 0)], space, depth))


def depth_to_space(x: TensorType, y: TensorType, block: Pair, *, mode: str = "DCR", layout: str = "NHWC") -> Operator:
    h, w, c = _axes(layout)
    channels = y.shape[c]
    channel_step, block_step = (1, channels) if mode == "DCR" else (block[0] * block[1], 1)
    space = [
        Loop(x.shape[h], h),
        Loop(block[0], c, block[1] * block_step),
        Loop(x.shape[w], w),
        Loop(block[1], c, block_step),
    ]
    return remap(x, y, x.shape, _in_layout(layout, [Loop(x.shape[0], 0)], space, [Loop(channels, c, channel_step)]))


def im2col(
    x: TensorType,
    y: TensorType,
    kernel: Pair,
    positions: Pair,
    *,
    stride: Pair = (1, 1),
    dilation: Pair = (1, 1),
    before: Pair = (0, 0),
    groups: int = 1,
    layout: str = "NHWC",
) -> Operator:
    """`positions` is (mh, mw). `y` holds (N, G, mh*mw, kh*kw*C/G) elements, with or without the group axis."""
    h, w, c = _axes(layout)
    channels = x.shape[c] // groups
    rows = [
        Loop(x.shape[0], 0),
        Loop(groups, c, channels),
        Loop(positions[0], h, stride[0]),
        Loop(positions[1], w, stride[1]),
    ]
    taps = [Loop(kernel[0], h, dilation[0]), Loop(kernel[1], w, dilation[1])]
    starts = _in_layout(layout, [0], [-before[0], -before[1]], [0])
    return remap(x, y, x.shape, _in_layout(layout, rows, taps, [Loop(channels, c)]), starts=starts, border="constant")


def col2im(x: TensorType, y: TensorType, *, groups: int = 1, layout: str = "NHWC") -> Operator:
    """`x` is (..., mh*mw, O) or (..., G, mh*mw, O/G), and `y` is (..., mh, mw, O) or (..., O, mh, mw)."""
    sizes = (math.prod(y.shape[:-3]), groups, *x.shape[-2:])
    images, group, position, channel = (Loop(size, axis) for axis, size in enumerate(sizes))
    return remap(x, y, sizes, _in_layout(layout, [images], [position], [group, channel]))


class FoldAxis(NamedTuple):
    """Tap `t` of position `p` is added at `p * stride + t * dilation - before`. The three pitches count elements."""

    size: int
    image_pitch: int
    positions: int
    position_pitch: int
    taps: int = 1
    tap_pitch: int = 0
    stride: int = 1
    dilation: int = 1
    before: int = 0


def fold(
    x: TensorType,
    y: TensorType,
    kernel: Sequence[int],
    positions: Sequence[int],
    *,
    stride: Sequence[int],
    dilation: Sequence[int],
    before: Sequence[int],
    groups: int = 1,
    layout: str = "NHWC",
    taps_first: bool = False,
) -> Operator:
    """The adjoint of `im2col`, with any number of spatial axes, for any numeric dtype but float16; integers wrap.

    With `taps_first`, which is for NCHW, `x` is (N, C*kh*kw, mh*mw) as in ONNX.
    """
    last = layout == "NHWC"
    size = y.shape[1:-1] if last else y.shape[2:]
    channels = y.shape[-1 if last else 1] // groups
    pixels, taps, places = math.prod(size), math.prod(kernel), math.prod(positions)
    pixel_pitch = channels * groups if last else 1
    if taps_first:
        channel_pitch, tap_pitch, place_pitch = taps * places, places, 1
    else:
        channel_pitch, tap_pitch, place_pitch = (1, channels, taps * channels) if last else (taps, 1, taps * channels)
    group_pitch = channels * taps * places
    axes = [
        FoldAxis(y.shape[0], pixels * channels * groups, y.shape[0], groups * group_pitch),
        FoldAxis(groups, channels if last else channels * pixels, groups, group_pitch),
    ]
    if not last:
        axes.append(FoldAxis(channels, pixels, channels, channel_pitch))
    for n, extent in enumerate(size):
        image = (extent, pixel_pitch * math.prod(size[n + 1 :]))
        place = (positions[n], place_pitch * math.prod(positions[n + 1 :]))
        tap = (kernel[n], tap_pitch * math.prod(kernel[n + 1 :]))
        axes.append(FoldAxis(*image, *place, *tap, stride[n], dilation[n], before[n]))
    return make("fold", [x], [y], axes=[number for axis in axes for number in axis], lanes=channels if last else 1)
