"""Writes a detector's table from its grids, each in the chain that makes it.

The layout pass leaves one Transpose at the end of such a head, after the grids are joined and their scores squashed.
That would be two more passes over the model's largest output.
"""

from __future__ import annotations

from pineon.compiler.rewriting import Editor, Fusions, Node, op, tensor, traits
from pineon.compiler.rewriting.transposes import order_of
from pineon.native.base import TensorType
from pineon.shapes.dims import any_free

_SWAPPED = (0, 2, 1)
_FEWEST_ELEMENTS = 1 << 15

write_planes_early = Fusions()


@write_planes_early.on(op("Transpose", tensor("x"), ...))
def _table(g: Editor, transpose: Node, x: str) -> None:
    shape = g.shape(x)
    is_table = len(shape) == 3 and not any_free(shape) and shape[0] == 1 and order_of(g, transpose) == _SWAPPED
    if is_table and g.types[x].size >= _FEWEST_ELEMENTS and 2 * _from_images(g, x) > g.types[x].size:
        g.forward(transpose.outputs[0], _swapped(g, x, [], transpose))


def _maker(g: Editor, x: str) -> Node | None:
    """If it is one that the Transpose can pass."""
    node = g.producer(x)
    if node is None or not g.only_reader(x):
        return None
    if node.op == "Reshape":
        image = g.shape(node.inputs[0])
        return node if len(image) == 4 and (image[0], image[3]) == g.shape(x)[::2] else None
    if node.op == "Concat":
        return node if node.attributes["axis"] % 3 and all(g.types[part].size for part in node.inputs) else None
    return node if traits(node).reads == "element" and len(node.inputs) == 1 else None


def _from_images(g: Editor, x: str) -> int:
    """How many of the table's elements come straight from images."""
    node = _maker(g, x)
    if node is None:
        return 0
    return g.types[x].size if node.op == "Reshape" else sum(_from_images(g, part) for part in node.inputs)


def _swapped(g: Editor, x: str, functions: list[Node], origin: Node) -> str:
    """The table with its axes swapped, after `functions` of each element."""
    _, rows, columns = g.shape(x)
    node = _maker(g, x) if _from_images(g, x) else None
    if node and node.op == "Concat":
        parts = [_swapped(g, part, functions, origin) for part in node.inputs]
        return g.add("Concat", parts, {"axis": _SWAPPED[node.attributes["axis"] % 3]}, node)
    if node and node.op != "Reshape":
        return _swapped(g, node.inputs[0], [node, *functions], origin)
    x = node.inputs[0] if node else x
    for function in functions:
        x = g.add(function.op, [x], function.attributes, function)
    type = TensorType((1, columns, rows), g.types[x].dtype)
    if node:
        return g.add("FlatPlanes", [x], None, origin, type)
    return g.add("Transpose", [x], {"perm": _SWAPPED}, origin, type)
