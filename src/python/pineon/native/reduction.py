"""Operators that work along one axis, which is never negative here.

They take float16, float32 and float64, and sum float16 in float32. `reduce`, `arg_extreme` and `cumulative` also take
int64 and uint64, and `arg_extreme` int8 and uint8.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.native.base import Operator, make
from pineon.native.types import FLOAT32, INT64, TensorType

LONGEST_NARROW_SEARCH = 1 << 24  # `arg_extreme` counts positions in float32, unless the dtype has 64 bits


def accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype in which `dtype` is summed."""
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize == 2 else dtype
    return dtype if dtype == np.uint64 else INT64


def reduced_type(x: TensorType, axis: int, dtype: np.dtype[Any] | None = None) -> TensorType:
    """`x` with one entry along `axis`, in `dtype` or else in its accumulator."""
    return TensorType((*x.shape[:axis], 1, *x.shape[axis + 1 :]), accumulator(x.dtype) if dtype is None else dtype)


def _along(function: str, inputs: Sequence[TensorType], y: TensorType, axis: int, *parameters: float) -> Operator:
    return make("along_axis", inputs, [y], function=function, axis=axis, parameters=parameters or None)


def reduce(function: str, x: TensorType, axis: int, *, divisor: float = 1.0) -> Operator:
    """The "sum", "sum_abs", "sum_square", "product", "max" or "min", over `divisor`, as a `reduced_type`."""
    return _along(function, [x], reduced_type(x, axis), axis, divisor)


def arg_extreme(x: TensorType, axis: int, *, largest: bool = True, last: bool = False) -> Operator:
    """The int64 position of the extreme, or of a NaN; among equals the first, or the `last`. The axis is kept."""
    return _along("argmax" if largest else "argmin", [x], reduced_type(x, axis, INT64), axis, last)


def softmax(x: TensorType, axis: int, *, log: bool = False) -> Operator:
    return _along("log_softmax" if log else "softmax", [x], x, axis)


def cumulative(function: str, x: TensorType, axis: int, *, reverse: bool = False, exclusive: bool = False) -> Operator:
    """The running "sum", "product" or "log_sum_exp"."""
    return _along(f"cumulative_{function}", [x], x, axis, reverse, exclusive)


def layer_norm(x: TensorType, epsilon: float, *, centre: bool = True) -> Operator:
    """Along the last axis; RMS normalisation unless `centre`. It also reads a scale and a bias, in the accumulator."""
    weights = TensorType(x.shape[-1:], accumulator(x.dtype))
    return _along("layer_norm", [x, weights, weights], x, len(x.shape) - 1, epsilon, centre)


def window_square_sum(x: TensorType, axis: int, before: int, after: int) -> Operator:
    """For each `i`, the sum of the squares from `i - before` to `i + after`, in the accumulator."""
    return _along("window_square_sum", [x], TensorType(x.shape, accumulator(x.dtype)), axis, before, after)
