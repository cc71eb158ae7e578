"""Folds what tracing leaves: 8-bit weights of float layers, and tensors of free sizes that hold one number."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting import ABSENT, Editor, Fusions, Node, constant, op, tensor, traits
from pineon.compiler.rewriting.ramps import is_float32
from pineon.native.base import Array
from pineon.shapes.dims import always_equal

_weights, _neutrals = Fusions(), Fusions()
x = tensor("x")
_ZERO = constant("", lambda array: array.size == 1 and array.item() == 0)
_ONE = constant("", lambda array: array.size == 1 and array.item() == 1)


def fold_constants(g: Editor) -> None:
    _weights(g)
    if g.has("ConstantOfShape"):
        _fold_uniform(g)
    _neutrals(g)


@_weights.on(op("DequantizeLinear", constant(), constant(), constant() | ABSENT, ...))
def _dequantized(g: Editor, node: Node) -> None:
    weights = g.value(node)
    g.budget.hold_array(weights)
    g.replace_by_constant(node, weights)


def _fold_uniform(g: Editor) -> None:
    """Exporters write `zeros_like(x)` for what a model has no use for, such as the speaker of a single voice."""
    numbers: dict[str, Array] = {}
    for node in g.nodes:
        y, filled = node.outputs[0], [name for name in node.inputs if name in numbers]
        if not (y and g.holds(node) and is_float32(g, node)):
            continue
        if node.op == "ConstantOfShape":
            numbers[y] = np.asarray(node.attributes.get("value", 0), np.float32).reshape(())
        elif traits(node).keeps in ("all", "some") and node.inputs[0] in numbers:
            numbers[y] = numbers[node.inputs[0]]
        elif filled == node.inputs and traits(node).reads == "element":
            numbers[y] = g.value(Node(node.op, [g.constant(numbers[name]) for name in filled], [y], node.attributes))
        elif traits(node).arithmetic and filled:
            position = node.inputs.index(filled[0])
            if always_equal(g.shape(node.inputs[1 - position]), g.shape(y)):
                g.set_input(node, position, g.constant(numbers[filled[0]]))
    g.sweep()


@_neutrals.on(x + _ZERO | x - _ZERO | x * _ONE | x / _ONE)
def _neutral(g: Editor, node: Node, x: str) -> None:
    if is_float32(g, node) and always_equal(g.shape(x), g.shape(node.outputs[0])):
        g.forward(node.outputs[0], x)
