"""The padding of a convolution or a pool, in numbers."""

from __future__ import annotations

from pineon.compiler.rewriting.editor import Editor
from pineon.graph.nodes import Node
from pineon.shapes.windows import dilated, same_pad

Padding = tuple[tuple[int, int], ...]
POOLS = ("MaxPool", "AveragePool", "LpPool", "QuantizedAveragePool")
CONVOLUTIONS = ("Conv", "QuantizedConv")


def spatial(shape: tuple[int, ...], node: Node) -> tuple[int, ...]:
    return shape[1:-1] if node.attributes.get("layout") == "NHWC" else shape[2:]


def resolved_padding(g: Editor, node: Node) -> Padding | None:
    """(before, after) for each spatial axis, or None for a node without a sliding window."""
    if node.op not in POOLS and node.op not in CONVOLUTIONS:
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


def zero_of(layer: Node) -> int:
    """The input value that a convolution's padding stands for."""
    return int(layer.attributes["requantization"].input_zero) if layer.op == "QuantizedConv" else 0
