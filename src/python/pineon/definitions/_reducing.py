"""Turns a reduction over any axes into steps along one axis each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection

import numpy as np

from pineon.definitions._maths import convert
from pineon.definitions.registry import Builder, Tensor
from pineon.native import reduction as native
from pineon.native.base import TensorType

_WORTH_SHARING = 1 << 16  # elements
_FEWEST_PARTS, _MOST_PARTS, _SHORTEST_PART = 4, 64, 8
_COLUMNS_AT_ONCE = 16  # what the kernels keep in registers

_Step = tuple[tuple[int, ...], int]  # the shape under which a step sees its input, and its axis


def widened(b: Builder, x: Tensor) -> Tensor:
    """`x` in a dtype that the operators along an axis take."""
    return x if x.dtype.kind == "f" else convert(b, x, native.accumulator(x.dtype))


def reduce_axes(b: Builder, function: str, x: Tensor, axes: Collection[int], *, mean: bool = False) -> Tensor:
    """Keeps the axes, and gives the accumulator's dtype. Only floats may ask for the `mean`."""
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    count = math.prod(x.shape[axis] for axis in axes)
    if x.size == 0:
        y = TensorType(shape, native.accumulator(x.dtype))
        b.reserve(y)
        return b.constant(np.full(shape, math.nan if mean else _of_nothing(function, x), y.dtype))

    steps = _steps(x.shape, axes)
    x = widened(b, x)
    for number, (view, axis) in enumerate(steps, 1):
        x = _reduce_axis(b, function, b.reshape(x, view), axis, count if mean and number == len(steps) else 1)
        function = "sum" if function.startswith("sum") else function
    return b.reshape(x, shape)


def _reduce_axis(b: Builder, function: str, x: Tensor, axis: int, divisor: int) -> Tensor:
    y = native.reduced_type(x.type, axis)
    return b.emit(lambda: native.reduce(function, x.type, axis, divisor=divisor), [x], y)


def _of_nothing(function: str, x: Tensor) -> float:
    if function not in ("max", "min"):
        return int(function == "product")
    if x.dtype.kind == "f":
        return -math.inf if function == "max" else math.inf
    if x.dtype.kind == "b":
        return int(function == "min")
    return np.iinfo(x.dtype).min if function == "max" else np.iinfo(x.dtype).max


def _steps(shape: tuple[int, ...], axes: Collection[int]) -> list[_Step]:
    runs = [list(run) for reduced, run in itertools.groupby(range(len(shape)), axes.__contains__) if reduced]
    steps = []
    for run in reversed(runs):
        before, within, after = shape[: run[0]], shape[run[0] : run[-1] + 1], shape[run[-1] + 1 :]
        if math.prod(within) > 1:
            steps += _steps_for_run(before, within, after)
        shape = (*before, *(1 for _ in run), *after)
    return steps or [((1, math.prod(shape)), 0)]


def _steps_for_run(before: tuple[int, ...], within: tuple[int, ...], after: tuple[int, ...]) -> list[_Step]:
    """The order of the sums follows from the shapes alone, so the number of threads cannot change a result."""
    outer, extent, inner = math.prod(before), math.prod(within), math.prod(after)
    large = outer * extent * inner >= _WORTH_SHARING
    together = math.gcd(extent, _COLUMNS_AT_ONCE)
    if large and 1 < inner < _COLUMNS_AT_ONCE and 1 < together <= extent // _SHORTEST_PART:
        # Several pixels side by side fill the vectors that a few channels cannot.
        return [*_steps_for_run((outer,), (extent // together,), (together * inner,)), ((outer, together, inner), 1)]
    if len(within) == 1:
        parts = math.gcd(extent, _MOST_PARTS) if outer < _FEWEST_PARTS else 1
        within = (parts, extent // parts)
    elif inner == 1 and outer >= _FEWEST_PARTS:
        within = (1, extent)
    parts = extent // within[-1]
    if large and parts >= _FEWEST_PARTS and within[-1] >= _SHORTEST_PART:
        # Row by row first: threads share the rows, and an image is read in the bands in which it was written.
        return [((*before, *within, *after), len(before) + len(within) - 1), ((outer, parts, inner), 1)]
    return [((*before, extent, *after), len(before))]
