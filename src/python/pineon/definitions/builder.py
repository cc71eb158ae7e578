"""What a definition uses to turn a node into native operators.

This builder works out types, and folds what is constant. `compiler.lowering` adds the recording of steps.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pineon.definitions.registry import ALL, attribute, define, require
from pineon.definitions.sizes import MOST_SIZES, has_reals, objects, whole_numbers
from pineon.definitions.tensor import Applied, Joined, Reshaped, Sliced, Tensor, Trimmed, ValueNeeded
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.graph.budget import Budget
from pineon.graph.nodes import Node
from pineon.native.base import Operator, RunFault, plan_one
from pineon.native.checks import dense
from pineon.native.types import INT64, Array, TensorType
from pineon.shapes.dims import always_equal, any_free, settled
from pineon.shapes.reals import Real, real
from pineon.store.store import Store
from pineon.weights.weight import derived, kept

__all__ = ["ALL", "Builder", "Tensor", "TensorType", "attribute", "define"]  # all that most definitions need


class Builder:
    """`op` is the node's operator, and `outputs` says for each of its outputs whether it is wanted.

    Any size may be a `Dim`. Handing one to NumPy or to `range` pins it, which is right, but compiles each size anew.
    """

    def __init__(self, budget: Budget, store: Store) -> None:
        self.op = ""
        self.outputs: list[bool] = []
        self.store = store
        self._budget = budget
        self._node = Node("", (), ())
        self._inputs: Sequence[Tensor | None] = ()
        self._folds = 0

    def lower(self, node: Node, inputs: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
        """The compiler's way in."""
        self.op, self.outputs = node.op, [bool(name) for name in node.outputs]
        self._node, self._inputs, self._folds = node, inputs, 0
        result = self._define(node.op, inputs, node.attributes)
        return (result,) if isinstance(result, Tensor) else result

    def apply(self, op: str, *inputs: Tensor | None, **attributes: Any) -> Tensor:
        """Lowers another operator of the IR, and gives its first output: `b.apply("Transpose", x, perm=(1, 0))`."""
        outer = self.op, self.outputs
        self.op, self.outputs = op, [True]
        try:
            result = self._define(op, inputs, attributes)
        finally:
            self.op, self.outputs = outer
        y = result if isinstance(result, Tensor) else result[0]
        assert y is not None
        if y not in inputs and not isinstance(y.origin, Trimmed):
            y.origin = Applied(op, inputs, attributes)
        return y

    def value(self, x: Tensor) -> Array:
        """The contents of one of the node's inputs, read-only. It works whether or not the input is `known`.

        If it is not `static`, the graph is cut before this node. That is right for sizes and axes. For data, test
        `known` and emit an operator that reads the tensor at run time.
        """
        return np.asarray(self.weight(x))

    def weight(self, x: Tensor) -> Array:
        """`value`, for a layer to pack or to be moved about. If it is large it is a `Weight`, and is not yet read."""
        if x.array is None:
            if x.sizes is None:
                raise ValueNeeded(x)
            return np.array([*map(float if x.dtype.kind == "f" else int, x.sizes.flat)], x.dtype).reshape(x.sizes.shape)
        if callable(x.array):
            x.array = x.array()
        return x.array

    def ints(self, x: Tensor) -> list[int]:
        """`value`, flattened, for an integer tensor. Sizes stay free."""
        if x.dtype.kind not in "iub" and x.size:
            raise DTypeError(f"sizes, axes and indices must be integers, not {x.dtype}")
        numbers: list[int] = self.value(x).ravel().tolist() if x.sizes is None else [*map(settled, x.sizes.flat)]
        return numbers

    def reals(self, x: Tensor) -> list[float]:
        """`value`, flattened. What follows from sizes stays free."""
        numbers: list[float] = self.value(x).ravel().tolist() if x.sizes is None else [*map(real, x.sizes.flat)]
        return numbers

    def elements(self, x: Tensor) -> Array | None:
        """A small static tensor as Python's numbers, or as free ones. None for any other."""
        if x.sizes is not None:
            return x.sizes
        if not x.known or x.size > MOST_SIZES:
            return None
        value = self.value(x)
        if (whole := whole_numbers(value)) is not None:
            return whole.astype(object)
        return value.astype(object) if has_reals(x.dtype) and np.isfinite(value).all() else None

    def constant(self, array: Array) -> Tensor:
        array = kept(array)
        return Tensor(TensorType(array.shape, array.dtype), array)

    def sizes(self, numbers: Sequence[int], dtype: np.dtype[Any] = INT64, shape: Sequence[int] | None = None) -> Tensor:
        """A tensor of a few numbers, some of which may be free. It is a vector unless it is given a `shape`."""
        type = TensorType((len(numbers),) if shape is None else tuple(map(int, shape)), dtype)
        if any_free(numbers) or any(isinstance(number, Real) for number in numbers):
            return Tensor(type, sizes=objects(numbers, type.shape))
        return self.constant(np.array([*map(settled, numbers)], dtype).reshape(type.shape))

    def filled(self, type: TensorType, value: Any) -> Tensor:
        self.reserve(type)
        if any_free(type.shape):
            return self.apply("Expand", self.constant(np.full((), value, type.dtype)), self.sizes(type.shape))
        return self.constant(np.full(type.shape, value, type.dtype))

    def reserve(self, type: TensorType) -> None:
        """Checks a size against the limits. Call it before building a large array with NumPy."""
        self._budget.check(type)

    def limit_work_for_each(self, tokens: int) -> None:
        """A prompt is as much work as its tokens one by one, so the limits on work then hold for each of them."""
        self._budget.tokens = tokens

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
        if all(x.array is not None for x in inputs) and not any(any_free(output.shape) for output in outputs):
            operator = make()
            if not _has_free_attribute(operator):
                return self._fold(operator, inputs, outputs)
        results = [Tensor(output) for output in outputs]
        self._on_operator(make, inputs, results)
        return results

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """The same bytes under another shape, with no -1 in it."""
        type = TensorType(tuple(shape), x.dtype)
        if always_equal(type.shape, x.shape):
            return x
        if type.size != x.size:
            raise ShapeError(f"cannot reshape {x.shape} to {type.shape}")
        self._budget.check(type)
        if x.sizes is not None:
            return Tensor(TensorType(tuple(map(int, type.shape)), x.dtype), sizes=x.sizes.reshape(type.shape))
        if x.known:
            return self.constant(self.weight(x).reshape(type.shape))
        y = Tensor(type, origin=Reshaped(x))
        y.storage = x.storage
        return y

    def slice(self, x: Tensor, axis: int, start: int, stop: int) -> Tensor:
        """`[start, stop)` of one axis, both within its size. It is a view where the readers allow, else a copy."""
        axis = x.axis(axis)
        if not 0 <= start <= stop <= x.shape[axis]:
            raise ShapeError(f"[{start}, {stop}) is not within axis {axis} of shape {x.shape}")
        if not any_free([spare := x.shape[axis] - (stop - start)]) and not spare:
            return x
        type = TensorType((*x.shape[:axis], stop - start, *x.shape[axis + 1 :]), x.dtype)
        if not type.size:
            return self.constant(np.empty(*type))
        if x.sizes is not None or (x.known and not any_free((start, stop))):
            index = (slice(None),) * axis + (slice(int(start), int(stop)),)
            if x.sizes is None:
                return self.constant(self.weight(x)[index])
            return self.sizes(x.sizes[index].ravel().tolist(), x.dtype, type.shape)
        y = Tensor(type, origin=Sliced(x, axis, start, stop))
        self._on_slice(x, axis, start, y)
        return y

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Checks and joins along any axis. Parts are written in place where their writers allow, else copied."""
        if not parts:
            raise ShapeError("there is nothing to concatenate")
        first = parts[0]
        axis = first.axis(axis)
        outer, inner = first.shape[:axis], first.shape[axis + 1 :]
        for part in parts:
            if part.dtype != first.dtype:
                raise DTypeError(f"cannot concatenate {first.dtype} and {part.dtype}")
            if part.rank != first.rank or part.shape[:axis] != outer or part.shape[axis + 1 :] != inner:
                raise ShapeError(f"cannot concatenate shapes {first.shape} and {part.shape} along axis {axis}")
        type = TensorType((*outer, sum(part.shape[axis] for part in parts), *inner), first.dtype)
        self._budget.check(type)
        if all(part.known for part in parts):
            arrays = [self.weight(part) for part in parts]
            return self.constant(derived(np.concatenate(arrays, axis), "joined", arrays, axis))
        if all(part.static for part in parts) and type.size <= MOST_SIZES:
            arrays = [array for part in parts if (array := self.elements(part)) is not None]
            if len(arrays) == len(parts):
                return self.sizes(np.concatenate(arrays, axis).ravel().tolist(), type.dtype, type.shape)
        parts = [part for part in parts if part.size]
        if len(parts) == 1:
            return parts[0]
        y = Tensor(type, origin=Joined(parts, axis))
        self._on_concat(parts, axis, y)
        return y

    def trim(self, full: Tensor, length: Tensor, axis: int = 0) -> Tensor:
        """The first `length` (one integer, found at run time) entries of an axis. Only return it; do not read it."""
        if length.known:
            return self.slice(full, axis, 0, self.ints(length)[0])
        return Tensor(full.type, origin=Trimmed(full, length, full.axis(axis)))

    def recur(
        self, advance: Callable[..., Tensor], state: Tensor, sequences: Sequence[Tensor], reverse: bool
    ) -> Tensor:
        """A native loop along the first axis of `sequences`. Gives the state after each step, stacked in their order.

        `advance(state, *entries)` is traced once, and gives the next state.
        """
        states = Tensor(TensorType((sequences[0].shape[0], *state.shape), state.dtype))
        self._budget.check(states.type)
        self._on_loop(advance, state, sequences, reverse, states)
        return states

    def packed_rows(self, table: Tensor) -> Operator | None:
        """A layer whose packed weights are this matrix, so that its rows are best read from there."""
        return None

    def _on_operator(self, make: Callable[[], Operator], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        if any(x is not None and not x.static and x not in inputs for x in self._inputs[1:]):
            make()  # it may ask for the value of weights that arrive at run time, and the graph must be cut here

    def _on_slice(self, x: Tensor, axis: int, start: int, y: Tensor) -> None:
        pass

    def _on_concat(self, parts: Sequence[Tensor], axis: int, y: Tensor) -> None:
        pass

    def _on_loop(
        self, advance: Callable[..., Tensor], state: Tensor, sequences: Sequence[Tensor], reverse: bool, states: Tensor
    ) -> None:
        inputs, self._inputs = self._inputs, ()
        advance(Tensor(state.type), *(Tensor(TensorType(x.shape[1:], x.dtype)) for x in sequences))
        self._inputs = inputs

    def _define(
        self, op: str, inputs: Sequence[Tensor | None], attributes: Mapping[str, Any]
    ) -> Tensor | Sequence[Tensor | None]:
        definition = require(op)
        on_sizes = definition.traits.on_sizes
        if on_sizes and _are_free_sizes(inputs) and (y := on_sizes(self, *inputs, **attributes)):
            return y
        return definition.lower(self, *inputs, **attributes)

    def _fold(self, operator: Operator, inputs: Sequence[Tensor], outputs: Sequence[TensorType]) -> list[Tensor]:
        self._budget.spend(operator.scratch_bytes, operator.multiply_adds, operator.cycles)
        arrays, values = [np.zeros(*output) for output in outputs], [self.value(x) for x in inputs]
        for array in arrays:
            self._budget.hold_array(array)
        try:
            plan_one(operator).run(*map(dense, values), *arrays)
        except RunFault as fault:
            _, what, value, limit = fault.args
            raise ArgumentError(f"{what}: {value} (the limit is {limit})") from None
        self._folds += 1
        if all(x is None or not (x.array is None or callable(x.array)) for x in self._inputs):
            how = self._node.op, self._node.attributes, [x and x.array for x in self._inputs], self._folds
            arrays = [derived(array, how, n) for n, array in enumerate(arrays)]
        return [self.constant(array) for array in arrays]


def _are_free_sizes(inputs: Sequence[Tensor | None]) -> bool:
    return all(x.static for x in inputs if x) and any(x.sizes is not None for x in inputs if x)


def _has_free_attribute(operator: Operator) -> bool:
    values = operator.recipe.attributes.values()
    return any(
        type(value) is Real or any_free(value if isinstance(value, tuple | list) else [value]) for value in values
    )
