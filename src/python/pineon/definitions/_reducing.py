"""Turns a reduction over any axes into steps along one axis each."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection

import numpy as np

from pineon.definitions._maths import convert
from pineon.definitions.builder import Builder, Tensor, TensorType
from pineon.native import reduction as native
from pineon.shapes.dims import any_free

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
        return b.filled(TensorType(shape, native.accumulator(x.dtype)), math.nan if mean else _of_nothing(function, x))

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


def _is_few(count: int) -> bool:
    return not any_free([count]) and count < _FEWEST_PARTS


def _steps_for_run(before: tuple[int, ...], within: tuple[int, ...], after: tuple[int, ...]) -> list[_Step]:
    """The order of the sums follows from the shapes alone, so the number of threads cannot change a result."""
    outer, extent, inner = math.prod(before), math.prod(within), math.prod(after)
    # Free sizes are taken as large and as having no factors, so that one trace serves them all.
    large = any_free((outer, extent, inner)) or outer * extent * inner >= _WORTH_SHARING
    factors = 1 if any_free([extent]) else extent
    together = math.gcd(factors, _COLUMNS_AT_ONCE)
    if (
        large
        and together > 1
        and not any_free([inner])
        and 1 < inner < _COLUMNS_AT_ONCE
        and together <= extent // _SHORTEST_PART
    ):
        # Several pixels side by side fill the vectors that a few channels cannot.
        return [*_steps_for_run((outer,), (extent // together,), (together * inner,)), ((outer, together, inner), 1)]
    if len(within) == 1:
        parts = math.gcd(factors, _MOST_PARTS) if _is_few(outer) else 1
        within = (parts, extent // parts)
    elif inner == 1 and not _is_few(outer):
        within = (1, extent)
    parts = extent // within[-1]
    if large and not _is_few(parts) and (any_free(within[-1:]) or within[-1] >= _SHORTEST_PART):
        # Row by row first: threads share the rows, and an image is read in the bands in which it was written.
        return [((*before, *within, *after), len(before) + len(within) - 1), ((outer, parts, inner), 1)]
    return [((*before, extent, *after), len(before))]
