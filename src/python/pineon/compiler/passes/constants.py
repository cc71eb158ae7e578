"""Folds what tracing leaves: 8-bit weights of float layers, and tensors of free sizes that hold one number."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.ramps import ARITHMETIC, is_float32
from pineon.definitions.registry import require
from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.shapes.dims import always_equal


def fold_constants(g: Editor) -> None:
    for node in g.find("DequantizeLinear"):
        if all(name in g.constants for name in node.inputs if name):
            g.fold(node)
    if g.has("ConstantOfShape"):
        _fold_uniform(g)
    for node in g.find(*ARITHMETIC):
        _drop_neutral(g, node)


def _fold_uniform(g: Editor) -> None:
    """Exporters write `zeros_like(x)` for what a model has no use for, such as the speaker of a single voice."""
    numbers: dict[str, Array] = {}
    for node in g.nodes:
        y, filled = node.outputs[0], [name for name in node.inputs if name in numbers]
        if not (y and g.holds(node) and is_float32(g, node)):
            continue
        if node.op == "ConstantOfShape":
            numbers[y] = np.asarray(node.attributes.get("value", 0), np.float32).reshape(())
        elif node.op in ("Transpose", "Reshape", "Slice") and node.inputs[0] in numbers:
            numbers[y] = numbers[node.inputs[0]]
        elif filled == node.inputs and require(node.op).traits.reads == "element":
            numbers[y] = g.value(Node(node.op, [g.constant(numbers[name]) for name in filled], [y], node.attributes))
        elif node.op in ARITHMETIC and filled:
            position = node.inputs.index(filled[0])
            if always_equal(g.shape(node.inputs[1 - position]), g.shape(y)):
                g.set_input(node, position, g.constant(numbers[filled[0]]))
    g.sweep()


def _drop_neutral(g: Editor, node: Node) -> None:
    for position in (0, 1) if node.op in ("Add", "Mul") else (1,):
        operand, x, y = g.constants.get(node.inputs[position]), node.inputs[1 - position], node.outputs[0]
        is_neutral = operand is not None and operand.size == 1 and operand.item() == (node.op in ("Mul", "Div"))
        if is_neutral and not node.attributes and is_float32(g, node) and always_equal(g.shape(x), g.shape(y)):
            return g.forward(y, x)
    return None
