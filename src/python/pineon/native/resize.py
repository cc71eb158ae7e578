"""Resizing of NHWC images. It takes any dtype where each axis has one tap, and otherwise floats and bytes."""

from __future__ import annotations

import numpy as np

from pineon.native.base import Array, Operator, TensorType, make
from pineon.native.taps import Taps


def tables(rows: Taps, columns: Taps) -> dict[str, Array]:
    """The attributes that carry taps to an operator."""
    return {
        "rows": np.ascontiguousarray(rows.indices),
        "rows_weights": np.ascontiguousarray(rows.weights),
        "columns": np.ascontiguousarray(columns.indices),
        "columns_weights": np.ascontiguousarray(columns.weights),
    }


def resize(x: TensorType, y: TensorType, *, mode: str, coordinates: str, **options: object) -> Operator:
    """`operators/resize/resize.cpp` has the options, and works the taps out from the sizes."""
    return make("resize", [x], [y], mode=mode, coordinates=coordinates, **options)


def resample(x: TensorType, rows: Taps, columns: Taps) -> Operator:
    y = TensorType((x.shape[0], len(rows.indices), len(columns.indices), x.shape[3]), x.dtype)
    return make("resize", [x], [y], **tables(rows, columns))


def repeat_pixels(x: TensorType, y: TensorType) -> Operator:
    """Enlarges by whole factors."""
    return make("resize_nearest", [x], [y])
