"""What a definition uses to turn a node into native operators."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.compiler.storage import Recording, Storage
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.graph.limits import Budget, over_limit
from pineon.graph.nodes import Node
from pineon.native.base import Array, Operator, RunFault, TensorType, WeightCache, plan_one
from pineon.native.checks import dense

if TYPE_CHECKING:
    from pineon.definitions.registry import Definition


class Tensor:
    """A tensor while planning. It is `known` if it does not depend on the values of the model's inputs."""

    __slots__ = ("array", "dtype", "origin", "shape", "storage", "type")

    def __init__(self, type: TensorType, array: Array | Callable[[], Array] | None = None) -> None:
        self.type = type
        self.shape = type.shape
        self.dtype = type.dtype
        self.array = array  # the value, or a function that works it out
        self.storage: Storage | None = None
        # The builder's call that made it, as (method, *arguments), unless that was `emit`.
        self.origin: tuple[Any, ...] = ("emit",)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def known(self) -> bool:
        return self.array is not None


class ValueNeeded(Exception):
    """A node cannot be planned until the run has got as far as this tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


def fault_error(fault: RunFault, where: str = "") -> ArgumentError:
    _, what, value, limit = fault.args
    return ArgumentError(f"{where}{what}: {value} (the limit is {limit})")


class Builder:
    """`op` is the node's operator, and `outputs` says for each of its outputs whether it is wanted.

    Without a recording it only works out types, and the values of known tensors.
    """

    def __init__(
        self, budget: Budget, recording: Recording | None = None, cache_of: Callable[[Node], WeightCache] | None = None
    ) -> None:
        self.op = ""
        self.outputs: list[bool] = []
        self._budget = budget
        self._recording = recording
        self._repeats = 0
        self._cache_of = cache_of
        self._node = Node("", (), ())
        self._inputs: Sequence[Tensor | None] = ()

    def lower(self, node: Node, definition: Definition, inputs: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        """The planner's way in."""
        self.op, self.outputs = node.op, [bool(name) for name in node.outputs]
        self._node, self._inputs = node, inputs
        result = definition.lower(self, *inputs, **node.attributes)
        return (result,) if isinstance(result, Tensor) else result

    @property
    def cache(self) -> WeightCache:
        """For the packed weights of this node's one weighted operator; the plans for all input shapes share it."""
        return self._cache_of(self._node) if self._cache_of else WeightCache()

    def value(self, x: Tensor) -> Array:
        """The contents of one of the node's inputs, read-only. It works whether or not the input is `known`.

        If it is not, the plan is cut before this node, and the rest is planned for each value that turns up. That is
        right for sizes and axes. For data, test `known` and emit an operator that reads the tensor at run time.
        """
        if x.array is None:
            raise ValueNeeded(x)
        if callable(x.array):
            x.array = x.array()
        return x.array

    def ints(self, x: Tensor) -> list[int]:
        """`value`, flattened, for an integer tensor."""
        if x.dtype.kind not in "iub" and x.size:
            raise DTypeError(f"sizes, axes and indices must be integers, not {x.dtype}")
        numbers: list[int] = self.value(x).ravel().tolist()
        return numbers

    def constant(self, array: Array) -> Tensor:
        """A known tensor. Shape arithmetic returns these."""
        array = np.asarray(array)
        return Tensor(TensorType(array.shape, array.dtype), array)

    def reserve(self, type: TensorType) -> None:
        """Checks a size against the limits. Call it before building a large array with NumPy."""
        self._budget.check(type)

    def repeat(self, count: int) -> None:
        """Counts the turns of a loop that a definition is about to unroll against the limit on nodes."""
        self._repeats += count
        if self._repeats > self._budget.limits.nodes:
            raise over_limit("the number of unrolled steps", self._repeats, "nodes", self._budget.limits)

    def emit(self, make: Callable[[], Operator], inputs: Sequence[Tensor], output: TensorType) -> Tensor:
        """Adds one native operator, whose inputs and output have exactly these types.

        `make` is called at once or never: not when only shapes are wanted, nor when the output is empty. If all
        inputs are known the operator runs now and the result is known, so definitions need not fold constants.
        """
        return self.emit_many(make, inputs, (output,))[0]

    def emit_many(
        self, make: Callable[[], Operator], inputs: Sequence[Tensor], outputs: Sequence[TensorType]
    ) -> list[Tensor]:
        for output in outputs:
            self._budget.check(output)
        if all(0 in output.shape for output in outputs):
            return [self.constant(np.empty(*output)) for output in outputs]
        if all(x.array is not None for x in inputs):
            return self._fold(make(), inputs, outputs)
        results = [Tensor(output) for output in outputs]
        if self._recording is not None:
            operator = make()
            self._budget.spend(operator)
            self._budget.hold(operator.weight_bytes)
            self._recording.step(operator, [self._use(x) for x in inputs], [self._use(y) for y in results])
        elif any(x is not None and x.array is None and x not in inputs for x in self._inputs[1:]):
            make()  # it may ask for the value of weights that arrive at run time, and the plan must be cut here
        return results

    def apply(self, op: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        """Lowers another operator of the IR, and gives its first output: `b.apply("Transpose", x, perm=(1, 0))`."""
        from pineon.definitions.registry import require

        outer = self.op, self.outputs
        self.op, self.outputs = op, [True]
        try:
            result = require(op).lower(self, *inputs, **attributes)
        finally:
            self.op, self.outputs = outer
        y = result if isinstance(result, Tensor) else result[0]
        assert y is not None
        if y not in inputs and y.origin[0] != "trim":
            y.origin = ("apply", op, inputs, attributes)
        return y

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """The same bytes under another shape, with no -1 in it."""
        type = TensorType(tuple(shape), x.dtype)
        if type.shape == x.shape:
            return x
        if type.size != x.size:
            raise ShapeError(f"cannot reshape {x.shape} to {type.shape}")
        self._budget.check(type)
        if x.known:
            return self.constant(self.value(x).reshape(type.shape))
        y = Tensor(type)
        y.origin, y.storage = ("reshape", x), x.storage
        return y

    def slice(self, x: Tensor, axis: int, start: int, stop: int) -> Tensor:
        """`[start, stop)` of one axis, both within its size. It is a view where the readers allow, else a copy."""
        axis = _checked_axis(axis, x)
        if not 0 <= start <= stop <= x.shape[axis]:
            raise ShapeError(f"[{start}, {stop}) is not within axis {axis} of shape {x.shape}")
        if stop - start == x.shape[axis]:
            return x
        type = TensorType((*x.shape[:axis], stop - start, *x.shape[axis + 1 :]), x.dtype)
        if not type.size:
            return self.constant(np.empty(*type))
        if x.known:
            return self.constant(self.value(x)[(slice(None),) * axis + (slice(start, stop),)])
        y = Tensor(type)
        y.origin = ("slice", x, axis, start, stop)
        if self._recording is not None:
            offset = start * math.prod(x.shape[axis + 1 :]) * x.dtype.itemsize
            self._recording.slice(self._use(x, axis), offset, self._use(y, axis))
        return y

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Checks and joins along any axis. Parts are written in place where their writers allow, else copied."""
        if not parts:
            raise ShapeError("there is nothing to concatenate")
        first = parts[0]
        axis = _checked_axis(axis, first)
        outer, inner = first.shape[:axis], first.shape[axis + 1 :]
        for part in parts:
            if part.dtype != first.dtype:
                raise DTypeError(f"cannot concatenate {first.dtype} and {part.dtype}")
            if part.rank != first.rank or part.shape[:axis] != outer or part.shape[axis + 1 :] != inner:
                raise ShapeError(f"cannot concatenate shapes {first.shape} and {part.shape} along axis {axis}")
        type = TensorType((*outer, sum(part.shape[axis] for part in parts), *inner), first.dtype)
        self._budget.check(type)
        if all(part.known for part in parts):
            return self.constant(np.concatenate([self.value(part) for part in parts], axis))
        parts = [part for part in parts if part.size]
        if len(parts) == 1:
            return parts[0]
        y = Tensor(type)
        y.origin = ("concat", parts, axis)
        if self._recording is not None:
            self._recording.concat([self._use(part, axis) for part in parts], self._use(y, axis))
        return y

    def trim(self, full: Tensor, count: Tensor, axis: int = 0) -> Tensor:
        """The first `count` (one integer, found at run time) entries of an axis. Only return it; do not read it."""
        if count.known:
            return self.slice(full, axis, 0, self.ints(count)[0])
        y = Tensor(full.type)
        y.origin = ("trim", full, count, _checked_axis(axis, full))
        return y

    def storage(self, x: Tensor) -> Storage:
        if x.storage is None:
            self._budget.hold(x.type.nbytes if x.known else 0)
            # The copy lets go of the file, of which a constant may be a view.
            x.storage = Storage(x.type.nbytes, np.array(self.value(x), order="C") if x.known else None)
        return x.storage

    def _use(self, x: Tensor, axis: int = -1) -> tuple[Storage, TensorType]:
        """A tensor's bytes, seen with `axis` and all that follow it as the channels."""
        if axis in (-1, x.rank - 1):
            return self.storage(x), x.type
        return self.storage(x), TensorType((math.prod(x.shape[:axis]), 1, math.prod(x.shape[axis:])), x.dtype)

    def _fold(self, operator: Operator, inputs: Sequence[Tensor], outputs: Sequence[TensorType]) -> list[Tensor]:
        self._budget.spend(operator)
        arrays = [np.zeros(*output) for output in outputs]
        for array in arrays:
            self._budget.hold_array(array)
        try:
            plan_one(operator).run(*[dense(self.value(x)) for x in inputs], *arrays)
        except RunFault as fault:
            raise fault_error(fault) from None
        return [self.constant(array) for array in arrays]


def _checked_axis(axis: int, x: Tensor) -> int:
    if not -x.rank <= axis < x.rank:
        raise ShapeError(f"axis {axis} is out of range for shape {x.shape}")
    return axis % x.rank
