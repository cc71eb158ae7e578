"""The checks on a session's arguments, for when the extension has found them unusual."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pineon.errors import ArgumentError, DTypeError, Error, ShapeError
from pineon.graph.inputs import check_names, checked_input
from pineon.graph.problems import quoted
from pineon.graph.specs import TensorSpec, held_name, is_fixed
from pineon.native.base import Array
from pineon.native.checks import check_apart, dense
from pineon.runtime.description import Description
from pineon.shapes.arguments import shown


def checked_feedback(feedback: object, model: Description) -> dict[str, str]:
    if not isinstance(feedback, Mapping) or not all(isinstance(name, str) for name in feedback.values()):
        raise ArgumentError(f"session: feedback must be a dict from outputs' names to inputs', not {shown(feedback)}")
    check_names("output", feedback, model.outputs, complete=False)
    check_names("input", dict.fromkeys(feedback.values()), model.inputs, complete=False)
    if len({*feedback.values()}) < len(feedback):
        raise ArgumentError(f"session: feedback feeds an input from two outputs: {shown(feedback)}")
    outputs, inputs = ({spec.name: spec for spec in specs} for specs in (model.outputs, model.inputs))
    for y, x in ((outputs[output], inputs[name]) for output, name in feedback.items()):
        pair = f"session: feedback cannot feed output {quoted(y.name)} to input {quoted(x.name)}"
        if x.dtype != y.dtype:
            raise DTypeError(f"{pair}: one is {y.dtype} and the other {x.dtype}")
        if is_fixed([x, y]) and x.shape != y.shape:
            raise ShapeError(f"{pair}: one has shape {y.shape} and the other {x.shape}")
    return dict(feedback)


def usual_inputs(
    given: Any,
    model: Description,
    feedback: Mapping[str, str],
    orders: Mapping[str, Sequence[int]],
    state: Mapping[str, Array],
) -> dict[str, Array]:
    """Dense and aligned. A cache that has one of the `orders` comes as the session holds it."""
    specs = [*model.inputs]
    if isinstance(given, Mapping):
        given = {name: value for name, value in given.items() if name not in model.unused_inputs}
        specs += [spec for spec in model.optional_inputs if spec.name in given]
    check_names("input", given, specs, complete=False)
    for spec in specs:
        if spec.name in feedback.values() and spec.name not in given:
            _check_fed_back(spec, orders.get(spec.name), state)
    specs = [spec for spec in specs if spec.name in given or spec.name not in feedback.values()]
    check_names("input", given, specs, complete=True)
    arrays = {spec.name: checked_input(spec, given[spec.name]) for spec in specs}
    held = {held_name(name): arrays.pop(name).transpose(order) for name, order in orders.items() if name in arrays}
    return {name: dense(array) for name, array in (arrays | held).items()}


def _check_fed_back(spec: TensorSpec, order: Sequence[int] | None, state: Mapping[str, Array]) -> None:
    value = state.get(spec.name if order is None else held_name(spec.name))
    if value is None:
        raise ArgumentError(
            f"input {quoted(spec.name)} is fed back, but its shape {spec.shape} is free, so it cannot start as "
            "zeros; give it with the first call, and after each reset()"
        )
    checked_input(spec, value if order is None else value.transpose(np.argsort(order)))


def usual_outputs(out: Any, specs: Sequence[TensorSpec], inputs: Mapping[str, Any]) -> dict[str, Array] | None:
    """The extension sees only copies of some of the `inputs`, so it cannot tell that `out` overlaps those."""
    if out is None:
        return None
    check_names("output", out, specs, complete=False)
    arrays = [value for value in inputs.values() if isinstance(value, np.ndarray)]
    for name, array in out.items():
        try:
            check_apart("run", array, arrays if isinstance(array, np.ndarray) else ())
        except Error as error:
            raise type(error)(f"output {quoted(name)}: {str(error).removeprefix('run: ')}") from None
    return dict(out)
