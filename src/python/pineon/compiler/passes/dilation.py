"""Turns TensorFlow's SpaceToBatch, convolution, BatchToSpace back into one dilated convolution."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.windows import resolved_padding, set_padding
from pineon.definitions.registry import require
from pineon.graph.nodes import Node
from pineon.native.base import TensorType
from pineon.shapes.arguments import pair
from pineon.shapes.windows import pads_of

_QUANTIZING = ("QuantizeLinear", "DequantizeLinear")


def restore_dilation(g: Editor) -> None:
    for split in g.find("SpaceToBatch"):
        chain = list(_chain(g, split))
        layers = [node for node in chain if node.op == "Conv"]
        if len(layers) == 1 and chain[-1].op == "BatchToSpace" and _fills_with_zero(g, split, chain, layers[0]):
            _dilate(g, split, chain[:-1], layers[0], chain[-1])


def _chain(g: Editor, node: Node) -> Iterator[Node]:
    """The nodes that follow one another alone, while they are convolutions or treat every pixel alike."""
    while node.op != "BatchToSpace" and (reader := g.only_reader(node.outputs[0])):
        x, others = reader.inputs[0], list(filter(None, reader.inputs[1:]))
        if x != node.outputs[0] or x in others:
            return
        if reader.op not in ("Conv", "BatchToSpace"):
            uniform = reader.op in _QUANTIZING or require(reader.op).traits.reads == "element"
            largest = 1 if reader.op in _QUANTIZING else g.shape(x)[-1]
            if not uniform or g.shape(reader.outputs[0]) != g.shape(x):
                return
            if any(math.prod(g.shape(name)[:-1]) > 1 or g.types[name].size > largest for name in others):
                return
        yield (node := reader)


def _fills_with_zero(g: Editor, split: Node, chain: list[Node], layer: Node) -> bool:
    value, first = split.attributes.get("value", 0), chain[0]
    if first is layer:
        return bool(value == 0)
    zero = first.input(2)
    if first.op != "DequantizeLinear" or chain[1] is not layer or (zero and zero not in g.constants):
        return False
    return bool(value == (g.constants[zero].item() if zero else 0))


def _dilate(g: Editor, split: Node, chain: list[Node], layer: Node, join: Node) -> None:
    get = layer.attributes.get
    block = pair(split.op, "block", split.attributes["block"])
    if get("layout") != "NHWC" or block != pair(join.op, "block", join.attributes["block"]) or layer.input(3):
        return
    if any(map(any, resolved_padding(g, layer) or ())) or any(stride != 1 for stride in get("strides") or ()):
        return
    pads = pads_of(split.op, "padding", split.attributes.get("padding", 0))
    crops = pads_of(join.op, "crops", join.attributes.get("crops", 0))
    padding = tuple((pad.before - crop.before, pad.after - crop.after) for pad, crop in zip(pads, crops, strict=True))
    if min(map(min, padding)) < 0 or not g.types[split.inputs[0]].size:
        return
    set_padding(layer, padding)
    layer.attributes["dilations"] = tuple(b * d for b, d in zip(block, get("dilations") or (1, 1), strict=True))
    shape = g.shape(split.inputs[0])
    for node in chain:
        shape = g.shape(join.outputs[0]) if node is layer else shape
        g.types[node.outputs[0]] = TensorType(shape, g.types[node.outputs[0]].dtype)
    g.forward(split.outputs[0], split.inputs[0])
    g.forward(join.outputs[0], join.inputs[0])
