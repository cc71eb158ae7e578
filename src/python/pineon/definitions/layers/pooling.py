"""Pooling over any number of spatial axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon.definitions._windows import (
    CHOICES,
    PADDING_RULES,
    Ints,
    as_2d,
    channels_last,
    in_layout,
    in_native_floats,
    paddings,
    per_axis,
    spatial_rank,
)
from pineon.definitions.builder import ALL, Builder, Tensor, TensorType, define
from pineon.errors import ArgumentError, DTypeError, UnsupportedError
from pineon.native import pooling as native
from pineon.native.base import Array, Operator
from pineon.native.checks import check_window
from pineon.records import NamedTuple
from pineon.shapes.arguments import LAYOUTS, Shape, images
from pineon.shapes.dims import maximum
from pineon.shapes.windows import Window, dilated, window

Pool = Callable[[TensorType, TensorType, Window], Operator]


class Sliding(NamedTuple):
    """The attributes that every pool has, apart from its kernel."""

    strides: Ints = None
    dilations: Ints = None
    pads: Ints = None
    auto_pad: str = "NOTSET"
    ceil_mode: int = 0
    layout: str = "NCHW"

    def window(self, op: str, size: Shape, kernel: Sequence[int], first: int, stop: int) -> Window:
        """Over one or two of the spatial axes, whose sizes are `size`."""
        rank, axes = len(size), slice(first, stop)
        placed = window(
            op,
            as_2d(size[axes]),
            as_2d(per_axis("kernel_shape", kernel, rank, 0)[axes]),
            stride=as_2d(per_axis("strides", self.strides, rank, 1)[axes]),
            padding=PADDING_RULES[self.auto_pad] or as_2d(paddings(self.pads, rank)[axes], 0),
            dilation=as_2d(per_axis("dilations", self.dilations, rank, 1)[axes]),
            ceil_mode=bool(self.ceil_mode),
            oversized=True,
        )
        return check_window(op, placed)


def pool(b: Builder, make: Pool, x: Tensor, kernel: Sequence[int], sliding: Sliding, count_overhang: int = 0) -> Tensor:
    """Pooling is separable, so each spatial axis before the last two is one more pass.

    With `count_overhang`, what a window has beyond the padding counts as padding too.
    """
    rank, x = spatial_rank(x), channels_last(b, x, sliding.layout)
    for first, stop in [(max(rank - 2, 0), rank), *((axis, axis + 1) for axis in range(rank - 2))]:
        outer, size, inner = x.shape[: 1 + first], x.shape[1 + first : 1 + stop], x.shape[1 + stop :]
        placed = sliding.window(b.op, x.shape[1:-1], kernel, first, stop)
        if count_overhang:
            placed = check_window(b.op, placed._replace(after=as_2d([*map(maximum, placed.after, placed.spans())])))
        if 0 in placed.output:
            x = b.constant(np.empty((*outer, *placed.output[-len(size) :], *inner), x.dtype))
            continue
        source = images(b.op, (math.prod(outer), *as_2d(size), math.prod(inner)), "NHWC")
        image, y = b.reshape(x, source.shape), TensorType(source.resized(placed.output).shape, x.dtype)
        pooled = b.emit(functools.partial(make, image.type, y, placed), [image], y)
        x = b.reshape(pooled, (*outer, *placed.output[-len(size) :], *inner))
    return in_layout(b, x, sliding.layout)


def _tap_positions(b: Builder, size: Shape, kernel_shape: Sequence[int], sliding: Sliding) -> Array:
    """(windows, taps): where each tap lies in a plane. A tap in the padding repeats the window's first real one."""
    table = np.zeros((1, 1), np.int64)
    for axis, extent in enumerate(size):
        placed = sliding.window(b.op, size, kernel_shape, axis, axis + 1)
        kernel, stride, dilation, before, _, outputs = (pair[1] for pair in placed)
        shape = len(table) * outputs, table.shape[1] * kernel
        b.reserve(TensorType(shape, table.dtype))
        taps = np.add.outer(np.arange(outputs, dtype=np.int64) * stride - before, np.arange(kernel) * dilation)
        real = (taps >= 0) & (taps < extent)
        taps = np.where(real, taps, np.take_along_axis(taps, real.argmax(axis=1)[:, None], 1).clip(0, extent - 1))
        table = (table[:, None, :, None] * extent + taps[:, None]).reshape(shape)
    return table


def _indices(b: Builder, x: Tensor, kernel: Sequence[int], sliding: Sliding, column_major: bool) -> Tensor:
    """(N*C, windows): the position of each window's first maximum in the flattened NCHW input."""
    size, planes = x.shape[2:], x.shape[0] * x.shape[1]
    table, area = _tap_positions(b, size, kernel, sliding), math.prod(size)
    taps = b.apply("Gather", b.reshape(x, (planes, area)), b.constant(table), axis=1)
    first_taps = np.arange(0, table.size, table.shape[1], dtype=np.int64)
    winners = b.apply("Add", b.apply("ArgMax", taps, axis=2, keepdims=0), b.constant(first_taps))
    if column_major:
        table = np.ravel_multi_index(np.unravel_index(table, size), size, order="F").astype(np.int64)
    positions = b.apply("Gather", b.constant(table.ravel()), winners)
    return b.apply("Add", positions, b.constant(np.arange(planes, dtype=np.int64)[:, None] * area))


_POOL: dict[str, Any] = {"further": Sliding, "reads": "window", "takes_doubles": False}


@define("MaxPool", choices={**CHOICES, "storage_order": (0, 1)}, keeps="extremes", half=ALL, **_POOL)
def max_pool(
    b: Builder, x: Tensor, *, kernel_shape: Sequence[int], storage_order: int = 0, **attributes: Any
) -> Tensor | tuple[Tensor, Tensor]:
    sliding = Sliding(**attributes)

    def lower(x: Tensor) -> Tensor:
        return pool(b, native.max_pool, x, kernel_shape, sliding)

    y = lower(x) if x.dtype in (np.int8, np.uint8) else in_native_floats(b, x, lower)
    if not any(b.outputs[1:]):
        return y
    if sliding.layout != "NCHW":
        raise UnsupportedError("the Indices output is supported only for NCHW")
    return y, b.reshape(_indices(b, x, kernel_shape, sliding, bool(storage_order)), y.shape)


@define("AveragePool", choices=CHOICES, keeps="range", half=ALL, pads_with=lambda _: 0, **_POOL)
def average_pool(
    b: Builder,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    count_include_pad: int = 0,
    count_overhang: int = 0,
    **attributes: Any,
) -> Tensor:
    sliding = Sliding(**attributes)
    if x.rank > 4 and count_include_pad and sliding.ceil_mode:
        size = x.shape[1:-1] if sliding.layout == "NHWC" else x.shape[2:]
        if any(_overhangs(sliding.window(b.op, size, kernel_shape, axis, axis + 1), n) for axis, n in enumerate(size)):
            # ONNX's own 3-D test divides such a window by the whole kernel, and ONNX Runtime by what is inside.
            raise UnsupportedError(
                f"rank {x.rank} with both count_include_pad and a window that ceil_mode lets overhang is not supported"
            )
    make = functools.partial(native.average_pool, count_include_pad=bool(count_include_pad))
    return in_native_floats(b, x, lambda x: pool(b, make, x, kernel_shape, sliding, count_overhang))


def _overhangs(placed: Window, width: int) -> bool:
    kernel, stride, dilation, before, after, outputs = (pair[1] for pair in placed)
    return (outputs - 1) * stride + dilated(kernel, dilation) > before + width + after


def _norm(b: Builder, x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    if not p > 0:
        raise ArgumentError(f"p must be positive, not {p}")

    def lower(x: Tensor) -> Tensor:
        powers = b.apply("Pow", b.apply("Abs", x), b.constant(np.array(p, x.dtype)))
        return b.apply("Pow", add_up(powers), b.constant(np.array(1 / p, x.dtype)))

    return in_native_floats(b, x, lower)


@define("LpPool", choices=CHOICES, growth="sum", **_POOL)
def lp_pool(b: Builder, x: Tensor, *, kernel_shape: Sequence[int], p: float = 2, **attributes: Any) -> Tensor:
    return _norm(b, x, p, lambda x: pool(b, native.sum_pool, x, kernel_shape, Sliding(**attributes)))


def _over_space(b: Builder, reduction: str, x: Tensor, layout: str) -> Tensor:
    axes = np.arange(spatial_rank(x), dtype=np.int64) + (1 if layout == "NHWC" else 2)
    return b.apply(reduction, x, b.constant(axes), keepdims=1)


@define("GlobalAveragePool", choices={"layout": LAYOUTS}, either_layout=True, keeps="range", half=ALL)
@define("GlobalMaxPool", choices={"layout": LAYOUTS}, either_layout=True, keeps="extremes", half=ALL)
def global_pool(b: Builder, x: Tensor, *, layout: str = "NCHW") -> Tensor:
    if b.op == "GlobalAveragePool" and x.dtype.kind != "f":
        raise DTypeError(f"the input must be floating-point, not {x.dtype}")
    return _over_space(b, "ReduceMax" if b.op == "GlobalMaxPool" else "ReduceMean", x, layout)


@define("GlobalLpPool", choices={"layout": LAYOUTS}, either_layout=True, growth="sum")
def global_lp_pool(b: Builder, x: Tensor, *, p: float = 2, layout: str = "NCHW") -> Tensor:
    return _norm(b, x, p, lambda x: _over_space(b, "ReduceSum", x, layout))
