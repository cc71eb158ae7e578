"""Operators that make a tensor from a few numbers."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.native.base import Operator, make
from pineon.native.types import INT64, TensorType

KEYS = TensorType((2,), INT64)


def integers(y: TensorType, values: Sequence[int] | None = None) -> Operator:
    """int64: these values, or else 0, 1, 2 and so on."""
    return make("integers", [], [y], values=values)


def uniform(y: TensorType, stream: int, own_seed: bool) -> Operator:
    """Random float32 strictly between 0 and 1. They follow from `stream` and the first of two `KEYS`, or the second."""
    return make("uniform", [KEYS], [y], stream=stream, own_seed=int(own_seed))
