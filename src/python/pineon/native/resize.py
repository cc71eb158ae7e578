"""Resizing of NHWC images by tables of taps."""

from __future__ import annotations

import numpy as np

from pineon.native.base import Array, Operator, TensorType, make
from pineon.native.taps import Taps

# From here on a pixel fills a vector of bytes by itself.
_MANY_CHANNELS = 8


def resized_type(x: TensorType, rows: Taps, columns: Taps) -> TensorType:
    return TensorType((x.shape[0], len(rows.indices), len(columns.indices), x.shape[3]), x.dtype)


def tables(rows: Taps, columns: Taps) -> dict[str, Array]:
    """The attributes that carry taps to an operator."""
    return {
        "rows": np.ascontiguousarray(rows.indices),
        "rows_weights": np.ascontiguousarray(rows.weights),
        "columns": np.ascontiguousarray(columns.indices),
        "columns_weights": np.ascontiguousarray(columns.weights),
    }


def resize(x: TensorType, rows: Taps, columns: Taps) -> Operator:
    """Any dtype where both axes have one tap, and otherwise float32, float16, uint8 or int8. It is banded."""
    name = "resize_filter"
    if rows.indices.shape[1] == columns.indices.shape[1] == 1:
        name = "resize_nearest"
    elif x.dtype.itemsize == 1 and rows.is_bilinear() and columns.is_bilinear():
        direct = x.dtype == np.uint8 and x.shape[3] < _MANY_CHANNELS and len(rows.indices) < x.shape[1]
        name = "resize_bytes_direct" if direct else "resize_bytes_in_passes"
        rows, columns = rows.paired(), columns.paired()
    return make(name, [x], [resized_type(x, rows, columns)], **tables(rows, columns))


def repeat_pixels(x: TensorType, y: TensorType) -> Operator:
    """Enlarges by whole factors, and so needs no tables."""
    return make("resize_nearest", [x], [y])
