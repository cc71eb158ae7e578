"""Small tensors whose elements are sizes, and so may be free.

A float is a `Dim` while it is a whole number that its dtype holds exactly, and otherwise a `Real`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pineon.native.base import Array
from pineon.shapes.reals import Real

MOST_SIZES = 64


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
        whole.astype(array.dtype).tobytes() == array.tobytes() and all_fit(whole.ravel().tolist(), array.dtype)
    )
    return whole if exact else None


def are_whole(numbers: Iterable[Any]) -> bool:
    return not any(isinstance(number, Real | float) for number in numbers)


def has_reals(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" and dtype.itemsize >= 4


def all_fit(numbers: Sequence[int], dtype: np.dtype[Any]) -> bool:
    if dtype.kind == "f":
        high = 2 ** (np.finfo(dtype).nmant + 1)
        return all(-high <= number <= high for number in numbers if are_whole([number]))
    limits = np.iinfo(dtype)
    return all(limits.min <= number <= limits.max for number in numbers)
