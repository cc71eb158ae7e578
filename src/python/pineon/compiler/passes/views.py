"""Removes Transposes that move nothing, chains of Reshapes, and the cutting of a tensor that is joined up again."""

from __future__ import annotations

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.layers import LAYERS, NARROW_LAYERS
from pineon.compiler.rewriting.transposes import moves_data, order_of
from pineon.graph.nodes import Node

_FUSIBLE = ("Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "Silu", "HardSwish", "Gelu")


def simplify_views(g: Editor) -> None:
    for node in g.find("Transpose"):
        if not moves_data(g.shape(node.inputs[0]), order_of(g, node)):
            _reshape_directly(g, node)
    for node in g.find("Reshape"):
        if g.producer(node.inputs[0], "Reshape"):
            _reshape_directly(g, node)
    for node in g.find("Reshape"):
        _sink(g, node)
    for node in g.find("Concat"):
        _rejoin(g, node)
    g.sweep()


def unflatten_softmax(g: Editor) -> None:
    """Older opsets flatten around a Softmax, which would stop the layout pass, even if the last axis is kept."""
    for node in g.find("Softmax", "LogSoftmax"):
        flat, shape = g.producer(node.inputs[0], "Reshape"), g.shape(node.inputs[0])
        if flat is None or node.attributes.get("axis", -1) not in (-1, len(shape) - 1):
            continue
        x, reader = flat.inputs[0], g.only_reader(node.outputs[0])
        if (
            reader
            and reader.op == "Reshape"
            and g.shape(reader.outputs[0]) == g.shape(x)
            and g.shape(x)[-1:] == shape[-1:]
        ):
            g.replace(reader, Node(node.op, [x], reader.outputs, node.attributes | {"axis": -1}, node.name))


def _reshape_directly(g: Editor, node: Node) -> None:
    g.forward(node.outputs[0], g.reshaped(node.inputs[0], g.shape(node.outputs[0]), node))


def _sink(g: Editor, reshape: Node) -> None:
    """An activation moves ahead of a Reshape that parts it from its layer, so that it can be fused."""
    x, y = reshape.inputs[0], reshape.outputs[0]
    if (
        g.producer(x, *LAYERS, *NARROW_LAYERS)
        and (reader := g.only_reader(y))
        and reader.op in _FUSIBLE
        and len(reader.inputs) == 1
    ):
        g.set_input(reshape, 0, g.add(reader.op, [x], reader.attributes, reader, g.types[x]))
        g.forward(reader.outputs[0], y)


def _rejoin(g: Editor, concat: Node) -> None:
    """Neighbouring slices of one tensor become one part, which may then be written in place as a whole."""
    axis = concat.attributes["axis"] % len(g.shape(concat.outputs[0]))
    runs: list[tuple[str, int, int]] = []
    for name in concat.inputs:
        source, start, stop = name, 0, g.shape(name)[axis]
        if (node := g.producer(name)) and (span := g.span(node)) and span[0] == axis:
            source, start, stop = node.inputs[0], span[1], span[2]
        if runs and (runs[-1][0], runs[-1][2]) == (source, start):
            start = runs.pop()[1]
        runs.append((source, start, stop))
    if len(runs) < len(concat.inputs):
        g.rewire(concat, [g.sliced(source, axis, start, stop, concat) for source, start, stop in runs])
