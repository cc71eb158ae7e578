"""Puts into words what the extension met during a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pineon._native import RunError
from pineon.errors import ArgumentError, Error, ModelError, ShapeError
from pineon.graph.budget import Budget
from pineon.graph.limits import Bounds, over_limit
from pineon.graph.problems import printable, quoted
from pineon.native.base import TensorType
from pineon.native.checks import check_out


def worded(error: RunError, limits: Bounds, inputs: Iterable[Any] = (), out: Mapping[str, Any] | None = None) -> Error:
    match error.args:
        case "fault", name, op, what, value, limit:
            return ArgumentError(f"{_node(op, name)}: {what}: {value} (the limit is {limit})")
        case "condition", name, op, (shape, _):
            return ShapeError(f"{_node(op, name)}: a condition is one value, and not of shape {shape}")
        case "count", name, op, (shape, dtype):
            return ShapeError(f"{_node(op, name)}: the count of turns must be one integer, not {dtype} {shape}")
        case "uneven", name, op, (first, _), (later, _):
            return ShapeError(f"{_node(op, name)}: the turns give outputs of shapes {sorted([first, later])}")
        case "turns", name, turns:
            return over_limit(f"the number of turns, at Loop {quoted(name)},", turns, "turns", limits)
        case "usage", *used:
            return _past_limits(limits, *(min(amount, 2.0**80) if amount >= 0 else 2.0**80 for amount in used))
        case "out", name, type if out and name in out:
            return _unusable(name, TensorType(*type), inputs, out)
    return ModelError(f"the model is malformed: {printable(str(error.args[-1]), 1000)}")


def _node(op: str, name: str) -> str:
    return f"{printable(op)} node {quoted(name)}"


def _past_limits(limits: Bounds, memory: float, scratch: float, multiply_adds: float, cycles: float) -> Error:
    budget = Budget(limits)
    try:
        budget.spend(scratch, multiply_adds, cycles)
        budget.hold(int(memory))
    except Error as error:
        return error
    return over_limit("the work", int(cycles), "multiply_adds", limits)  # by less than a double can tell


def _unusable(name: str, result: TensorType, inputs: Iterable[Any], out: Mapping[str, Any]) -> Error:
    others = [*inputs, *(array for other, array in out.items() if other != name)]
    try:
        check_out("run", out[name], result, [array for array in others if isinstance(array, np.ndarray)])
    except Error as error:
        return type(error)(f"output {quoted(name)}: {str(error).removeprefix('run: ')}")
    return ArgumentError(f"output {quoted(name)}: out changed during the call")
