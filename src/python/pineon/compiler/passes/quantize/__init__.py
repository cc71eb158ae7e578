"""Turns DequantizeLinear, a float operator and QuantizeLinear into one node that works on the 8-bit tensors."""

from __future__ import annotations

from collections.abc import Callable

from pineon.compiler.passes.quantize import arithmetic, layers, moves
from pineon.compiler.passes.quantize.signs import carry_signed
from pineon.compiler.passes.quantize.tables import Tables
from pineon.compiler.rewriting.editor import Editor
from pineon.graph.nodes import Node

_RULES: dict[str, Callable[[Editor, Node], None]] = {**moves.RULES, **layers.RULES, **arithmetic.RULES}


def fuse_quantized(g: Editor) -> None:
    """What no rule takes stays as it is, and runs in float32."""
    carry_signed(g)
    tables = Tables(g)
    for node in g.nodes:
        if g.holds(node) and not tables.absorb(node) and node.op in _RULES and node.outputs[0]:
            _RULES[node.op](g, node)
