"""Memory that a caller names by its address."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.native.base import Array


def array_at(address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.ndarray(shape, dtype, memoryview(memory))
