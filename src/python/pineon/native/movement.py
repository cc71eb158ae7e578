"""Operators that move elements of any 1-, 2-, 4- or 8-byte dtype without looking at them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.native.base import Array, Operator, TensorType, make
from pineon.records import NamedTuple

FILL = -1  # in `gather_channels`, a channel that holds the fill value


class Loop(NamedTuple):
    """One axis of a `remap`'s output: each of its `count` turns goes `step` further along the source's `axis`."""

    count: int  # type: ignore[assignment]
    axis: int
    step: int = 1


def remap(
    x: TensorType,
    y: TensorType,
    sizes: Sequence[int],
    loops: Sequence[Loop],
    *,
    starts: Sequence[int] | None = None,
    border: str = "none",
    value: Any = 0,
) -> Operator:
    """Fills `y` in order by nested `loops`, outermost first, over `x` seen as an array of shape `sizes`.

    Several loops may walk one axis. A position outside `x` is read by `border`: "constant" (`value`), "edge",
    "reflect", "symmetric" or "wrap"; "none" promises that there is no such position.
    """
    return make(
        "remap",
        [x],
        [y],
        sizes=list(sizes),
        starts=[0] * len(sizes) if starts is None else list(starts),
        counts=[loop.count for loop in loops],
        axes=[loop.axis for loop in loops],
        steps=[loop.step if loop.count > 1 else 0 for loop in loops],
        border=border,
        value=element_bits(value, x.dtype),
    )


def transpose(x: TensorType, permutation: Sequence[int]) -> Operator:
    """`numpy.transpose`. Between NCHW and NHWC, the NHWC side is banded and strided."""
    order = tuple(permutation)
    y = TensorType(tuple(x.shape[axis] for axis in order), x.dtype)
    if order == (0, 2, 3, 1):
        return make("planes_to_pixels", [x], [y])
    if order == (0, 3, 1, 2):
        return make("pixels_to_planes", [x], [y])
    return remap(x, y, x.shape, [Loop(x.shape[axis], axis) for axis in order])


def strided_slice(x: TensorType, y: TensorType, starts: Sequence[int], steps: Sequence[int]) -> Operator:
    """Along each axis, `y[i] = x[start + i * step]`."""
    loops = [Loop(count, axis, step) for axis, (count, step) in enumerate(zip(y.shape, steps, strict=True))]
    return remap(x, y, x.shape, loops, starts=starts)


def broadcast(x: TensorType, y: TensorType) -> Operator:
    """`numpy.broadcast_to`."""
    sizes = (1,) * (len(y.shape) - len(x.shape)) + x.shape
    return remap(x, y, sizes, [Loop(count, axis, int(sizes[axis] > 1)) for axis, count in enumerate(y.shape)])


def tile(x: TensorType, y: TensorType, repeats: Sequence[int]) -> Operator:
    """`numpy.tile`, with one count for each axis."""
    pairs = enumerate(zip(repeats, x.shape, strict=True))
    return remap(x, y, x.shape, [loop for axis, (r, n) in pairs for loop in (Loop(r, axis, 0), Loop(n, axis))])


def pad(x: TensorType, y: TensorType, before: Sequence[int], *, mode: str = "constant", value: Any = 0) -> Operator:
    """Puts `before[axis]` elements ahead of `x`, or crops if that is negative; the rest follows from `y`.

    `mode` is one of `remap`'s borders.
    """
    loops = [Loop(count, axis) for axis, count in enumerate(y.shape)]
    return remap(x, y, x.shape, loops, starts=[-n for n in before], border=mode, value=value)


def slice_channels(x: TensorType, y: TensorType, start: int = 0, step: int = 1) -> Operator:
    """`y[..., c] = x[..., start + c * step]`, banded and strided."""
    return _channels([x], y, [(0, start, step if y.shape[-1] > 1 else 1, y.shape[-1])])


def pad_channels(x: TensorType, y: TensorType, before: int, *, value: Any = 0) -> Operator:
    """Surrounds the channels with `value`; banded and strided."""
    after = y.shape[-1] - x.shape[-1] - before
    return _channels([x], y, [(FILL, 0, 0, before), (0, 0, 1, x.shape[-1]), (FILL, 0, 0, after)], value)


def gather_channels(inputs: Sequence[TensorType], sources: Sequence[int] | Array, *, value: Any = 0) -> Operator:
    """`numpy.concatenate(inputs, -1)[..., sources]`, with `value` where a source is `FILL`; banded and strided.

    Runs of neighbours, every second channel, two runs interleaved and shuffles of groups each have a kernel.
    """
    y = TensorType((*inputs[0].shape[:-1], len(sources)), inputs[0].dtype)
    picks = np.ascontiguousarray(sources, np.int64)
    return make("gather_channels", inputs, [y], sources=picks, value=element_bits(value, y.dtype))


def _channels(
    inputs: Sequence[TensorType], y: TensorType, runs: Sequence[tuple[int, int, int, int]], value: Any = 0
) -> Operator:
    """Each run is (input, first channel, step, count)."""
    flat = [number for run in runs for number in run]
    return make("gather_channels", inputs, [y], runs=flat, value=element_bits(value, y.dtype))


def element_bits(value: Any, dtype: np.dtype[Any]) -> int:
    """One element's bytes as a little-endian signed 64-bit number, which is how operators take a fill value."""
    if type(value) is int and value == 0:
        return 0
    with np.errstate(over="ignore"):
        element = np.asarray(value).astype(dtype)
    return int.from_bytes(element.tobytes().ljust(8, b"\0"), "little", signed=True)


def flat_planes(x: TensorType, y: TensorType) -> Operator:
    """(N, H, W, C) to (N, C, H * W)."""
    return make("pixels_to_planes", [x], [y])
