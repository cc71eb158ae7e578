"""Recognises SiLU, hard-swish, GELU and Mish where an exporter has spelled them out, and `x + x * gate`."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting import Editor, Fusions, Node, op, tensor
from pineon.compiler.rewriting.ramps import Ramp, is_float32, ramp_of, scaling_of

_LONGEST_SPELLING = 4
_HARD_SIGMOID = Ramp(1 / 6, 0.5, 0.0, 1.0)

recognize_activations = Fusions()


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


@recognize_activations.on(tensor("value") * tensor("gate"))
def _gated(g: Editor, product: Node, value: str, gate: str) -> None:
    """Either side may have been scaled, shifted and clamped in any number of ways, which `Ramp` sums up."""
    if not is_float32(g, product) or value in g.constants or gate in g.constants:
        return
    gates = _ramps_to(g, gate)
    for x, ramp in _ramps_to(g, value).items():
        if ramp == Ramp(ramp.scale) and (found := _gate(g, x, gates)):
            _activate(g, product, x, activation=found[0], factor=found[1] * ramp.scale)
            return


def _activate(g: Editor, product: Node, x: str, activation: str, factor: float) -> None:
    last, reader = product, g.only_reader(product.outputs[0])
    if reader and (scaling := scaling_of(g, reader)):
        last, factor = reader, factor * scaling[1]
    if math.isclose(factor, 1, rel_tol=1e-5):
        g.replace(last, activation, [x], origin=product)
    else:
        y = g.add(activation, [x], None, product, g.types[x])
        g.replace(last, "Mul", [y, g.constant(np.array(factor, np.float32))])


@recognize_activations.on(tensor("x") * op("Tanh", op("Softplus", tensor("x"))))
def _mish(g: Editor, product: Node, x: str) -> None:
    if is_float32(g, product):
        g.replace(product, "Mish", [x])


@recognize_activations.on(op("Add", tensor("x"), tensor("x") * tensor("gate"), ...))
def _excited(g: Editor, total: Node, x: str, gate: str) -> None:
    """`x * (gate + 1)` passes over `x` once, and the addition to the small gate fuses into the layer that makes it."""
    if is_float32(g, total) and gate not in g.constants and g.types[gate].size < g.types[x].size:
        raised = g.add("Add", [gate, g.constant(np.array(1, np.float32))], None, total, g.types[gate])
        g.replace(total, "Mul", [x, raised], total.attributes)
