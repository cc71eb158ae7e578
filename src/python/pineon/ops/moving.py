"""What the operators that only move elements share. They see any dtype as unsigned integers of its size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pineon.errors import ArgumentError, DTypeError
from pineon.machine import thread_count
from pineon.native.base import Array, Operator, TensorType
from pineon.native.checks import as_array, check_out
from pineon.ops.recent import recent
from pineon.ops.routine import Routine
from pineon.shapes.arguments import Shape, shown

_BITS: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def movable(op: str, name: str, value: object) -> Array:
    array = as_array(op, name, value)
    if array.dtype.itemsize not in _BITS or array.dtype.hasobject:
        raise DTypeError(
            f"{op}: {name} must have plain elements of 1, 2, 4 or 8 bytes, not {array.dtype}; "
            f"convert it, as with {name}.astype(numpy.float32)"
        )
    return array


def fill_bits(op: str, value: Any, dtype: np.dtype[Any]) -> Array:
    """`value` as `move` sees it. Floats are rounded, but an integer dtype must hold it exactly."""
    bits = _BITS[dtype.itemsize]
    if type(value) is int and value == 0:
        return np.zeros((), bits)
    try:
        with np.errstate(all="raise", under="ignore"):
            given = np.asarray(value)
            if given.ndim == 0 and np.can_cast(given.dtype, np.float64 if dtype.kind in "biuf" else dtype, "same_kind"):
                element = given.astype(dtype)
                if dtype.kind not in "biu" or element.item() == given.item():
                    return element.view(bits)
    except (TypeError, ValueError, ArithmeticError):
        pass
    raise ArgumentError(f"{op}: value must be one number that {dtype} can hold, not {shown(value)}")


Move = tuple[Shape, Callable[[TensorType, TensorType], Operator]]  # the result's shape, and what makes the operator


def move(op: str, x: Array, describe: Callable[[], Move], options: object, out: Array | None, threads: object) -> Array:
    """`options` must hold all that `describe` reads, besides the type of `x`."""
    count, bits = thread_count(op, threads), _BITS[x.dtype.itemsize]

    def plan() -> Routine:
        shape, make = describe()
        y = TensorType(shape, bits)
        return Routine(op, y, count, lambda: [make(TensorType(x.shape, bits), y)])

    routine = recent(plan, op, x.shape, x.dtype, options, count)
    result = TensorType(routine.result.shape, x.dtype)
    target = np.empty(*result) if out is None else check_out(op, out, result, [x])
    routine.run((x.view(bits),), np.asarray(target).view(bits))
    return target
