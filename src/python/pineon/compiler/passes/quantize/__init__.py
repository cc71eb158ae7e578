"""Turns DequantizeLinear, a float operator and QuantizeLinear into one node that works on the 8-bit tensors."""

from __future__ import annotations

from pineon.compiler.passes.quantize import arithmetic, layers, moves
from pineon.compiler.passes.quantize.signs import carry_signed
from pineon.compiler.passes.quantize.tables import Tables
from pineon.compiler.rewriting import Editor
from pineon.compiler.rewriting.fusions import apply


def fuse_quantized(g: Editor) -> None:
    """It goes in order, since a fusion leaves the next its 8-bit input. What none takes stays, and runs in float32."""
    if g.has("Conv"):
        carry_signed(g)
    tables, present = Tables(g), g.ops()
    fusions = {op: own for each in (moves, layers, arithmetic) for op, own in each.fusions.by_last_op(present).items()}
    for node in g.nodes:
        if g.holds(node) and not tables.absorb(node):
            apply(fusions.get(node.op, ()), g, node)
    g.sweep()
