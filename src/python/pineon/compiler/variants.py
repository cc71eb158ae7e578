"""One trace of a part, as far as its first cut. It gives a variant, which serves all the sizes that pass its guards."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping

import numpy as np

from pineon._native import Data
from pineon.compiler.lowering.steps import lower
from pineon.compiler.passes import optimize
from pineon.compiler.rewriting import WEIGHTS, traits
from pineon.compiler.streams.caches import appended_inputs
from pineon.compiler.tracing import trace
from pineon.compiler.work import Call, Free, Pattern, Port, Work
from pineon.definitions.sizes import objects, whole_numbers
from pineon.definitions.tensor import Tensor
from pineon.graph.budget import Budget
from pineon.graph.limits import Bounds
from pineon.graph.nodes import own_inputs
from pineon.native.assembly import Control, Input, Variant, assemble
from pineon.native.base import Array, TensorType
from pineon.records import NamedTuple
from pineon.shapes.dims import Tape
from pineon.store.store import Store


class Options(NamedTuple):
    half: bool
    limits: Bounds


class _Inputs:
    """Turns the tensors of a first call into tensors of free sizes."""

    def __init__(self, work: Work, types: Mapping[str, TensorType], arrays: Mapping[str, Array]) -> None:
        self.tape = Tape()
        self._named: dict[Hashable, int] = {}
        self.tensors: dict[str, Tensor] = {}
        self.ports: list[Input] = []
        for name, port in work.inputs.items():
            if port.valued:
                self._add_valued(name, port, arrays[name])
            else:
                self._add_sized(name, port, types[name])

    def _add_sized(self, name: str, port: Port, type: TensorType) -> None:
        expected = type.shape if port.is_steady else _spelled(port.shape, len(type.shape))
        axes = [(size, each, isinstance(each, Free)) for size, each in zip(type.shape, expected, strict=True)]
        shape = tuple(self._size(size, each, 0) if is_free else size for size, each, is_free in axes)
        self.tensors[name] = Tensor(TensorType(shape, type.dtype))
        self.ports.append(
            Input(name, TensorType(tuple(-1 if is_free else size for size, _, is_free in axes), type.dtype))
        )

    def _add_valued(self, name: str, port: Port, array: Array) -> None:
        """Whole numbers are free sizes, and anything else is a constant of this trace."""
        type, whole = TensorType.of(array), whole_numbers(array)
        if whole is None:
            self.tensors[name] = Tensor(type, np.array(array))
            self.ports.append(Input(name, type, value=array.tobytes()))
            return
        pairs = zip(whole.ravel().tolist(), _spelled(port.elements, whole.size), strict=True)
        sizes = [self._size(number, expected, -math.inf) for number, expected in pairs]
        self.tensors[name] = Tensor(type, sizes=objects(sizes, array.shape))
        self.ports.append(Input(name, type, is_counted=True))

    def _size(self, value: int, expected: int | Free, least: float) -> int:
        """Where it is as expected, the comparison leaves a guard, and the two are one size from then on."""
        size: int = self.tape.symbol(value, least)
        if isinstance(expected, Free):
            expected = size if expected.name is None else self._named.setdefault(expected.name, size)
        return expected if size == expected else size


def _spelled(pattern: Pattern, count: int) -> tuple[int | Free, ...]:
    return pattern if pattern is not None and len(pattern) == count else (Free(),) * count


def _sizes_later_layers(rest: Work | None) -> bool:
    """As a voice's durations do. Rounding them otherwise would move all that follows."""
    if rest is None or not any(port.valued for port in rest.inputs.values()):
        return False
    return any(traits(node).layer == "float" and node.input(WEIGHTS) in rest.constants for node in rest.nodes)


class Trace:
    """Its `note` has all that it takes to trace the same again."""

    def __init__(
        self, work: Work, types: Mapping[str, TensorType], arrays: Mapping[str, Array], options: Options, store: Store
    ) -> None:
        self._work, self._options = work, options
        self.note = Data(
            [(name, types[name], arrays[name].tobytes() if port.valued else None) for name, port in work.inputs.items()]
        )
        self._inputs, self._budget = _Inputs(work, types, arrays), Budget(options.limits)
        self._graph, self._results, self._calls, self._rest = trace(work, self._inputs.tensors, self._budget, store)

    def later_works(self) -> list[Work]:
        """Each call's bodies, and then the rest."""
        return [*(body for call in self._calls for body in call.bodies), *([self._rest] if self._rest else [])]

    def variant(self) -> Data:
        """Uses the trace up."""
        g, inputs, budget = self._graph, self._inputs, self._budget
        optimize(g, self._options.half and not _sizes_later_layers(self._rest))
        appends = appended_inputs(g, self._results, self._work.inputs)
        steps, arguments, types, trims, labels = lower(g, {name: x.type for name, x in inputs.tensors.items()})
        names = [*self._results, *(f"\0length of {self._results[trim.output]}" for trim in trims)]
        spent = budget.memory, budget.multiply_adds, budget.cycles
        program = assemble(steps, arguments, types, labels, spent, inputs.tape, budget.tokens)
        outputs, controls = [(name, appends.get(name, "")) for name in names], [*map(_control, self._calls)]
        return Data(
            Variant(self.note, inputs.ports, outputs, trims, self._work.carries, controls, bool(self._rest), program)
        )


def later_works(work: Work, note: Data, options: Options, store: Store) -> list[Work]:
    """Those that follow the variant with this note."""
    inputs = note.value()
    types = {name: TensorType(*type) for name, type, _ in inputs}
    arrays = {
        name: np.frombuffer(data, dtype).reshape(shape) for name, (shape, dtype), data in inputs if data is not None
    }
    return Trace(work, types, arrays, options, store).later_works()


def _control(call: Call) -> Control:
    node = call.node
    scanned = [TensorType(*type) for type in node.attributes.get("scan_types", ())]
    bodies = [(node.attributes["body"].inputs if node.op == "Loop" else (), body.outputs) for body in call.bodies]
    return Control(node.name, own_inputs(node), node.outputs, dict(call.constants), bodies, scanned)
