"""Turns Reshapes, Transposes and slices that only pick and reorder channels into one Gather, or into weights."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting import WEIGHTS, Editor, Node, attribute
from pineon.compiler.rewriting.layers import is_dense_convolution, set_weights
from pineon.compiler.rewriting.transposes import moves_data, order_of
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
        if node.op in _STEPS and (picks := _follow(g, node, found)):
            found[node.outputs[0]] = picks
    # Readers come first, so that of each chain only the end is replaced.
    for name, picks in reversed(found.items()):
        if picks.shuffled and (end := g.producer(name)):
            _replace(g, end, picks)
    g.sweep()


def _follow(g: Editor, node: Node, found: dict[str, _Picks]) -> _Picks | None:
    x = node.inputs[0]
    old = g.shape(x)
    if x not in found and (len(old) != 4 or any_free(old[-1:]) or old[-1] > _MOST_CHANNELS or math.prod(old[:-1]) == 1):
        return None
    picks = found.get(x) or _Picks(x, np.arange(old[-1]))
    return _STEPS[node.op](g, node, picks, len(old) - picks.channels.ndim)


def _reshaped(g: Editor, node: Node, picks: _Picks, _pixel_axes: int) -> _Picks | None:
    shape = g.shape(node.outputs[0])
    for axis in reversed(range(len(shape))):
        if math.prod(shape[axis:]) == picks.channels.size:
            return picks._replace(channels=picks.channels.reshape(shape[axis:]))
    return None


def _transposed(g: Editor, node: Node, picks: _Picks, pixel_axes: int) -> _Picks | None:
    shape, order = g.shape(node.inputs[0]), order_of(g, node)
    if moves_data(shape, order[:pixel_axes]) or min(order[pixel_axes:]) < pixel_axes:
        return None
    return _Picks(picks.source, picks.channels.transpose([axis - pixel_axes for axis in order[pixel_axes:]]), True)


def _gathered(g: Editor, node: Node, picks: _Picks, pixel_axes: int) -> _Picks | None:
    old, new = g.shape(node.inputs[0]), g.shape(node.outputs[0])
    axis, indices = attribute(node, "axis") % len(old), g.constants.get(node.inputs[1])
    if axis < pixel_axes or indices is None or len(new) <= pixel_axes:
        return None
    if math.prod(new[pixel_axes:]) > picks.channels.size or indices.min() < -old[axis] or indices.max() >= old[axis]:
        return None
    return _Picks(picks.source, picks.channels.take(indices, axis - pixel_axes), True)


def _sliced(g: Editor, node: Node, picks: _Picks, pixel_axes: int) -> _Picks | None:
    if (span := g.span(node)) is None or span[0] < pixel_axes:
        return None
    (axis, start, stop), (source, channels, shuffled) = span, picks
    return _Picks(source, channels.take(range(start, stop), axis - pixel_axes), shuffled or channels.ndim > 1)


_STEPS = {"Reshape": _reshaped, "Transpose": _transposed, "Gather": _gathered, "Slice": _sliced}


def _replace(g: Editor, node: Node, picks: _Picks) -> None:
    name, channels = node.outputs[0], picks.channels.ravel()
    shape, dtype = g.types[picks.source]
    if g.shape(name) == shape and len(set(channels.tolist())) == shape[-1]:
        for layer in g.readers(name):
            if is_dense_convolution(g, layer) and layer.inputs.count(name) == 1 and layer.inputs[0] == name:
                unshuffled = g.constants[layer.inputs[WEIGHTS]].take(np.argsort(channels), axis=-1)
                set_weights(g, layer, unshuffled, "shuffled", channels)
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
