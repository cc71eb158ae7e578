"""A whole graph, checked and ready to run on arrays by name."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pineon._native import Fit, WeightCache, Workspaces
from pineon.compiler.caches import Cache, find_caches, held_name, with_held_caches, with_room
from pineon.compiler.execution import Execution, Randomness, Seed, Values
from pineon.compiler.parts import VARIANTS_KEPT, Part
from pineon.compiler.passes.transposes import permuted
from pineon.compiler.program import Layer, Options, Program
from pineon.compiler.switches import switched
from pineon.compiler.validation import checked_nodes
from pineon.compiler.work import Free, Port, Work
from pineon.definitions.weights import Weights, bytes_held
from pineon.errors import Error
from pineon.graph.inputs import check_names, checked_input
from pineon.graph.limits import Budget
from pineon.graph.nodes import Graph
from pineon.graph.problems import quoted
from pineon.graph.specs import TensorSpec
from pineon.native.base import Array, RunFault, TensorType
from pineon.native.checks import check_out, dense
from pineon.native.generators import KEYS


class Fitted(NamedTuple):
    """The first program, at some sizes."""

    program: Program
    fit: Fit


def is_fixed(specs: Sequence[TensorSpec]) -> bool:
    return all(spec.shape is not None and None not in spec.shape for spec in specs)


def _port(spec: TensorSpec) -> Port:
    names = dict(enumerate(spec.dim_names or ()))
    if spec.shape is None:
        return Port()
    return Port(tuple(Free(names.get(axis)) if n is None else n for axis, n in enumerate(spec.shape)))


class Compiled:
    """Variables are further inputs and outputs, under their names `before` and `after` a call."""

    def __init__(self, graph: Graph, options: Options, seed: Seed, weights: Weights | None = None) -> None:
        self.inputs, self.outputs, self.variables = tuple(graph.inputs), tuple(graph.outputs), graph.variables
        self._options, self._keys, self._seed = options, graph.keys, seed
        self._calls = itertools.count()
        self._usual: Program | None = None
        self._names = [*dict.fromkeys([*(spec.name for spec in self.outputs), *(v.after for v in self.variables)])]
        for spec in self.inputs:
            Budget(options.limits).check(TensorType(tuple(1 if n is None else n for n in spec.shape or ()), spec.dtype))
        hidden = {self._keys: Port(KEYS.shape)} if self._keys else {}
        ports = {spec.name: _port(spec) for spec in self.inputs} | {v.before: Port() for v in self.variables} | hidden
        nodes = checked_nodes(graph, [*ports], self._names, options.limits)
        self.initial = self._initial_values(graph, hidden)
        ports |= {name: Port(array.shape) for name, array in self.initial.items()}
        work = Work(nodes, graph.constants, ports, self._names, graph.declared, is_whole=True)
        running, self._is_straight = switched(work, self.inputs)
        self._weights = weights or Weights(bool(self.variables) or not is_fixed(self.inputs) or running is not work)
        self._weights.adopt(graph.constants.values())
        self._first = Part(work, options, self._weights)  # for questions, which come without the inputs' values
        self._running = self._first if running is work else Part(running, options, self._weights)
        self.caches: list[Cache] = []
        self._growing: dict[tuple[Cache, ...], Compiled] = {}

    def growing_in_place(self, feedback: Mapping[str, str]) -> Compiled:
        """The same graph with its `caches` under their `held_name`s, or itself if it has none."""
        caches = find_caches(self._running.work, feedback) if self._is_straight else []
        if not caches:
            return self
        if (other := self._growing.get(key := tuple(caches))) is None:
            other, orders = copy.copy(self), {cache.input: cache.order for cache in caches}
            other._first = other._running = Part(
                with_held_caches(self._running.work, caches), self._options, self._weights
            )
            other.caches, other._growing, other._usual = caches, {}, None
            other._names = [*other._first.work.outputs]
            other.inputs = tuple(
                TensorSpec(held_name(x.name), permuted(x.shape or (), orders[x.name]), x.dtype)
                if x.name in orders
                else x
                for x in self.inputs
            )
            self._growing = dict([*self._growing.items(), (key, other)][-VARIANTS_KEPT:])
        return other

    def _initial_values(self, graph: Graph, hidden: Mapping[str, Port]) -> Values:
        if not self.variables:
            return {}
        names, values = [variable.initial for variable in self.variables], self._hidden()
        work = Work(checked_nodes(graph, [*hidden], names, self._options.limits), graph.constants, hidden, names, {})
        self._execution(Workspaces(), False).run(Part(work, self._options, Weights()), values)
        return {variable.before: values[variable.initial] for variable in self.variables}

    def fitted(self, types: Mapping[str, TensorType]) -> Fitted:
        values = self._hidden() | self.initial
        for name, type in types.items():
            Budget(self._options.limits).check(type)
            values[name] = np.broadcast_to(np.zeros((), type.dtype), type.shape)
        variant, fit = self._first.fitted(values)
        if not self._weights.shared:
            self._first.forget_work()
        return Fitted(variant.program, fit)

    def run_as_usual(
        self,
        inputs: Mapping[str, Array],
        out: Mapping[str, Array] | None,
        workspaces: Workspaces,
        keys: dict[str, Hashable],
        state: dict[Hashable, Array],
    ) -> Values | None:
        """One native call, if the last program serves. The tensors that have `keys` are in `state`, and go there."""
        usual = self._usual
        if usual is None or (usual.fixed and not (type(inputs) is dict and usual.has_same_constants(inputs))):
            return None
        try:
            return usual.native.run(inputs, out, workspaces, keys, state)
        except RunFault:
            return None  # the long way finds the same fault, and names its node

    def run(
        self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None, state: Values, workspaces: Workspaces
    ) -> Values:
        results = self.run_as_usual(
            inputs | state if state and type(inputs) is dict else inputs, out, workspaces, {}, {}
        )
        if results is not None:
            return results
        values = self.checked(inputs) | state | self._hidden()
        if out is not None:
            check_names("output", out, self.outputs, complete=False)
        waiting = dict(out or {})  # arrays that are filled by a copy, at the end
        busy = [inputs[spec.name] for spec in self.inputs] if out else []

        def targets(program: Program, fit: Fit) -> Values:
            direct, types = {}, program.output_types(fit)
            for output, name in ((held_name(cache.output), held_name(cache.input)) for cache in self.caches):
                if output in types:
                    direct[output] = with_room(
                        types[output], values[name] if program.appends.get(output) == name else None
                    )
            for name, result in types.items():
                if name in waiting and _checked_out(name, waiting[name], result, busy).flags.aligned:
                    direct[name] = waiting.pop(name)
                    busy.append(direct[name])
            return direct

        self._execution(workspaces, False).run(self._running, values, targets if waiting or self.caches else None)
        latest = self._running.latest()
        if latest and latest.program.is_whole and latest.program.results == self._names:
            self._usual = None if self._keys or self.caches else latest.program
        for name, array in waiting.items():
            _checked_out(name, array, TensorType.of(values[name]), busy)[...] = values[name]
            values[name] = array
            busy.append(array)
        return {name: values[name] for name in self._names}

    def profile(self, inputs: Mapping[str, Array], workspaces: Workspaces) -> list[Layer]:
        execution = self._execution(workspaces, True)
        execution.run(self._running, self.checked(inputs) | self.initial | self._hidden())
        return execution.timings or []

    def weight_bytes(self) -> int:
        """All that is held for any size so far: the file where it is kept, constants, and packed weights."""
        arrays, caches = list[Array](), dict[int, WeightCache]()
        parts = {self._first, self._running, *(other._running for other in self._growing.values())}
        for work, programs in (each for part in parts for each in part.with_all_after()):
            arrays += work.constants.values()
            for program in programs:
                arrays += program.constants
                caches |= program.packed
        return bytes_held(arrays) + sum(cache.bytes for cache in caches.values())

    def checked(self, inputs: Mapping[str, Array]) -> Values:
        check_names("input", inputs, self.inputs, complete=True)
        return {spec.name: dense(checked_input(spec, inputs[spec.name])) for spec in self.inputs}

    def _hidden(self) -> Values:
        return {self._keys: np.zeros(*KEYS)} if self._keys else {}

    def _execution(self, workspaces: Workspaces, timed: bool) -> Execution:
        randomness = Randomness(self._keys, self._seed, next(self._calls)) if self._keys else None
        return Execution(self._options.limits, workspaces, randomness, timed)


def _checked_out(name: str, array: object, result: TensorType, busy: Sequence[Array]) -> Array:
    try:
        return check_out("run", array, result, busy)
    except Error as error:
        raise type(error)(f"output {quoted(name)}: {str(error).removeprefix('run: ')}") from None
