"""Pooling over any number of spatial axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from pineon.errors import ArgumentError, DTypeError, UnsupportedError
from pineon.graph.definition import ALL, Builder, Tensor, define
from pineon.graph.operators._windows import (
    CHOICES,
    PADDING_RULES,
    Ints,
    as_2d,
    channels_last,
    in_layout,
    in_native_floats,
    paddings,
    per_axis,
    reshaped,
    spatial_rank,
)
from pineon.native import pooling as native
from pineon.native.base import Operator, TensorType
from pineon.ops.checks import check_window
from pineon.shapes.arguments import LAYOUTS, images
from pineon.shapes.windows import Window, window

Pool = Callable[[TensorType, TensorType, Window], Operator]


def pool(
    b: Builder,
    make: Pool,
    x: Tensor,
    layout: str,
    kernel_shape: Sequence[int],
    strides: Ints = None,
    dilations: Ints = None,
    pads: Ints = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Tensor:
    """Pooling is separable, so beyond the last two spatial axes each further one is another pass."""
    rank = spatial_rank(x)
    kernel = per_axis("kernel_shape", kernel_shape, rank, 0)
    steps, gaps = per_axis("strides", strides, rank, 1), per_axis("dilations", dilations, rank, 1)
    borders = paddings(pads, rank)
    x = channels_last(b, x, layout)
    for first, stop in [(max(rank - 2, 0), rank), *((axis, axis + 1) for axis in range(rank - 2))]:
        outer, size, inner = x.shape[: 1 + first], x.shape[1 + first : 1 + stop], x.shape[1 + stop :]
        source = images(b.op, (math.prod(outer), *as_2d(size), math.prod(inner)), "NHWC")
        placed = window(
            b.op,
            source.size,
            as_2d(kernel[first:stop]),
            stride=as_2d(steps[first:stop]),
            padding=PADDING_RULES[auto_pad] or as_2d(borders[first:stop], 0),
            dilation=as_2d(gaps[first:stop]),
            ceil_mode=bool(ceil_mode),
        )
        image, y = reshaped(b, x, source.shape), TensorType(source.resized(placed.output).shape, x.dtype)
        pooled = b.emit(functools.partial(make, image.type, y, check_window(b.op, placed)), [image], y)
        x = reshaped(b, pooled, (*outer, *placed.output[-len(size) :], *inner))
    return in_layout(b, x, layout)


@define("MaxPool", choices={**CHOICES, "storage_order": (0, 1)}, half=ALL)
def max_pool(
    b: Builder,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    storage_order: int = 0,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
    layout: str = "NCHW",
) -> Tensor:
    if any(b.outputs[1:]):
        raise UnsupportedError("the Indices output is not supported")

    def lower(x: Tensor) -> Tensor:
        return pool(b, native.max_pool, x, layout, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)

    return lower(x) if x.dtype in (np.int8, np.uint8) else in_native_floats(b, x, lower)


@define("AveragePool", choices=CHOICES, half=ALL)
def average_pool(
    b: Builder,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    count_include_pad: int = 0,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
    layout: str = "NCHW",
) -> Tensor:
    make = functools.partial(native.average_pool, count_include_pad=bool(count_include_pad))
    return in_native_floats(
        b, x, lambda x: pool(b, make, x, layout, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    )


def _norm(b: Builder, x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    if not p > 0:
        raise ArgumentError(f"p must be positive, not {p}")

    def lower(x: Tensor) -> Tensor:
        powers = b.apply("Pow", b.apply("Abs", x), b.constant(np.array(p, x.dtype)))
        return b.apply("Pow", add_up(powers), b.constant(np.array(1 / p, x.dtype)))

    return in_native_floats(b, x, lower)


@define("LpPool", choices=CHOICES)
def lp_pool(
    b: Builder,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    p: float = 2,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
    layout: str = "NCHW",
) -> Tensor:
    return _norm(
        b,
        x,
        p,
        lambda x: pool(b, native.sum_pool, x, layout, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode),
    )


def _over_space(b: Builder, reduction: str, x: Tensor, layout: str) -> Tensor:
    axes = np.arange(spatial_rank(x), dtype=np.int64) + (1 if layout == "NHWC" else 2)
    return b.apply(reduction, x, b.constant(axes), keepdims=1)


@define("GlobalAveragePool", "GlobalMaxPool", choices={"layout": LAYOUTS}, half=ALL)
def global_pool(b: Builder, x: Tensor, *, layout: str = "NCHW") -> Tensor:
    if b.op == "GlobalAveragePool" and x.dtype.kind != "f":
        raise DTypeError(f"the input must be floating-point, not {x.dtype}")
    return _over_space(b, "ReduceMax" if b.op == "GlobalMaxPool" else "ReduceMean", x, layout)


@define("GlobalLpPool", choices={"layout": LAYOUTS})
def global_lp_pool(b: Builder, x: Tensor, *, p: float = 2, layout: str = "NCHW") -> Tensor:
    return _norm(b, x, p, lambda x: _over_space(b, "ReduceSum", x, layout))
