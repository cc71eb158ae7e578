"""What models do to their own shapes, worked out on `Dim`s so that the sizes stay free.

A definition names one of the public functions here as its `on_sizes`. That is given the same arguments, when all the
inputs are static and some hold free sizes. It gives None to leave the node to the definition.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pineon.definitions.builder import Builder, Tensor
from pineon.definitions.sizes import MOST_SIZES, all_fit, are_whole, has_reals, objects
from pineon.native.base import Array
from pineon.shapes.dims import maximum, minimum
from pineon.shapes.reals import real, single, square_root

_COMPARISONS = {
    "Equal": operator.eq, "Less": operator.lt, "LessOrEqual": operator.le, "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
}  # fmt: skip
_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Neg": operator.neg, "Abs": abs,
    "Max": lambda *sizes: functools.reduce(maximum, sizes), "Min": lambda *sizes: functools.reduce(minimum, sizes),
    "Relu": lambda size: maximum(size, 0), **dict.fromkeys(("Floor", "Ceil", "Round"), lambda size: size),
}  # fmt: skip
_OF_INTEGERS: dict[str, Callable[..., Any]] = {
    "Div": lambda a, b: a // b if (a < 0) == (b < 0) else -(-a // b),
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
}
_OF_REALS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.truediv, "Neg": operator.neg,
    "Abs": abs, "Max": lambda *numbers: max(numbers), "Min": lambda *numbers: min(numbers), "Sqrt": square_root,
    "Reciprocal": lambda number: 1 / number, "Floor": math.floor, "Ceil": math.ceil, "Round": round,
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[[list[int]], int]] = {
    "ReduceProd": math.prod, "ReduceSum": sum, "ReduceMax": lambda sizes: functools.reduce(maximum, sizes),
    "ReduceMin": lambda sizes: functools.reduce(minimum, sizes),
}  # fmt: skip


def moved(b: Builder, x: Tensor, *others: Tensor | None, **attributes: Any) -> Tensor | None:
    """Moving their positions shows where the sizes go."""
    if x.sizes is None or not all(other.known for other in others if other):
        return None
    places = b.apply(b.op, b.constant(np.arange(x.size).reshape(x.shape)), *others, **attributes)
    if places.size > MOST_SIZES:
        return None
    return b.sizes([x.sizes.flat[n] for n in b.value(places).flat], x.dtype, places.shape)


def chosen(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor | None:
    if condition.dtype.kind != "b" or condition.size > MOST_SIZES:
        return None
    return _arithmetic(b, lambda holds, first, second: first if holds else second, [x, y], x.dtype, b.value(condition))


def cast(b: Builder, x: Tensor, like: Tensor | None = None, **attributes: Any) -> Tensor | None:
    dtype = like.dtype if like else np.dtype(attributes["to"])
    return _mapped(b, lambda size: size, [x.sizes], dtype) if x.sizes is not None and dtype.kind in "iufb" else None


def reduced(
    b: Builder, x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor | None:
    if x.sizes is None or x.rank != 1 or noop_with_empty_axes or not are_whole(x.sizes):
        return None
    if axes and b.ints(axes) not in ([], [0], [-1]):
        return None
    result = objects([_REDUCTIONS[b.op](x.sizes.tolist())], (1,) if keepdims else ())
    return _mapped(b, lambda size: size, [result], x.dtype)


def compared(b: Builder, x: Tensor, y: Tensor) -> Tensor | None:
    return _arithmetic(b, _either(_COMPARISONS[b.op], _COMPARISONS[b.op]), [x, y], np.dtype(bool))


def computed(b: Builder, *inputs: Tensor, **attributes: Any) -> Tensor | None:
    dtype, of_numbers = inputs[0].dtype, _OF_NUMBERS.get(b.op)
    function = _either(of_numbers, _OF_REALS.get(b.op)) if dtype.kind == "f" else of_numbers or _OF_INTEGERS.get(b.op)
    return _arithmetic(b, function, inputs, dtype) if function and not any(attributes.values()) else None


def _rounded(number: Any, dtype: np.dtype[Any]) -> Any:
    """As a cast gives it."""
    if dtype.kind == "b" or are_whole([number]):
        return number
    if dtype.kind != "f":
        return math.trunc(number)
    if not has_reals(dtype):
        raise ValueError("the tape has no float16")
    return single(number) if dtype.itemsize == 4 else number


def _mapped(b: Builder, function: Callable[..., Any], operands: Sequence[Array], dtype: np.dtype[Any]) -> Tensor | None:
    try:
        spread = np.broadcast_arrays(*operands)
        results = [_rounded(function(*each), dtype) for each in zip(*(array.flat for array in spread), strict=True)]
    except (ValueError, ArithmeticError):  # the definition has the words for those
        return None
    if dtype.kind == "b":
        return b.constant(np.array([*map(bool, results)], bool).reshape(spread[0].shape))
    return b.sizes(results, dtype, spread[0].shape) if len(results) <= MOST_SIZES and all_fit(results, dtype) else None


def _either(of_whole: Callable[..., Any] | None, of_reals: Callable[..., Any] | None) -> Callable[..., Any]:
    """Whole numbers stay polynomials for as long as they can."""

    def function(*numbers: Any) -> Any:
        if of_whole and are_whole(numbers):
            return of_whole(*numbers)
        if of_reals is None:
            raise ValueError("the tape cannot work that out")
        return of_reals(*map(real, numbers))

    return function


def _arithmetic(
    b: Builder, function: Callable[..., Any], inputs: Sequence[Tensor], dtype: np.dtype[Any], *leading: Array
) -> Tensor | None:
    operands = [array for x in inputs if x.dtype == inputs[0].dtype and (array := b.elements(x)) is not None]
    return _mapped(b, function, [*leading, *operands], dtype) if len(operands) == len(inputs) else None
