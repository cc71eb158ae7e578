"""The types of tensors. A model from the cache needs nothing else of this package."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.records import NamedTuple

FLOAT32 = np.dtype(np.float32)
EIGHT_BIT = (np.dtype(np.int8), np.dtype(np.uint8))

Array = np.ndarray[Any, np.dtype[Any]]


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, array: Array) -> TensorType:
        return cls(array.shape, array.dtype)

    def traced(self) -> TensorType:
        """With each `Dim` at its value in this trace."""
        return TensorType(tuple(getattr(size, "value", size) for size in self.shape), self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize
