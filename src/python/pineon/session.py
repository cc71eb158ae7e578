"""`Session`: one stream's state."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pineon._native import Workspaces
from pineon.compiler.caches import held_name
from pineon.compiler.compiled import Compiled, is_fixed
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.graph.inputs import by_position, check_names, checked_input, in_order
from pineon.graph.problems import quoted
from pineon.graph.specs import TensorSpec
from pineon.native.base import Array
from pineon.shapes.arguments import shown

if TYPE_CHECKING:
    from pineon.compiler.overlap import Overlap

Arrays = Mapping[str, Array]
_T = TypeVar("_T")


def all_or_nothing(state: dict[Any, Array], call: Callable[..., _T], *arguments: Any) -> _T:
    """Puts `state` back if the call raises. Ctrl-C may come after the work is done, on the way out."""
    before = state.copy()
    try:
        return call(*arguments)
    except BaseException:
        state.clear()
        state.update(before)
        raise


class Session:
    """A model's variables, its fed-back tensors and an arena, for one thread at a time. Get one from `model.session`.

    A call changes the state only once it has succeeded.
    """

    def __init__(
        self,
        compiled: Compiled,
        feedback: Mapping[str, str] | None,
        choose: Callable[[Arrays], tuple[Compiled, Arrays]] | None = None,
        overlap: Overlap | None = None,
    ) -> None:
        feedback = _checked_feedback({} if feedback is None else feedback, compiled)
        self._specs = compiled.inputs
        self._fed_back = {spec.name: spec for spec in compiled.inputs if spec.name in feedback.values()}
        self.inputs = [spec for spec in compiled.inputs if spec.name not in self._fed_back]
        self.outputs = [spec for spec in compiled.outputs if spec.name not in feedback]
        self._compiled = compiled if choose else compiled.growing_in_place(feedback)
        self._choose, self._overlap = choose, None if self._compiled.caches else overlap
        held = {name for cache in self._compiled.caches for name in (cache.output, cache.input)}
        self._feedback = {
            held_name(output) if output in held else output: held_name(name) if name in held else name
            for output, name in feedback.items()
        }
        self._keys: dict[str, Hashable] = {name: v.key for v in compiled.variables for name in (v.before, v.after)}
        self._keys |= {each: (name,) for output, name in self._feedback.items() for each in (output, name)}
        self._workspaces = Workspaces()
        # Variables by key, and fed-back inputs by (name,). A variable that is not here has its initial value.
        self.state: dict[Any, Array] = {}
        self.reset()

    @property
    def arena_bytes(self) -> int:
        return self._workspaces.bytes

    def reset(self) -> None:
        """Forgets all earlier calls."""
        self.state.clear()
        self.state.update({(name,): _zeros(spec) for name, spec in self._fed_back.items() if is_fixed([spec])})
        if self._overlap:
            self._overlap.reset()

    def run(self, inputs: Arrays, out: Arrays | None = None) -> dict[str, Array]:
        """As `Model.run`. A fed-back input need not be given, and giving it sets it. Its output is not returned."""
        return all_or_nothing(self.state, self._run, inputs, out)

    def __call__(self, *inputs: Array) -> Any:
        """Takes the inputs that are not fed back, or else all of them, in order."""
        specs = self._specs if len(inputs) == len(self._specs) else self.inputs
        return all_or_nothing(self.state, lambda: in_order(self._run(by_position(inputs, specs), None), self.outputs))

    def __copy__(self) -> Session:
        """Another stream, which goes on from where this one is."""
        other = object.__new__(Session)
        vars(other).update(vars(self), _workspaces=Workspaces(), _overlap=copy.copy(self._overlap))
        other.state = {key: array.copy() for key, array in self.state.items()}
        return other

    def __deepcopy__(self, memo: object) -> Session:
        return self.__copy__()

    def _run(self, inputs: Arrays, out: Arrays | None) -> dict[str, Array]:
        compiled = self._compiled
        if not (self._choose or self._overlap):
            results = compiled.run_as_usual(inputs, out, self._workspaces, self._keys, self.state)
            if results is not None:
                return results
        if self._feedback:
            if out is not None:
                check_names("output", out, self.outputs, complete=False)
            inputs = self._with_fed_back(inputs) if isinstance(inputs, Mapping) else inputs
        if self._choose:
            compiled, inputs = self._choose(inputs)
        if self._overlap and compiled is self._compiled:
            results = self._overlap.run(inputs, out, self._workspaces)
        else:
            state = {v.before: self.state.get(v.key, compiled.initial[v.before]) for v in compiled.variables}
            results = compiled.run(inputs, out, state, self._workspaces)
        fed = {(name,): results.pop(output) for output, name in self._feedback.items()}
        self.state.update(fed | {variable.key: results.pop(variable.after) for variable in compiled.variables})
        return results

    def _with_fed_back(self, given: Arrays) -> Arrays:
        check_names("input", given, self._specs, complete=False)
        inputs = {name: self.state[name,] for name in self._feedback.values() if (name,) in self.state} | dict(given)
        for _, name, order in self._compiled.caches:
            if name in inputs:
                inputs[held_name(name)] = checked_input(self._fed_back[name], inputs.pop(name)).transpose(order).copy()
        for spec in self._fed_back.values():
            if spec.name not in inputs and held_name(spec.name) not in inputs:
                raise ArgumentError(
                    f"input {quoted(spec.name)} is fed back, but its shape {spec.shape} is free, so it cannot start as "
                    "zeros; give it with the first call, and after each reset()"
                )
        return inputs


def _zeros(spec: TensorSpec) -> Array:
    q = spec.quantization
    return np.full(np.array(spec.shape, int), q.zero_point if q is not None and q.axis is None else 0, spec.dtype)


def _checked_feedback(feedback: object, compiled: Compiled) -> dict[str, str]:
    if not isinstance(feedback, Mapping) or not all(isinstance(name, str) for name in feedback.values()):
        raise ArgumentError(f"session: feedback must be a dict from outputs' names to inputs', not {shown(feedback)}")
    check_names("output", feedback, compiled.outputs, complete=False)
    check_names("input", dict.fromkeys(feedback.values()), compiled.inputs, complete=False)
    if len({*feedback.values()}) < len(feedback):
        raise ArgumentError(f"session: feedback feeds an input from two outputs: {shown(feedback)}")
    outputs, inputs = ({spec.name: spec for spec in specs} for specs in (compiled.outputs, compiled.inputs))
    for y, x in ((outputs[output], inputs[name]) for output, name in feedback.items()):
        pair = f"session: feedback cannot feed output {quoted(y.name)} to input {quoted(x.name)}"
        if x.dtype != y.dtype:
            raise DTypeError(f"{pair}: one is {y.dtype} and the other {x.dtype}")
        if is_fixed([x, y]) and x.shape != y.shape:
            raise ShapeError(f"{pair}: one has shape {y.shape} and the other {x.shape}")
    return dict(feedback)
