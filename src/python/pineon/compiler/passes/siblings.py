"""Joins narrow convolutions of one image, such as a detector's heads, whose tiles would each be mostly empty."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pineon.compiler.rewriting import RESIDUAL, WEIGHTS, Editor, Fusions, Node, op, tensor
from pineon.compiler.rewriting.layers import bias_of, is_layer
from pineon.native.layers import Epilogue
from pineon.shapes.arguments import ceil_div

_TILE_BYTES = 32  # of the channels that a GEMM tile makes
_LEAST_DEPTH = 16  # below it, taking the channels apart again costs as much as is saved

join_siblings = Fusions()


@join_siblings.on(op("Conv", tensor("x"), ...))
def _join(g: Editor, first: Node, x: str, half: bool) -> None:
    tile = _TILE_BYTES // (2 if half else 4)

    def is_narrow(layer: Node) -> bool:
        return _can_join(g, layer) and layer.attributes.get("group", 1) == 1 and _outputs(g, layer) < 2 * tile

    if len(g.readers(x)) < 2 or not is_narrow(first) or math.prod(g.shape(first.inputs[WEIGHTS])[1:]) < _LEAST_DEPTH:
        return
    layers = [each for each in g.readers(x) if is_narrow(each) and _are_alike(g, first, each)]
    sizes = [_outputs(g, layer) for layer in layers]
    if ceil_div(sum(sizes), tile) == sum(ceil_div(size, tile) for size in sizes):
        return
    y = _joined(g, x, layers, 1)
    if not any(map(_gives_scores, layers)) and (followers := _depthwise_followers(g, layers)):
        y, layers = _joined(g, y, followers, sum(sizes)), followers
    spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    parts = [_part(g, y, layer, *span) for layer, span in zip(layers, spans, strict=True)]
    for layer, part in zip(layers, parts, strict=True):
        g.forward(layer.outputs[0], part)


def _gives_scores(layer: Node) -> bool:
    """Its siblings give boxes, so its sigmoid is left until they have been taken apart."""
    epilogue: Epilogue = layer.attributes.get("epilogue", Epilogue())
    return epilogue == Epilogue("sigmoid")


def _shared_attributes(layer: Node, groups: int) -> dict[str, Any]:
    dropped = "epilogue" if _gives_scores(layer) else ""
    return {name: value for name, value in layer.attributes.items() if name != dropped} | {"group": groups}


def _part(g: Editor, joined: str, layer: Node, start: int, stop: int) -> str:
    y = g.sliced(joined, len(g.shape(joined)) - 1, start, stop, layer)
    if not _gives_scores(layer):
        return y
    in_a_row = g.reshaped(y, [g.types[y].size], layer)  # which fills the vectors
    return g.reshaped(g.add("Sigmoid", [in_a_row], None, layer), g.shape(y), layer)


def _outputs(g: Editor, layer: Node) -> int:
    return len(g.constants[layer.inputs[WEIGHTS]])


def _can_join(g: Editor, layer: Node) -> bool:
    if layer.op != "Conv" or not is_layer(g, layer) or layer.input(RESIDUAL):
        return False
    return layer.attributes.get("epilogue", Epilogue()).slopes is None


def _are_alike(g: Editor, *layers: Node) -> bool:
    first, *others = ((g.shape(each.inputs[WEIGHTS])[1:], _shared_attributes(each, 0)) for each in layers)
    return all(other == first for other in others)


def _depthwise_followers(g: Editor, layers: Sequence[Node]) -> list[Node]:
    """One for each layer, or none at all."""
    followers = []
    for layer in layers:
        reader = g.only_reader(layer.outputs[0])
        if reader is None or not _can_join(g, reader):
            return []
        if not reader.attributes.get("group", 1) == _outputs(g, reader) == _outputs(g, layer):
            return []
        followers.append(reader)
    return followers if _are_alike(g, *followers) else []


def _joined(g: Editor, x: str, layers: Sequence[Node], groups: int) -> str:
    weights = np.concatenate([np.asarray(g.constants[layer.inputs[WEIGHTS]]) for layer in layers])
    bias = np.concatenate([bias_of(g, layer) for layer in layers]).astype(np.float32)
    g.budget.hold_array(weights)
    inputs = [x, g.constant(weights), g.constant(bias)]
    return g.add("Conv", inputs, _shared_attributes(layers[0], groups), layers[0])
