"""The types of tensors. A model from the cache needs nothing else of this package."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.records import NamedTuple

FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
INT32, INT64, BOOL = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.bool_)
INT8, UINT8 = EIGHT_BIT = np.dtype(np.int8), np.dtype(np.uint8)
QUANTIZED = *EIGHT_BIT, np.dtype(np.int16), np.dtype(np.uint16), INT32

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
