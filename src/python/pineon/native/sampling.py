"""Operators that interpolate channels-last float32 images at positions known only at run time."""

from __future__ import annotations

from pineon.native.base import Operator, TensorType, make

LONGEST_GRID_AXIS = 1 << 21


def grid_sample(
    x: TensorType, grid: TensorType, y: TensorType, *, mode: str, border: str, align_corners: bool
) -> Operator:
    """One to three spatial axes. `mode` is "nearest", "linear" or "cubic"; `border` is as in `movement.remap`."""
    return make("grid_sample", [x, grid], [y], mode=mode, border=border, align_corners=int(align_corners))


def roi_align(
    inputs: list[TensorType], y: TensorType, *, mode: str, scale: float, sampling_ratio: int, half_pixel: bool
) -> Operator:
    """Takes images, regions (x0, y0, x1, y1) and each region's image. `mode` is "avg" or "max"."""
    return make(
        "roi_align", inputs, [y], mode=mode, scale=float(scale), sampling_ratio=sampling_ratio, half_pixel=half_pixel
    )
