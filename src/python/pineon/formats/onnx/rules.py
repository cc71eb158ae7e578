"""The form of a rule that turns one ONNX node into the IR's."""

from __future__ import annotations

from collections.abc import Callable

from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.native.types import Array

# A rule gets a node that fits its schema, and the opset. It gives that node, changed as need be; or the tensor that
# stands for the node's first output; or None if it has seen to the outputs itself.
Rule = Callable[[Writer, Node, int], Node | str | None]


class Rules(dict[str, Rule]):
    def add(self, *ops: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.update(dict.fromkeys(ops, rule))
            return rule

        return register


def stored(w: Writer, node: Node, position: int) -> Array:
    if node.input(position) not in w.constants:
        raise Refusal("weights that are not constant")
    return w.constants[node.input(position)]
