"""Resizing images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from pineon.errors import ArgumentError, ShapeError
from pineon.machine import thread_count
from pineon.native import movement
from pineon.native import resize as native
from pineon.native.base import Operator
from pineon.native.checks import as_array
from pineon.native.types import FLOAT32, Array, TensorType
from pineon.ops.recent import recent
from pineon.ops.routine import Routine
from pineon.shapes import resizing
from pineon.shapes.arguments import PairLike, Shape, pair, shown

_DTYPES = (FLOAT32, np.dtype(np.uint8))
_LONGEST_SIDE = 2**24  # tables are made for each side, and hold 32-bit offsets
_ONNX_MODES = {"bilinear": "linear", "bicubic": "cubic"}
_REACH = {"bilinear": 1, "bicubic": 2}  # how far beyond an edge a tap can fall


def check_sides(op: str, sides: Sequence[int], result: TensorType) -> None:
    """Refuses sizes before any table is built for them."""
    if (longest := max(sides)) > _LONGEST_SIDE:
        raise ShapeError(f"{op}: a side of {shown(longest)} is too long; the limit is {_LONGEST_SIDE}")
    np.empty(*result)  # untouched, so it costs nothing unless it raises MemoryError


def _border_value(value: object, dtype: np.dtype[Any]) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise ArgumentError(f"resize: value must be a number, not {shown(value)}")
    if dtype == np.uint8 and not (0 <= value <= 255 and value == int(value)):
        raise ArgumentError(f"resize: value must be a whole number from 0 to 255 for uint8, not {shown(value)}")
    if float(np.finfo(FLOAT32).max) < abs(number := cast(float, value)) < np.inf:
        raise ArgumentError(f"resize: value {shown(value)} does not fit in float32")
    return float(number)


def _routine(
    shape: Shape,
    dtype: np.dtype[Any],
    wanted: PairLike,
    mode: str,
    coordinates: str,
    border: str,
    value: float,
    layout: str,
    threads: int,
) -> Routine:
    op = "resize"
    size = pair(op, "size", wanted)
    source = resizing.resize_source(op, shape, layout)
    result = TensorType(resizing.resize(shape, size, layout=layout), dtype)
    mode, coordinates, border = resizing.resize_options(op, mode, coordinates, border)
    value = _border_value(value, dtype)
    margin = _REACH.get(mode, 0) if border == "constant" else 0

    def build() -> list[Operator]:
        check_sides(op, (*source.size, *size), result)
        # Planes are images of one channel.
        channels = source.channels if source.layout == "NHWC" else 1
        batch = source.batch * source.channels // channels
        x = TensorType((batch, *source.size, channels), dtype)
        padded = TensorType((batch, source.height + 2 * margin, source.width + 2 * margin, channels), dtype)
        if padded.shape[2] * channels * FLOAT32.itemsize >= 2**31:
            raise ShapeError(f"{op}: a row of {source.width} pixels of {channels} channels is too long")
        padding = [movement.pad(x, padded, (0, margin, margin, 0), value=value)] if margin else []
        y = TensorType((batch, *size, channels), dtype)
        rounding = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
        method = {"mode": _ONNX_MODES.get(mode, mode), "coordinates": coordinates, "rounding": rounding}
        return [*padding, native.resize(padded, y, **method, margin=margin)]

    return Routine(op, result, threads, build)


def resize(
    x: Array,
    size: PairLike,
    *,
    mode: str = "bilinear",
    coordinates: str = "half_pixel",
    border: str = "replicate",
    value: float = 0,
    layout: str = "NHWC",
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Resizes float32 or uint8 images to `size`, which is (height, width). NHWC also takes (H, W) and (H, W, C).

    `mode` is "nearest", "bilinear", "bicubic" or "area"; only the last is antialiased. `coordinates` is "half_pixel",
    "asymmetric" or "align_corners". `border` is "replicate", "undefined", or "constant" for `value`.
    """
    op = "resize"
    x = as_array(op, "x", x, _DTYPES)
    arguments = x.shape, x.dtype, size, mode, coordinates, border, value, layout, thread_count(op, threads)
    return recent(lambda: _routine(*arguments), op, *arguments).run((x,), out)
