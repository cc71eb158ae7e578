"""A tensor while a model is compiled."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from pineon.errors import ShapeError
from pineon.native.base import Array, TensorType
from pineon.records import NamedTuple


class Tensor:
    """It is `known` if it depends neither on the values nor on the sizes of the model's inputs.

    A small one that depends only on sizes, such as a shape, has `sizes`: an array of ints, `Dim`s and `Real`s.
    """

    __slots__ = ("array", "dtype", "origin", "shape", "sizes", "storage", "type")

    def __init__(
        self,
        type: TensorType,
        array: Array | Callable[[], Array] | None = None,
        sizes: Array | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.type = type
        self.shape = type.shape
        self.dtype = type.dtype
        self.array = array  # the value, or a function that works it out
        self.sizes = sizes
        self.origin = origin  # the builder's call that made it, unless that was `emit`
        self.storage: Any = None  # for the emitter

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def axis(self, number: int) -> int:
        """Checked, and counted from the first."""
        if not -self.rank <= number < self.rank:
            raise ShapeError(f"axis {number} is out of range for shape {self.shape}")
        return int(number % self.rank)

    @property
    def known(self) -> bool:
        return self.array is not None

    @property
    def static(self) -> bool:
        """Whether its elements can be had without running the model."""
        return self.array is not None or self.sizes is not None


class Reshaped(NamedTuple):
    x: Tensor


class Sliced(NamedTuple):
    x: Tensor
    axis: int
    start: int
    stop: int


class Joined(NamedTuple):
    parts: Sequence[Tensor]
    axis: int


class Applied(NamedTuple):
    op: str
    inputs: Sequence[Tensor | None]
    attributes: dict[str, Any]


class Trimmed(NamedTuple):
    full: Tensor
    length: Tensor
    axis: int


Origin = Reshaped | Sliced | Joined | Applied | Trimmed


class ValueNeeded(Exception):
    """A node cannot be compiled until the run has got as far as this tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
