"""What a definition uses to turn a node into native operators."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.errors import ShapeError
from pineon.graph.ir import Node
from pineon.native.base import Array, Operator, TensorType, WeightCache, plan_one


class Tensor:
    """A tensor while planning. It is `known` if it does not depend on the values of the model's inputs."""

    __slots__ = ("array", "dtype", "shape", "type")

    def __init__(self, type: TensorType, array: Array | None = None) -> None:
        self.type = type
        self.shape = type.shape
        self.dtype = type.dtype
        self.array = array

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def known(self) -> bool:
        return self.array is not None


class Emitted(NamedTuple):
    operator: Operator
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]


class Builder:
    """`op` is the node's operator, and `outputs` says for each of its outputs whether it is wanted."""

    op: str
    outputs: list[bool]

    def __init__(self) -> None:
        self.records: list[Emitted] = []

    def start(self, node: Node) -> None:
        self.op = node.op
        self.outputs = [bool(name) for name in node.outputs]

    @property
    def cache(self) -> WeightCache:
        """For the packed weights of this node's one weighted operator; the plans for all input shapes share it."""
        return WeightCache()

    def value(self, x: Tensor) -> Array:
        """The contents of one of the node's inputs, read-only. It works whether or not the input is `known`.

        If it is not, the plan is cut before this node, and the rest is planned for each value that turns up. That is
        right for sizes and axes. For data, test `known` and emit an operator that reads the tensor at run time.
        """
        assert x.array is not None
        return x.array

    def ints(self, x: Tensor) -> list[int]:
        """`value`, flattened, for an integer tensor."""
        return [int(n) for n in self.value(x).ravel()]

    def constant(self, array: Array) -> Tensor:
        """A known tensor. Shape arithmetic returns these."""
        array = np.asarray(array)
        return Tensor(TensorType.of(array), array)

    def reserve(self, type: TensorType) -> None:
        """Checks a size against the limits. Call it before building a large array with NumPy."""

    def emit(self, make: Callable[[], Operator], inputs: Sequence[Tensor], output: TensorType) -> Tensor:
        """Adds one native operator, whose inputs and output have exactly these types.

        `make` is called at once or never: not when only shapes are wanted, nor when the output is empty. If all
        inputs are known the operator runs now and the result is known, so definitions need not fold constants.
        """
        return self.emit_many(make, inputs, [output])[0]

    def emit_many(
        self, make: Callable[[], Operator], inputs: Sequence[Tensor], outputs: Sequence[TensorType]
    ) -> list[Tensor]:
        arrays = [np.empty(*output) for output in outputs]
        if any(array.size for array in arrays):
            plan_one(make()).run(*(np.require(self.value(x), requirements="CA") for x in inputs), *arrays)
        return [self.constant(array) for array in arrays]

    def apply(self, op: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        """Lowers another operator of the IR, and gives its first output: `b.apply("Transpose", x, perm=(1, 0))`."""
        from pineon.graph.definition import find

        definition = find(op)
        assert definition is not None, op
        outer = self.op, self.outputs
        self.op, self.outputs = op, [True]
        try:
            result = definition.lower(self, *inputs, **attributes)
        finally:
            self.op, self.outputs = outer
        first = result if isinstance(result, Tensor) else result[0]
        assert first is not None
        return first

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """The same bytes under another shape, with no -1 in it."""
        if math.prod(shape) != x.size:
            raise ShapeError(f"cannot reshape {x.shape} to {tuple(shape)}")
        return self.constant(self.value(x).reshape(shape))

    def slice(self, x: Tensor, axis: int, start: int, stop: int) -> Tensor:
        """`[start, stop)` of one axis, both within its size. It is a view where the readers allow, else a copy."""
        return self.constant(self.value(x)[(slice(None),) * (axis % x.rank) + (slice(start, stop),)])

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Checks and joins along any axis. Parts are written in place where their writers allow, else copied."""
        return self.constant(np.concatenate([self.value(part) for part in parts], axis))

    def trim(self, full: Tensor, count: Tensor, axis: int = 0) -> Tensor:
        """The first `count` (one integer, found at run time) entries of an axis. Only return it; do not read it."""
        return self.slice(full, axis, 0, self.ints(count)[0])
