"""Turns Reshapes, Transposes and slices that only pick and reorder channels into one Gather, or into weights."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.layers import WEIGHTS, is_dense_convolution, set_weights
from pineon.compiler.rewriting.transposes import order_of
from pineon.graph.nodes import Node
from pineon.native.base import Array, TensorType
from pineon.records import NamedTuple
from pineon.shapes.dims import any_free

_MOST_CHANNELS = 1 << 14


class _Picks(NamedTuple):
    """A tensor made of some channels of `source`, the same for every pixel. They fill its last axes."""

    source: str
    channels: Array
    shuffled: bool = False


def fold_channel_shuffles(g: Editor) -> None:
    if not g.has("Transpose", "Gather", "Slice"):
        return
    found: dict[str, _Picks] = {}
    for node in g.nodes:
        if node.op in ("Reshape", "Transpose", "Gather", "Slice") and (picks := _follow(g, node, found)):
            found[node.outputs[0]] = picks
    # Readers come first, so that of each chain only the end is replaced.
    for name, picks in reversed(found.items()):
        if picks.shuffled and (end := g.producer(name)):
            _replace(g, end, picks)
    g.sweep()


def _follow(g: Editor, node: Node, found: dict[str, _Picks]) -> _Picks | None:
    x = node.inputs[0]
    old, new = g.shape(x), g.shape(node.outputs[0])
    if x not in found and (len(old) != 4 or any_free(old[-1:]) or old[-1] > _MOST_CHANNELS or math.prod(old[:-1]) == 1):
        return None
    source, channels, shuffled = found.get(x) or _Picks(x, np.arange(old[-1]))
    outer = len(old) - channels.ndim
    if node.op == "Reshape":
        for axis in reversed(range(len(new))):
            if math.prod(new[axis:]) == channels.size:
                return _Picks(source, channels.reshape(new[axis:]), shuffled)
    elif node.op == "Transpose":
        order = order_of(g, node)
        pixel_axes = [axis for axis in order[:outer] if old[axis] != 1]
        if min(order[outer:]) >= outer and pixel_axes == sorted(pixel_axes):
            return _Picks(source, channels.transpose([axis - outer for axis in order[outer:]]), True)
    elif node.op == "Gather":
        axis, indices = node.attributes.get("axis", 0) % len(old), g.constants.get(node.inputs[1])
        if axis >= outer and indices is not None and len(new) > outer and math.prod(new[outer:]) <= channels.size:
            in_range = -old[axis] <= indices.min() and indices.max() < old[axis]
            return _Picks(source, channels.take(indices, axis - outer), True) if in_range else None
    elif (span := g.span(node)) and span[0] >= outer:
        return _Picks(source, channels.take(range(*span[1:]), span[0] - outer), shuffled or channels.ndim > 1)
    return None


def _replace(g: Editor, node: Node, picks: _Picks) -> None:
    name, channels = node.outputs[0], picks.channels.ravel()
    shape, dtype = g.types[picks.source]
    if g.shape(name) == shape and len(set(channels.tolist())) == shape[-1]:
        for layer in g.readers(name):
            if is_dense_convolution(g, layer) and layer.inputs.count(name) == 1 and layer.inputs[0] == name:
                set_weights(
                    g,
                    layer,
                    g.constants[layer.inputs[WEIGHTS]].take(np.argsort(channels), axis=-1),
                    "shuffled",
                    channels,
                )
                g.set_input(layer, 0, picks.source)
    if not g.holds(node):
        return
    first = int(channels[0])
    if np.array_equal(channels, np.arange(first, first + channels.size)):
        picked = g.sliced(picks.source, 3, first, first + channels.size, node)
    else:
        type = TensorType((*shape[:-1], channels.size), dtype)
        picked = g.add("Gather", [picks.source, g.int_constant(channels.tolist())], {"axis": 3}, node, type)
    g.forward(name, g.reshaped(picked, g.shape(name), node))
