"""The types that describe native operators and the steps of a plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pineon import machine  # noqa: F401  (applies PINEON_ISA before anything is planned)
from pineon._native import Operator, Plan, RunFault, WeightCache
from pineon.shapes.dims import any_free, value_of

__all__ = [
    "Array",
    "Operand",
    "Operator",
    "Plan",
    "RunFault",
    "Step",
    "TensorType",
    "WeightCache",
    "make",
    "plan_one",
]

Array = NDArray[Any]


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, array: Array) -> TensorType:
        return cls(array.shape, array.dtype)

    def traced(self) -> TensorType:
        """With each `Dim` at its value in this trace."""
        return TensorType(tuple(map(value_of, self.shape)), self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Operand(NamedTuple):
    """Where a step finds a tensor. With a pixel stride, it is some of the channels of a wider one."""

    buffer: int
    offset: int = 0  # bytes
    pixel_stride: int = 0  # bytes; 0 means dense


class Step(NamedTuple):
    operator: Operator
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


class Recipe(NamedTuple):
    """How an operator that was given free sizes came to be, so that it can be made again for others."""

    name: str
    inputs: Sequence[TensorType]
    outputs: Sequence[TensorType]
    attributes: dict[str, Any]
    tabulate: Callable[..., Operator] | None = None


def make(name: str, inputs: Sequence[TensorType], outputs: Sequence[TensorType], **attributes: object) -> Operator:
    """Attributes are numbers, strings, lists of numbers, arrays or a `WeightCache`; None leaves one out."""
    operator = Operator(name, inputs, outputs, attributes)
    if cache := attributes.get("cache"):  # it has packed its arrays
        operator.cache, attributes = cache, {"cache": cache, "before": attributes.get("before")}
    if operator.follows_sizes:
        operator.recipe = Recipe(name, inputs, outputs, attributes)
    return operator


def tabulated(tabulate: Callable[[TensorType, TensorType], Operator], x: TensorType, y: TensorType) -> Operator:
    """An operator with tables that NumPy works out from its sizes. `tabulate` is called again for each new size."""
    operator = tabulate(x.traced(), y.traced())
    if any_free(x.shape + y.shape):
        operator.recipe = Recipe("", [x], [y], {}, tabulate)
    return operator


def recipe_of(operator: Operator) -> Recipe | None:
    return getattr(operator, "recipe", None)


def plan_one(operator: Operator, threads: int = 1) -> Plan:
    """A plan whose `run` takes the operator's inputs and then its outputs."""
    inputs = len(operator.inputs)
    operands = tuple(Operand(buffer) for buffer in range(inputs + len(operator.outputs)))
    return Plan([Step(operator, operands[:inputs], operands[inputs:])], len(operands), [], [], 0, threads)
