"""`Session`: one stream's state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pineon._native import Workspaces
from pineon.compiler.compiled import Compiled, is_fixed
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.graph.inputs import by_position, check_names, in_order
from pineon.graph.problems import quoted
from pineon.graph.specs import TensorSpec
from pineon.native.base import Array
from pineon.shapes.arguments import shown

Arrays = Mapping[str, Array]


class Session:
    """A model's variables, its fed-back tensors and an arena, for one thread at a time. Get one from `model.session`.

    A call changes the state only once it has succeeded.
    """

    def __init__(
        self,
        compiled: Compiled,
        feedback: Mapping[str, str] | None,
        choose: Callable[[Arrays], tuple[Compiled, Arrays]] | None = None,
    ) -> None:
        self._compiled, self._choose = compiled, choose
        self._feedback = _checked_feedback({} if feedback is None else feedback, compiled)
        self._fed_back = [spec for spec in compiled.inputs if spec.name in self._feedback.values()]
        self.inputs = [spec for spec in compiled.inputs if spec.name not in self._feedback.values()]
        self.outputs = [spec for spec in compiled.outputs if spec.name not in self._feedback]
        self._workspaces = Workspaces()
        self.variables: dict[str, Array] = {}  # by key; one that is not here has its initial value
        self.reset()

    @property
    def arena_bytes(self) -> int:
        return self._workspaces.bytes

    def reset(self) -> None:
        """Forgets all earlier calls."""
        self.variables.clear()
        self._fed = {spec.name: _zeros(spec) for spec in self._fed_back if is_fixed([spec])}

    def run(self, inputs: Arrays, out: Arrays | None = None) -> dict[str, Array]:
        """As `Model.run`. A fed-back input need not be given, and giving it sets it. Its output is not returned."""
        compiled = self._compiled
        if self._feedback:
            if out is not None:
                check_names("output", out, self.outputs, complete=False)
            if isinstance(inputs, Mapping):
                inputs = {**self._fed, **inputs}
                self._check_started(inputs)
        if self._choose:
            compiled, inputs = self._choose(inputs)
        state = {v.before: self.variables.get(v.key, compiled.initial[v.before]) for v in compiled.variables}
        results = compiled.run(inputs, out, state, self._workspaces)
        fed = {name: results.pop(output) for output, name in self._feedback.items()}
        self.variables.update({variable.key: results.pop(variable.after) for variable in compiled.variables})
        self._fed = fed
        return results

    def __call__(self, *inputs: Array) -> Any:
        """Takes the inputs that are not fed back, or else all of them, in order."""
        specs = self._compiled.inputs if len(inputs) == len(self._compiled.inputs) else self.inputs
        return in_order(self.run(by_position(inputs, specs)), self.outputs)

    def _check_started(self, inputs: Arrays) -> None:
        for spec in self._fed_back:
            if spec.name not in inputs:
                raise ArgumentError(
                    f"input {quoted(spec.name)} is fed back, but its shape {spec.shape} is free, so it cannot start as "
                    "zeros; give it with the first call, and after each reset()"
                )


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
