"""A whole graph, checked and ready to run on arrays by name."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pineon._native import Fit, WeightCache, Workspaces
from pineon.compiler.execution import Execution, Randomness, Values
from pineon.compiler.parts import Part
from pineon.compiler.program import Layer, Options, Program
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

    def __init__(self, graph: Graph, options: Options, seed: int | None) -> None:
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
        weights = Weights(shared=bool(self.variables) or not is_fixed(self.inputs))
        weights.adopt(graph.constants.values())
        self._first = Part(
            Work(nodes, graph.constants, ports, self._names, graph.declared, is_whole=True), options, weights
        )
        self._compiles_once = not weights.shared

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
        if self._compiles_once:
            self._first.forget_work()
        return Fitted(variant.program, fit)

    def run(
        self, inputs: Mapping[str, Array], out: Mapping[str, Array] | None, state: Values, workspaces: Workspaces
    ) -> Values:
        if (usual := self._usual) and type(inputs) is dict:
            everything = inputs | state if state else inputs
            try:
                if (results := usual.native.run(everything, out, workspaces)) is not None:
                    return results
            except RunFault:
                pass  # the long way finds the same fault, and names its node
        values = self._checked(inputs) | state | self._hidden()
        if out is not None:
            check_names("output", out, self.outputs, complete=False)
        waiting = dict(out or {})  # arrays that are filled by a copy, at the end
        busy = [inputs[spec.name] for spec in self.inputs] if out else []

        def targets(program: Program, fit: Fit) -> Values:
            if program.is_whole and program.results == self._names and not self._keys:
                self._usual = program
            direct = {}
            for name, result in program.output_types(fit).items() if waiting else ():
                if name in waiting and _checked_out(name, waiting[name], result, busy).flags.aligned:
                    direct[name] = waiting.pop(name)
                    busy.append(direct[name])
            return direct

        self._execution(workspaces, False).run(self._first, values, targets)
        for name, array in waiting.items():
            _checked_out(name, array, TensorType.of(values[name]), busy)[...] = values[name]
            values[name] = array
            busy.append(array)
        return {name: values[name] for name in self._names}

    def profile(self, inputs: Mapping[str, Array], workspaces: Workspaces) -> list[Layer]:
        execution = self._execution(workspaces, True)
        execution.run(self._first, self._checked(inputs) | self.initial | self._hidden())
        return execution.timings or []

    def weight_bytes(self) -> int:
        """All that is held for any size so far: the file where it is kept, constants, and packed weights."""
        arrays, caches = list[Array](), dict[int, WeightCache]()
        for work, programs in self._first.with_all_after():
            arrays += work.constants.values()
            for program in programs:
                arrays += program.constants
                caches |= program.packed
        return bytes_held(arrays) + sum(cache.bytes for cache in caches.values())

    def _checked(self, inputs: Mapping[str, Array]) -> Values:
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
