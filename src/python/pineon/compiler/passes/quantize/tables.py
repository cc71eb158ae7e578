"""Any element-wise function of one 8-bit tensor that ends in 8 bits is a table, however many nodes spell it."""

from __future__ import annotations

import numpy as np

from pineon.compiler.passes.quantize.ends import BYTES, real_values, source_of
from pineon.compiler.rewriting import Editor, Node, traits
from pineon.definitions.builder import Builder, Tensor
from pineon.errors import Error
from pineon.native.types import EIGHT_BIT, Array


class Tables:
    def __init__(self, g: Editor) -> None:
        self._g = g
        self._builder = Builder(g.budget, g.store)
        # For a tensor: the 8-bit tensor that it is a function of, and its value for each byte of that.
        self._functions: dict[str, tuple[str, Array]] = {}

    def absorb(self, node: Node) -> bool:
        """Whether the node, met after its inputs, is part of such a function. The last one becomes the look-up."""
        g, y = self._g, node.outputs[0]
        if traits(node).reads != "element" and node.op != "QuantizeLinear":
            return False
        varying = [name for name in node.inputs if name and self._scalar(name) is None]
        roots = {self._root(name) for name in varying}
        root = roots.pop() if len(roots) == 1 else None
        if root is None or root in g.constants or len(node.outputs) != 1 or g.shape(y) != g.shape(root):
            return False
        if node.op in ("QuantizeLinear", "Clip") and varying != node.inputs[:1]:
            return False
        values = self._evaluate(node, varying)
        if values is None:
            return False
        self._functions[y] = root, values
        if values.dtype in EIGHT_BIT:
            self._look_up(node, root, values)
        return True

    def _look_up(self, node: Node, root: str, table: Array) -> None:
        if table.dtype == self._g.types[root].dtype and table.tobytes() == BYTES.tobytes():
            self._g.forward(node.outputs[0], root)
        else:
            self._g.replace(node, "QuantizedLookup", [root], {"table": table})

    def _scalar(self, name: str) -> Array | None:
        g = self._g
        if g.types[name].size != 1:
            return None
        source = source_of(g, name)
        if source is not None and source.name in g.constants:
            return real_values(g.constants[source.name].reshape(()), source.grid)
        return g.constants[name].reshape(()) if name in g.constants else None

    def _root(self, name: str) -> str | None:
        source = source_of(self._g, name)
        name = source.name if source else name
        if name in self._functions:
            return self._functions[name][0]
        return name if self._g.types[name].dtype in EIGHT_BIT else None

    def _values(self, name: str) -> Array:
        if source := source_of(self._g, name):
            return real_values(self._values(source.name), source.grid)
        return self._functions[name][1] if name in self._functions else BYTES.view(self._g.types[name].dtype)

    def _evaluate(self, node: Node, varying: list[str]) -> Array | None:
        b = self._builder

        def operand(name: str) -> Tensor | None:
            array = self._values(name) if name in varying else self._scalar(name)
            return None if array is None else b.constant(array)

        inputs = [operand(name) if name else None for name in node.inputs]
        try:
            y = b.lower(node, inputs)[0]
        except Error:  # such as an integer division by a byte that may never turn up
            return None
        return None if y is None else np.ascontiguousarray(b.value(y))
