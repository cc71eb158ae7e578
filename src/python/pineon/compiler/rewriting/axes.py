"""Which axes go through a node untouched, so that part of one can be computed alone."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pineon.compiler.rewriting.editor import BIAS, WEIGHTS, Editor
from pineon.definitions.registry import attribute, traits
from pineon.graph.nodes import Node
from pineon.shapes.dims import always_equal


def same_axis(source: Sequence[int], axis: int, shape: Sequence[int]) -> int | None:
    """The axis of `shape` that a Reshape makes of one of the source's, if it stays whole."""
    wanted = math.prod(source[:axis]), source[axis]
    return next((n for n, size in enumerate(shape) if always_equal((math.prod(shape[:n]), size), wanted)), None)


def keeps_apart(g: Editor, node: Node, axis: int) -> bool:
    """Whether it does the same to each entry of an axis of its first input alone, and leaves that axis where it is."""
    rank = len(g.shape(node.inputs[0]))
    parameters = [g.shape(name) for name in node.inputs[1:] if name in g.constants]
    match traits(node).reads:
        case "row":
            has_plain_bias = not node.input(BIAS) or math.prod(g.shape(node.input(BIAS))[:-1]) == 1
            return axis < rank - 1 and len(g.shape(node.inputs[WEIGHTS])) == 2 and has_plain_bias
        case "trailing axes":
            return axis < attribute(node, "axis") % rank and all(len(shape) < rank - axis for shape in parameters)
        case "axis":
            keeps_rank = len(node.inputs) == 1 and len(g.shape(node.outputs[0])) == rank
            return keeps_rank and axis != attribute(node, "axis") % rank
        case "quantized element":
            return all(math.prod(shape) == 1 for shape in parameters)
        case "channel's element":
            channels = rank - 1 if attribute(node, "layout") == "NHWC" else 1
            return axis != channels and not attribute(node, "training_mode")
    if span := g.span(node):
        return span[0] != axis
    return node.op == "QuantizeRows" and node.attributes["by_row"] and axis < rank - 1
