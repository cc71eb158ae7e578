"""Recognises SiLU, hard-swish and GELU where an exporter has spelled them out, and `x + x * gate`."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.ramps import Ramp, is_float32, ramp_of
from pineon.graph.nodes import Node

_LONGEST_SPELLING = 4
_HARD_SIGMOID = Ramp(1 / 6, 0.5, 0.0, 1.0)


def recognize_activations(g: Editor) -> None:
    for node in g.find("Mul"):
        if is_float32(g, node) and not node.attributes and not any(name in g.constants for name in node.inputs):
            _ = _gated(g, node, *node.inputs) or _gated(g, node, *node.inputs[::-1])
    for node in g.find("Add"):
        if is_float32(g, node):
            _ = _excited(g, node, *node.inputs) or _excited(g, node, *node.inputs[::-1])


def _ramps_to(g: Editor, name: str) -> dict[str, Ramp]:
    """Each tensor from which ramps alone lead to this one, with what they come to."""
    found = {name: Ramp()}
    while len(found) <= _LONGEST_SPELLING and (step := ramp_of(g, g.producer(name))):
        found[step[0]] = step[1].then(found[name])
        name = step[0]
    return found


def _gate(g: Editor, x: str, gates: dict[str, Ramp]) -> tuple[str, float] | None:
    """The activation that is `x` times this gate, but for a factor."""
    if x in gates:
        factor = gates[x].high
        hard = 0 < factor < math.inf and gates[x].near(_HARD_SIGMOID.then(Ramp(factor)))
        return ("HardSwish", factor) if hard else None
    curved, outer = next(reversed(gates.items()))
    curve = g.producer(curved, "Sigmoid", "Erf")
    inner = _ramps_to(g, curve.inputs[0]).get(x) if curve else None
    if curve is None or inner is None:
        return None
    if curve.op == "Sigmoid" and inner == Ramp() and outer == Ramp(outer.scale):
        return "Silu", outer.scale
    if curve.op == "Erf" and inner.near(Ramp(math.sqrt(0.5))) and outer.near(Ramp(outer.scale, outer.scale)):
        return "Gelu", 2 * outer.scale
    return None


def _gated(g: Editor, product: Node, value: str, gate: str) -> bool:
    gates = _ramps_to(g, gate)
    for x, ramp in _ramps_to(g, value).items():
        match = _gate(g, x, gates) if ramp == Ramp(ramp.scale) else None
        if match is None:
            continue
        op, factor, last = match[0], match[1] * ramp.scale, product
        reader = g.only_reader(product.outputs[0])
        step = ramp_of(g, reader)
        if reader and step and step[1] == Ramp(step[1].scale):
            factor, last = factor * step[1].scale, reader
        if math.isclose(factor, 1, rel_tol=1e-5):
            g.replace(last, Node(op, [x], last.outputs, name=product.name))
        else:
            operands = [g.add(op, [x], None, product, g.types[x]), g.constant(np.array(factor, np.float32))]
            g.replace(last, Node("Mul", operands, last.outputs, name=last.name))
        return True
    return False


def _excited(g: Editor, total: Node, x: str, scaled: str) -> bool:
    """`x * (gate + 1)` passes over `x` once, and the addition to the small gate fuses into the layer that makes it."""
    product = g.producer(scaled, "Mul")
    if product is None or product.attributes or g.only_reader(scaled) is not total or x not in product.inputs:
        return False
    gate = product.inputs[1 - product.inputs.index(x)]
    if gate in g.constants or g.types[gate].size >= g.types[x].size:
        return False
    raised = g.add("Add", [gate, g.constant(np.array(1, np.float32))], None, total, g.types[gate])
    g.replace(total, Node("Mul", [x, raised], total.outputs, total.attributes, total.name))
    return True
