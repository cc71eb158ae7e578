"""Finds the tensors that may leave float16's range though a network's activations stay within it.

Each tensor has a degree: activations that are k times larger make it `k ** degree` times larger. A variance has degree
2, and its square root 1 again. So a norm is recognised however it is spelled, as is any other product of activations.
"""

from __future__ import annotations

from collections.abc import Sequence

from pineon.compiler.rewriting.editor import RESIDUAL, WEIGHTS, Editor
from pineon.definitions.registry import traits
from pineon.graph.nodes import Node

_LONG_SUM = 0.01  # puts a sum out of range, and is forgotten once something is divided by it
_STEEP = 8.0  # stands for exponential growth
_LARGEST_BOUND = 16


def out_of_half_range(g: Editor, nodes: Sequence[Node]) -> set[str]:
    degrees = dict.fromkeys(g.constants, 0.0)
    for node in nodes:
        given = [degrees.get(name, 1.0) if name and g.types[name].dtype.kind == "f" else 0.0 for name in node.inputs]
        degrees |= dict.fromkeys(node.outputs, 0.0 if _is_bounded(g, node) else _degree(g, node, given))
    return {name for name, degree in degrees.items() if name and not _fits(degree)}


def _fits(degree: float) -> bool:
    return -0.5 < degree <= 1


def _degree(g: Editor, node: Node, given: list[float]) -> float:
    if traits(node).layer == "float":
        return max([1.0 if node.input(WEIGHTS) in g.constants else given[0] + given[WEIGHTS], *given[RESIDUAL:]])
    if node.op in ("Mul", "Div"):
        return given[0] + (given[1] if node.op == "Mul" else -given[1])
    if node.op == "Pow" and (exponent := g.constants.get(node.inputs[1])) is not None and exponent.size == 1:
        return given[0] * float(exponent.item())
    widest = max(given, key=lambda degree: (not _fits(degree), abs(degree)), default=0.0)
    match traits(node).growth:
        case "sum":
            return max(widest, 1.0) + _LONG_SUM
        case "exponential":
            return _STEEP
        case "reset":
            return 1.0
        case power:
            return widest * power


def _is_bounded(g: Editor, node: Node) -> bool:
    bounds = node.attributes.get("clamp") or traits(node).bounds
    if epilogue := node.attributes.get("epilogue"):
        gate = epilogue.function == "sigmoid" and epilogue.residual != "after"
        bounds = (epilogue.shift, epilogue.shift + epilogue.scale) if gate else (epilogue.low, epilogue.high)
    elif node.op == "Clip" and all(node.input(n) in g.constants for n in (1, 2)):
        bounds = [g.constants[name].item() for name in node.inputs[1:]]
    return all(abs(bound) <= _LARGEST_BOUND for bound in bounds)
