"""Folds a Pad of zeros around an image into the padding of the convolutions that read it."""

from __future__ import annotations

from pineon.compiler.editor import Editor
from pineon.compiler.windows import CONVOLUTIONS, Padding, resolved_padding, set_padding, zero_of
from pineon.graph.nodes import Node


def pad_widths(g: Editor, pad: Node) -> Padding | None:
    """(before, after) for every axis of a Pad."""
    if any(name and not g.is_static(name) for name in (pad.input(1), pad.input(3))):
        return None
    rank, numbers = len(g.shape(pad.inputs[0])), g.ints(pad.inputs[1])
    axes = g.ints(pad.input(3)) if pad.input(3) else range(rank)
    widths = {axis % rank: (numbers[n], numbers[n + len(axes)]) for n, axis in enumerate(axes)}
    return tuple(widths.get(axis, (0, 0)) for axis in range(rank))


def fuse_padding(g: Editor) -> None:
    for layer in g.find(*CONVOLUTIONS):
        while layer.attributes.get("layout") == "NHWC" and (pad := g.producer(layer.inputs[0], "Pad")):
            widths, own = pad_widths(g, pad), resolved_padding(g, layer)
            if widths is None or own is None or any(widths[0] + widths[-1]) or any(n < 0 for n in sum(widths, ())):
                break
            if not _fills_with(g, pad, zero_of(layer)) or not g.types[pad.inputs[0]].size:
                break
            set_padding(layer, tuple((a + c, b + d) for (a, b), (c, d) in zip(own, widths[1:-1], strict=True)))
            g.set_input(layer, 0, pad.inputs[0])


def _fills_with(g: Editor, pad: Node, zero: int) -> bool:
    name = pad.input(2)
    if pad.attributes.get("mode", "constant") != "constant" or (name and name not in g.constants):
        return False
    return (g.constants[name].ravel().tolist() if name else [0]) == [zero]
