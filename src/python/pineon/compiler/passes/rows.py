"""Where only one row of a result is read, such as a transformer's first or last token, computes only that."""

from __future__ import annotations

from pineon.compiler.rewriting import RESIDUAL, Editor, Node, attribute, having, traits
from pineon.compiler.rewriting.axes import keeps_apart, same_axis
from pineon.compiler.rewriting.ramps import is_float32
from pineon.shapes.dims import always_equal


def compute_wanted_rows(g: Editor) -> None:
    if not (g.has("Slice") and any(map(having(reads="row"), g.ops()))):
        return
    for node in reversed(g.nodes):
        if g.holds(node) and (span := _wanted(g, node)) and (axes := _input_axes(g, node, span[0])):
            _narrow(g, node, axes, *span)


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
    shape, reads = g.shape(node.outputs[0]), traits(node).reads
    shapes = {n: g.shape(name) for n, name in enumerate(node.inputs) if name}
    if reads == "element":
        axes = {n: axis - len(shape) + len(own) for n, own in shapes.items()}
        axes = {n: own for n, own in axes.items() if own >= 0 and not always_equal([shapes[n][own]], [1])}
        return axes if all(always_equal([shapes[n][own]], [shape[axis]]) for n, own in axes.items()) else {}
    if node.op == "Reshape":
        own = same_axis(shape, axis, shapes[0])
        return {} if own is None else {0: own}
    if node.op == "FusedAttention":
        places, masks = attribute(node, "places"), [shapes[n] for n in shapes if n > 2]
        is_alike = attribute(node, "causal_from") is None and all(always_equal(mask[2:3], [1]) for mask in masks)
        return {0: places[0][2]} if axis == places[3][2] and is_alike else {}
    # Rows that were rounded to 8 bits together would have to be cut before that.
    if reads not in ("row", "trailing axes") or node.op == "DynamicMatMul" or node.attributes.get("transA"):
        return {}
    with_rows = [0, RESIDUAL] if "epilogue" in node.attributes and RESIDUAL in shapes else [0]
    if any(n not in with_rows and node.inputs[n] not in g.constants for n in shapes):
        return {}
    if len(shapes[0]) != len(shape) or (RESIDUAL in with_rows and not always_equal(shapes[RESIDUAL], shape)):
        return {}
    return dict.fromkeys(with_rows, axis) if keeps_apart(g, node, axis) else {}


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
