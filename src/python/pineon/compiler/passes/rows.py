"""Where only one row of a result is read, such as a transformer's first or last token, computes only that."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pineon.compiler.rewriting.editor import RESIDUAL, Editor
from pineon.compiler.rewriting.ramps import is_float32
from pineon.definitions.registry import require
from pineon.graph.nodes import Node
from pineon.shapes.dims import always_equal

_PRODUCTS = ("MatMul", "Gemm", "NarrowMatMul", "DynamicMatMul")
_FROM_AXIS_ON = ("LayerNormalization", "RMSNormalization")
_ALONG_AXIS = ("Softmax", "LogSoftmax")


def compute_wanted_rows(g: Editor) -> None:
    if not (g.has("Slice") and g.has(*_PRODUCTS)):
        return
    for node in reversed(g.nodes):
        if g.holds(node) and (span := _wanted(g, node)) and (axes := _input_axes(g, node, span[0])):
            _narrow(g, node, axes, *span)


def same_axis(source: Sequence[int], axis: int, shape: Sequence[int]) -> int | None:
    """The axis of `shape` that a Reshape makes of one of the source's, if it stays whole."""
    wanted = math.prod(source[:axis]), source[axis]
    return next((n for n, size in enumerate(shape) if always_equal((math.prod(shape[:n]), size), wanted)), None)


def keeps_apart(g: Editor, node: Node, axis: int) -> bool:
    """Whether it does the same to each entry of the axis alone."""
    rank, get = len(g.shape(node.inputs[0])), node.attributes.get
    others = [g.shape(name) for name in node.inputs[1:] if name in g.constants]
    if node.op in _PRODUCTS:
        has_plain_bias = not node.input(2) or math.prod(g.shape(node.input(2))[:-1]) == 1
        return axis < rank - 1 and len(g.shape(node.inputs[1])) == 2 and has_plain_bias
    if node.op in _FROM_AXIS_ON:
        return axis < get("axis", -1) % rank and all(len(shape) < rank - axis for shape in others)
    if node.op in _ALONG_AXIS:
        return bool(axis != get("axis", -1) % rank)
    if node.op in ("QuantizeLinear", "DequantizeLinear"):
        return all(math.prod(shape) == 1 for shape in others)
    if node.op == "BatchNormalization":
        return axis != (rank - 1 if get("layout") == "NHWC" else 1) and not get("training_mode")
    if span := g.span(node):
        return span[0] != axis
    return node.op == "QuantizeRows" and get("by_row", False) and axis < rank - 1


def _wanted(g: Editor, node: Node) -> tuple[int, int, int] | None:
    """The one row that every reader takes."""
    y = node.outputs[0]
    readers = g.readers(y)
    if len(node.outputs) > 1 or g.is_output(y) or not all(reader.op == "Slice" for reader in readers):
        return None
    first = g.span(readers[0]) if readers and is_float32(g, node) else None
    if not first or first[0] == len(g.shape(y)) - 1 or not always_equal([first[2] - first[1]], [1]):
        return None
    return first if all(always_equal(g.span(reader) or (), first) for reader in readers) else None


def _input_axes(g: Editor, node: Node, axis: int) -> dict[int, int]:
    """For each input that has the output's rows, by position, the axis that holds them."""
    shape, get = g.shape(node.outputs[0]), node.attributes.get
    shapes = {n: g.shape(name) for n, name in enumerate(node.inputs) if name}
    if require(node.op).traits.reads == "element":
        axes = {n: axis - len(shape) + len(own) for n, own in shapes.items()}
        axes = {n: own for n, own in axes.items() if own >= 0 and not always_equal([shapes[n][own]], [1])}
        return axes if all(always_equal([shapes[n][own]], [shape[axis]]) for n, own in axes.items()) else {}
    if node.op == "Reshape":
        own = same_axis(shape, axis, shapes[0])
        return {} if own is None else {0: own}
    if node.op == "FusedAttention":
        places = get("places", [(0, 1, 2)] * 4)
        is_alike = get("causal_from") is None and all(always_equal(shapes[n][2:3], [1]) for n in shapes if n > 2)
        return {0: places[0][2]} if axis == places[3][2] and is_alike else {}
    has_residual = "epilogue" in node.attributes and RESIDUAL in shapes
    is_settled = all(n == 0 or node.inputs[n] in g.constants or (has_residual and n == RESIDUAL) for n in shapes)
    if node.op not in (*_PRODUCTS, *_FROM_AXIS_ON) or node.op == "DynamicMatMul" or get("transA") or not is_settled:
        return {}
    if len(shapes[0]) != len(shape) or (has_residual and not always_equal(shapes[RESIDUAL], shape)):
        return {}
    return dict.fromkeys([0, RESIDUAL][: 1 + has_residual], axis) if keeps_apart(g, node, axis) else {}


def _narrow(g: Editor, node: Node, axes: dict[int, int], axis: int, start: int, stop: int) -> None:
    if always_equal([g.shape(node.outputs[0])[axis]], [1]):
        return
    readers = g.readers(node.outputs[0])
    type = g.types[readers[0].outputs[0]]
    inputs = [g.sliced(x, axes[n], start, stop, node) if n in axes else x for n, x in enumerate(node.inputs)]
    is_view = node.op == "Reshape"
    row = g.reshaped(inputs[0], type.shape, node) if is_view else g.add(node.op, inputs, node.attributes, node, type)
    for reader in readers:
        g.forward(reader.outputs[0], row)
