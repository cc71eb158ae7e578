"""The padding of a convolution, a pool or a Pad, in numbers."""

from __future__ import annotations

from pineon.compiler.rewriting.editor import Editor
from pineon.definitions.registry import traits
from pineon.graph.nodes import Node
from pineon.shapes.windows import dilated, same_pad

Padding = tuple[tuple[int, int], ...]


def spatial(shape: tuple[int, ...], node: Node) -> tuple[int, ...]:
    return shape[1:-1] if node.attributes.get("layout") == "NHWC" else shape[2:]


def resolved_padding(g: Editor, node: Node) -> Padding | None:
    """(before, after) for each spatial axis, or None for a node without a sliding window."""
    if traits(node).reads != "window":
        return None
    sizes = spatial(g.shape(node.inputs[0]), node)
    get, rank = node.attributes.get, len(sizes)
    rule = get("auto_pad", "NOTSET")
    if not rule.startswith("SAME"):
        pads = (rule == "NOTSET" and get("pads")) or (0,) * 2 * rank
        return tuple(zip(pads[:rank], pads[rank:], strict=True))
    kernel = get("kernel_shape") or spatial(g.shape(node.inputs[1]), node)
    axes = zip(sizes, kernel, get("dilations") or (1,) * rank, get("strides") or (1,) * rank, strict=True)
    return tuple((*same_pad(n, dilated(k, d), s, rule == "SAME_LOWER"),) for n, k, d, s in axes)


def set_padding(node: Node, padding: Padding) -> None:
    node.attributes.pop("auto_pad", None)
    node.attributes["pads"] = tuple(pad[side] for side in (0, 1) for pad in padding)


def is_padded(g: Editor, node: Node) -> bool:
    return any(before or after for before, after in resolved_padding(g, node) or ())


def pad_widths(g: Editor, pad: Node) -> Padding | None:
    """(before, after) for every axis of a Pad."""
    if any(name and not g.is_static(name) for name in (pad.input(1), pad.input(3))):
        return None
    rank, numbers = len(g.shape(pad.inputs[0])), g.ints(pad.inputs[1])
    axes = g.ints(pad.input(3)) if pad.input(3) else range(rank)
    widths = {axis % rank: (numbers[n], numbers[n + len(axes)]) for n, axis in enumerate(axes)}
    return tuple(widths.get(axis, (0, 0)) for axis in range(rank))
