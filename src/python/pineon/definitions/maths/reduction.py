"""Reductions, running sums and the softmax family."""

from __future__ import annotations

import math

import numpy as np

from pineon.definitions import size_arithmetic
from pineon.definitions._arguments import numbers, positions
from pineon.definitions._maths import axes_of, check_dtypes, compute, convert
from pineon.definitions._reducing import reduce_axes, widened
from pineon.definitions.builder import ALL, Builder, Tensor, define
from pineon.errors import ShapeError
from pineon.native import reduction as native
from pineon.native.types import FLOAT64, INT64

# The kernel, and the function to take of its result.
_REDUCTIONS = {
    "ReduceSum": ("sum", None),
    "ReduceProd": ("product", None),
    "ReduceMax": ("max", None),
    "ReduceMin": ("min", None),
    "ReduceL1": ("sum_abs", None),
    "ReduceSumSquare": ("sum_square", None),
    "ReduceL2": ("sum_square", "sqrt"),
    "ReduceLogSum": ("sum", "log"),
}


def _mean(b: Builder, x: Tensor, axes: list[int]) -> Tensor:
    if x.dtype.kind == "f":
        return reduce_axes(b, "sum", x, axes, mean=True)
    total = reduce_axes(b, "sum", x, axes)
    return compute(b, "divide", total, b.sizes([math.prod(x.shape[axis] for axis in axes)], total.dtype, ()))


def _log_sum_exp(b: Builder, x: Tensor, axes: list[int]) -> Tensor:
    if x.dtype.kind != "f":
        x = convert(b, x, FLOAT64)
    top = reduce_axes(b, "max", x, axes)
    limit = float(np.finfo(top.dtype).max)
    top = compute(b, "clip", top, parameters=(-limit, limit))  # an infinity less itself would be NaN
    total = reduce_axes(b, "sum", compute(b, "exp", compute(b, "subtract", x, top, dtype=top.dtype)), axes)
    return compute(b, "add", compute(b, "log", total), top)


@define("ReduceMean", reads="listed axes", keeps="range", half=(0,))
@define("ReduceMax", "ReduceMin", reads="listed axes", keeps="extremes", half=(0,), on_sizes=size_arithmetic.reduced)
@define("ReduceSum", reads="listed axes", growth="sum", on_sizes=size_arithmetic.reduced)
@define("ReduceProd", reads="listed axes", growth="exponential", on_sizes=size_arithmetic.reduced)
@define("ReduceL1", "ReduceL2", reads="listed axes", growth="sum")
@define("ReduceSumSquare", reads="listed axes", growth=2.0)
@define("ReduceLogSum", reads="listed axes", growth="reset")
@define("ReduceLogSumExp", reads="listed axes")
def reduce(
    b: Builder, x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    check_dtypes(b, "numbers or booleans" if b.op in ("ReduceMax", "ReduceMin") else "numbers", x)
    chosen = [] if axes is None else axes_of(x, numbers(b, "axes", axes))
    if not chosen and not noop_with_empty_axes:
        chosen = list(range(x.rank))
    if b.op == "ReduceMean":
        y = _mean(b, x, chosen)
    elif b.op == "ReduceLogSumExp":
        y = _log_sum_exp(b, x, chosen)
    else:
        function, then = _REDUCTIONS[b.op]
        y = reduce_axes(b, function, x, chosen)
        y = compute(b, then, y) if then else y
    y = convert(b, y, x.dtype)
    return y if keepdims else b.reshape(y, [size for axis, size in enumerate(x.shape) if axis not in chosen])


def _position(b: Builder, x: Tensor, axis: int, *, largest: bool = True, last: bool = False) -> Tensor:
    y = native.reduced_type(x.type, axis, INT64)
    if x.shape[axis] == 0 and y.size:
        raise ShapeError(f"{b.op}: axis {axis} of shape {x.shape} has no elements to choose from")
    if x.shape[axis] > native.LONGEST_NARROW_SEARCH and x.dtype.itemsize < 8:
        x = convert(b, x, FLOAT64)
    elif x.dtype not in (np.int8, np.uint8):
        x = widened(b, x)
    return b.emit(lambda: native.arg_extreme(x.type, axis, largest=largest, last=last), [x], y)


@define("ArgMax", "ArgMin", half=ALL, reads="axis", changes_dtype=True)
def arg_extreme(b: Builder, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    check_dtypes(b, "numbers or booleans", x)
    axis = x.axis(axis)
    y = _position(b, x, axis, largest=b.op == "ArgMax", last=bool(select_last_index))
    return y if keepdims else b.reshape(y, x.shape[:axis] + x.shape[axis + 1 :])


@define("Softmax", reads="axis", bounds=(0.0, 1.0), half=ALL)
@define("LogSoftmax", reads="axis", growth="reset", half=ALL)
def softmax(b: Builder, x: Tensor, *, axis: int = -1) -> Tensor:
    check_dtypes(b, "floats", x)
    axis, log = x.axis(axis), b.op == "LogSoftmax"
    return b.emit(lambda: native.softmax(x.type, axis, log=log), [x], x.type)


@define("Hardmax", half=ALL, reads="axis", bounds=(0.0, 1.0))
def hardmax(b: Builder, x: Tensor, *, axis: int = -1) -> Tensor:
    check_dtypes(b, "floats", x)
    axis = x.axis(axis)
    if x.size == 0:
        return x
    every = b.reshape(positions(b, x.shape[axis]), (x.shape[axis], *(1 for _ in x.shape[axis + 1 :])))
    return convert(b, compute(b, "equal", _position(b, x, axis), every, dtype=np.dtype(bool)), x.dtype)


def _running(b: Builder, function: str, x: Tensor, axis: int, *, reverse: int = 0, exclusive: int = 0) -> Tensor:
    axis, wide = x.axis(axis), widened(b, x)
    y = b.emit(
        lambda: native.cumulative(function, wide.type, axis, reverse=bool(reverse), exclusive=bool(exclusive)),
        [wide],
        wide.type,
    )
    return convert(b, y, x.dtype)


@define("CumSum", growth="sum")
@define("CumProd")
def cumulative(b: Builder, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    check_dtypes(b, "numbers", x)
    function = "sum" if b.op == "CumSum" else "product"
    return _running(b, function, x, numbers(b, "axis", axis, 1)[0], reverse=reverse, exclusive=exclusive)


@define("LogCumSumExp")
def log_cumulative_sum_exp(b: Builder, x: Tensor, *, axis: int = 0) -> Tensor:
    check_dtypes(b, "floats", x)
    return _running(b, "log_sum_exp", x, axis)
