"""What models do to their own shapes, worked out on `Dim`s so that the sizes stay free.

A float is a `Dim` while it is a whole number that its dtype holds exactly, and otherwise a `Real`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.definitions.tensor import Tensor
from pineon.native.base import Array
from pineon.shapes.dims import maximum, minimum
from pineon.shapes.reals import Real, real, single, square_root

if TYPE_CHECKING:
    from pineon.definitions.builder import Builder

MOST_SIZES = 64
_MOVES = ("Transpose", "Slice", "Gather", "Expand", "Tile")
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


def objects(items: Sequence[Any], shape: Sequence[int] | None = None) -> Array:
    array = np.empty(len(items), object)
    array[:] = items
    return array if shape is None else array.reshape(shape)


def whole_numbers(array: Array) -> Array | None:
    """A small array as int64, if that loses nothing."""
    if array.size > MOST_SIZES or array.dtype.kind not in "iuf":
        return None
    with np.errstate(all="ignore"):
        whole = array.astype(np.int64)
    exact = array.dtype.kind == "i" or (
        whole.astype(array.dtype).tobytes() == array.tobytes() and _fit(whole.ravel().tolist(), array.dtype)
    )
    return whole if exact else None


def elements(b: Builder, x: Tensor) -> Array | None:
    if x.sizes is not None:
        return x.sizes
    if not x.known or x.size > MOST_SIZES:
        return None
    value = b.value(x)
    if (whole := whole_numbers(value)) is not None:
        return whole.astype(object)
    return value.astype(object) if _has_reals(x.dtype) and np.isfinite(value).all() else None


def are_whole(numbers: Iterable[Any]) -> bool:
    return not any(isinstance(number, Real | float) for number in numbers)


def _has_reals(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" and dtype.itemsize >= 4


def _rounded(number: Any, dtype: np.dtype[Any]) -> Any:
    """As a cast gives it."""
    if dtype.kind == "b" or are_whole([number]):
        return number
    if dtype.kind != "f":
        return math.trunc(number)
    if not _has_reals(dtype):
        raise ValueError("the tape has no float16")
    return single(number) if dtype.itemsize == 4 else number


def _fit(numbers: Sequence[int], dtype: np.dtype[Any]) -> bool:
    if dtype.kind == "f":
        high = 2 ** (np.finfo(dtype).nmant + 1)
        return all(-high <= number <= high for number in numbers if are_whole([number]))
    limits = np.iinfo(dtype)
    return all(limits.min <= number <= limits.max for number in numbers)


def _mapped(b: Builder, function: Callable[..., Any], operands: Sequence[Array], dtype: np.dtype[Any]) -> Tensor | None:
    try:
        spread = np.broadcast_arrays(*operands)
        results = [_rounded(function(*each), dtype) for each in zip(*(array.flat for array in spread), strict=True)]
    except (ValueError, ArithmeticError):  # the definition has the words for those
        return None
    if dtype.kind == "b":
        return b.constant(np.array([*map(bool, results)], bool).reshape(spread[0].shape))
    return b.sizes(results, dtype, spread[0].shape) if len(results) <= MOST_SIZES and _fit(results, dtype) else None


def fold(b: Builder, op: str, inputs: Sequence[Tensor | None], attributes: Mapping[str, Any]) -> Tensor | None:
    """The result of a node that has `sizes` among its inputs, or None to leave it to its definition."""
    given = [x for x in inputs if x is not None]
    if not all(x.static for x in given):
        return None
    first = given[0]
    if op in _MOVES:
        if first.sizes is None or not all(x.known for x in given[1:]):
            return None
        # Moving their positions shows where the sizes go.
        places = b.apply(op, b.constant(np.arange(first.size).reshape(first.shape)), *inputs[1:], **attributes)
        moved = [first.sizes.flat[n] for n in b.value(places).flat] if places.size <= MOST_SIZES else None
        return None if moved is None else b.sizes(moved, first.dtype, places.shape)
    if op == "Where" and first.dtype.kind == "b" and first.size <= MOST_SIZES:
        return _arithmetic(b, lambda pick, x, y: x if pick else y, given[1:], given[1].dtype, b.value(first))
    if op in ("Cast", "CastLike") and first.sizes is not None:
        dtype = np.dtype(attributes["to"]) if op == "Cast" else given[1].dtype
        return _mapped(b, lambda size: size, [first.sizes], dtype) if dtype.kind in "iufb" else None
    if op in _REDUCTIONS and first.sizes is not None and first.rank == 1 and not attributes.get("noop_with_empty_axes"):
        if not are_whole(first.sizes) or (len(given) > 1 and b.ints(given[1]) not in ([], [0], [-1])):
            return None
        shape = (1,) * bool(attributes.get("keepdims", 1))
        return _mapped(b, lambda size: size, [objects([_REDUCTIONS[op](first.sizes.tolist())], shape)], first.dtype)
    if any(attributes.values()):
        return None
    if op in _COMPARISONS:
        return _arithmetic(b, _either(_COMPARISONS[op], _COMPARISONS[op]), given, np.dtype(bool))
    if first.dtype.kind == "f":
        function = _either(_OF_NUMBERS.get(op), _OF_REALS.get(op)) if op in _OF_NUMBERS or op in _OF_REALS else None
    else:
        function = _OF_NUMBERS.get(op) or _OF_INTEGERS.get(op)
    return _arithmetic(b, function, given, first.dtype) if function else None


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
    operands = [array for x in inputs if x.dtype == inputs[0].dtype and (array := elements(b, x)) is not None]
    return _mapped(b, function, [*leading, *operands], dtype) if len(operands) == len(inputs) else None
