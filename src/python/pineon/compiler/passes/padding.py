"""Folds a Pad of zeros around an image into the padding of the convolutions and average pools that read it."""

from __future__ import annotations

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.transposes import order_of, permuted
from pineon.compiler.rewriting.windows import CONVOLUTIONS, Padding, resolved_padding, set_padding, zero_of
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
    for layer in g.find(*CONVOLUTIONS, "AveragePool"):
        while layer.attributes.get("layout") == "NHWC" and _take_pad(g, layer):
            pass


def _take_pad(g: Editor, layer: Node) -> bool:
    """The Pad may lie before the Transpose that moves an input's channels last."""
    moved = g.producer(layer.inputs[0], "Transpose")
    pad = g.producer((moved or layer).inputs[0], "Pad")
    if pad is None or (widths := pad_widths(g, pad)) is None or (own := resolved_padding(g, layer)) is None:
        return False
    widths = permuted(widths, order_of(g, moved)) if moved else widths
    if any(widths[0] + widths[-1]) or any(n < 0 for n in sum(widths, ())):
        return False
    if not _fills_with(g, pad, zero_of(layer)) or not g.types[pad.inputs[0]].size:
        return False
    padding = tuple((a + c, b + d) for (a, b), (c, d) in zip(own, widths[1:-1], strict=True))
    if layer.op == "AveragePool":
        get = layer.attributes.get
        too_wide = any(max(sides) >= size for sides, size in zip(padding, get("kernel_shape", ()), strict=True))
        if too_wide or get("ceil_mode") or (any(map(any, own)) and not get("count_include_pad")):
            return False
        layer.attributes["count_include_pad"] = 1
    set_padding(layer, padding)
    g.set_input(layer, 0, g.add("Transpose", pad.inputs[:1], moved.attributes, moved) if moved else pad.inputs[0])
    return True


def _fills_with(g: Editor, pad: Node, zero: int) -> bool:
    name = pad.input(2)
    if pad.attributes.get("mode", "constant") != "constant" or (name and name not in g.constants):
        return False
    return (g.constants[name].ravel().tolist() if name else [0]) == [zero]
