"""Turns TensorFlow's SpaceToBatch, convolution, BatchToSpace back into one dilated convolution."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pineon.compiler.rewriting import RESIDUAL, Editor, Fusions, Node, op, traits
from pineon.compiler.rewriting.windows import is_padded, set_padding
from pineon.native.base import TensorType
from pineon.shapes.arguments import pair
from pineon.shapes.windows import pads_of

restore_dilation = Fusions()


@restore_dilation.on(op("SpaceToBatch", ...))
def _around_convolution(g: Editor, split: Node) -> None:
    chain = list(_chain(g, split))
    layers = [node for node in chain if node.op == "Conv"]
    if len(layers) == 1 and chain[-1].op == "BatchToSpace" and _fills_with_zero(g, split, chain, layers[0]):
        _dilate(g, split, chain[:-1], layers[0], chain[-1])


def _chain(g: Editor, node: Node) -> Iterator[Node]:
    """The nodes that follow one another alone, while they are convolutions or treat every pixel alike."""
    while node.op != "BatchToSpace" and (reader := g.only_reader(node.outputs[0])):
        if node.outputs[0] in reader.inputs[1:]:
            return
        if reader.op not in ("Conv", "BatchToSpace") and not _treats_pixels_alike(g, reader):
            return
        yield (node := reader)


def _treats_pixels_alike(g: Editor, node: Node) -> bool:
    shape, reads = g.shape(node.inputs[0]), traits(node).reads
    if reads not in ("element", "quantized element") or g.shape(node.outputs[0]) != shape:
        return False
    most_numbers, others = shape[-1] if reads == "element" else 1, filter(None, node.inputs[1:])
    return all(math.prod(g.shape(name)[:-1]) <= 1 and g.types[name].size <= most_numbers for name in others)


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
    if get("layout") != "NHWC" or block != pair(join.op, "block", join.attributes["block"]) or layer.input(RESIDUAL):
        return
    if is_padded(g, layer) or any(stride != 1 for stride in get("strides") or ()):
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
