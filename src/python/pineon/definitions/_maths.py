"""Checks and element-wise steps that the arithmetic definitions share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pineon.definitions.builder import Builder, Tensor, TensorType
from pineon.errors import DTypeError, ShapeError
from pineon.native import elementwise as native
from pineon.shapes.products import broadcast

# With NumPy's letters for them.
_KINDS = {"floats": "f", "integers": "iu", "numbers": "fiu", "booleans": "b", "numbers or booleans": "fiub"}


def check_dtypes(b: Builder, kind: str, first: Tensor, *others: Tensor) -> None:
    """All must have one dtype, of that kind."""
    if first.dtype.kind not in _KINDS[kind]:
        raise DTypeError(f"{b.op} takes {kind}, not {first.dtype}")
    for other in others:
        if other.dtype != first.dtype:
            raise DTypeError(f"{b.op} takes inputs of one dtype, not {first.dtype} and {other.dtype}")


def check_broadcasts_to(b: Builder, name: str, x: Tensor, shape: tuple[int, ...]) -> None:
    if broadcast(b.op, shape, x.shape) != shape:
        raise ShapeError(f"{b.op}: {name} of shape {x.shape} does not broadcast to {shape}")


def axes_of(x: Tensor, axes: Iterable[int]) -> list[int]:
    return sorted(set(map(x.axis, axes)))


def compute(
    b: Builder,
    function: str,
    *inputs: Tensor,
    dtype: np.dtype[Any] | None = None,
    parameters: Sequence[float] = (),
    clamp: tuple[float, float] | None = None,
) -> Tensor:
    """One element-wise step. Its dtype defaults to the first input's."""
    types = [x.type for x in inputs]
    y = TensorType(broadcast(b.op, *(x.shape for x in inputs)), inputs[0].dtype if dtype is None else dtype)
    return b.emit(lambda: native.elementwise(function, types, y, parameters=parameters, clamp=clamp), inputs, y)


def convert(b: Builder, x: Tensor, dtype: np.dtype[Any], shape: tuple[int, ...] | None = None) -> Tensor:
    """`x` in another dtype, and broadcast to `shape`."""
    y = TensorType(x.shape if shape is None else shape, dtype)
    return x if y == x.type else b.emit(lambda: native.cast(x.type, y), [x], y)


def scalar(b: Builder, value: float, dtype: np.dtype[Any]) -> Tensor:
    with np.errstate(over="ignore"):
        return b.constant(np.array(value, dtype))
