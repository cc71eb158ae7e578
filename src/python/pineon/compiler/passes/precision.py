"""`precision="fp16"`: the layers with weights, and what lies between them, store and compute in float16.

What comes before the first layer or after the last stays float32. That is where models normalise pixels, decode boxes
and take the softmax of their scores; it is little of the work, and needs the range and the digits.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.compiler.passes.growth import out_of_half_range
from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.layers import BIAS, LAYERS
from pineon.definitions.registry import require
from pineon.graph.nodes import Node
from pineon.native.base import Array, TensorType
from pineon.weights.weight import fact

FLOAT32, FLOAT16 = np.dtype(np.float32), np.dtype(np.float16)
_SMALLEST, _LARGEST = float(np.finfo(np.float16).tiny), float(np.finfo(np.float16).max)


def use_half_precision(g: Editor) -> None:
    nodes = g.nodes
    feed_layers: set[str] = set()
    for node in reversed(nodes):
        if node.op in LAYERS or not feed_layers.isdisjoint(node.outputs):
            feed_layers.update(filter(None, node.inputs))

    too_wide = out_of_half_range(g, nodes)
    # A divisor's epsilon is too small for float16.
    exact = {node for node in nodes if node.op == "Div" and node.inputs[1] not in g.constants}
    exact |= {node for node in nodes if not too_wide.isdisjoint(node.inputs + node.outputs)}
    exact |= _before_a_vocoder(g, nodes)
    halves: dict[str, str] = {}  # for a float32 tensor, the float16 one with its values
    widened: set[str] = set()  # the float32 tensors that are only copies of those
    for node in nodes:
        x = node.input(0)
        if node.op == "Cast" and (g.types[x].dtype, g.types[node.outputs[0]].dtype) == (FLOAT16, FLOAT32):
            halves[node.outputs[0]] = x
            widened.add(node.outputs[0])
        elif node.op == "Cast" and x in widened and g.types[node.outputs[0]].dtype == FLOAT16:
            g.forward(node.outputs[0], halves[x])
        elif node in exact:
            continue
        elif node.op in LAYERS or (
            not widened.isdisjoint(node.inputs)
            and (not feed_layers.isdisjoint(node.outputs) or _only_reshapes_for_half(g, node))
        ):
            _narrow(g, node, halves, widened)
    g.sweep()


def _only_reshapes_for_half(g: Editor, node: Node) -> bool:
    reader = g.only_reader(node.outputs[0]) if node.op == "Reshape" else None
    return bool(reader and reader.op == "Cast" and g.types[reader.outputs[0]].dtype == FLOAT16)


def _before_a_vocoder(g: Editor, nodes: Sequence[Node]) -> set[Node]:
    """All that leads to a signal's first upsampling. It sets the phase of a waveform, which magnifies its errors."""
    first = next((node for node in nodes if node.op == "ConvTranspose" and len(g.shape(node.inputs[0])) == 3), None)
    found, read = set[Node](), {*first.inputs} if first else set()
    for node in reversed(nodes):
        if node is first or not read.isdisjoint(filter(None, node.outputs)):
            found.add(node)
            read.update(node.inputs)
    return found


def _largest(array: Array) -> float:
    return float(max(array.max(), -array.min()))


def _fits(g: Editor, node: Node, position: int) -> bool:
    array = g.constants.get(node.inputs[position])
    if array is None or array.dtype != FLOAT32 or not array.size:
        return True
    largest = fact(_largest, array)
    return bool(largest <= _LARGEST and (not 0 < largest < _SMALLEST or (node.op in LAYERS and position == BIAS)))


def _narrow(g: Editor, node: Node, halves: dict[str, str], widened: set[str]) -> None:
    allowed = require(node.op).traits.half
    positions = [n for n, name in enumerate(node.inputs) if name and n in allowed and g.types[name].dtype == FLOAT32]
    if not positions or not all(_fits(g, node, position) for position in range(len(node.inputs))):
        return
    if node.op not in LAYERS and widened.isdisjoint(node.inputs[n] for n in positions):
        return
    inputs = list(node.inputs)
    for position in positions:
        name = inputs[position]
        if name in g.constants:
            inputs[position] = g.constant(g.constants[name].astype(FLOAT16))
            continue
        if name not in halves or not (name in widened or g.producer(halves[name])):
            halves[name] = g.add("Cast", [name], {"to": FLOAT16}, node, TensorType(g.shape(name), FLOAT16))
        inputs[position] = halves[name]
    narrow = Node(node.op, inputs, [name and g.fresh() for name in node.outputs], node.attributes, node.name)
    g.insert(narrow)
    for old, new in zip(node.outputs, narrow.outputs, strict=True):
        if old and g.types[new].dtype != g.types[old].dtype:
            wide = g.add("Cast", [new], {"to": FLOAT32}, node, g.types[old])
            halves[wide] = new
            widened.add(wide)
            new = wide
        if old:
            g.forward(old, new)
