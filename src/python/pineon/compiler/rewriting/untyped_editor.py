"""A graph, with the edits that need no types. Nodes that lose their readers go at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.weights.weight import kept


class UntypedEditor:
    """Change a node's inputs and outputs only through these methods. Its attributes may be edited directly."""

    def __init__(self, fresh_names: Iterator[str], constants: dict[str, Array]) -> None:
        self.constants = constants
        self.edits = 0  # counts them
        self._fresh_names = fresh_names
        self._places: dict[Node, int] = {}
        self._by_op: dict[str, dict[Node, None]] = {}
        self._producers: dict[str, Node] = {}
        self._readers: dict[str, dict[Node, list[int]]] = {}  # with the positions at which they read
        self._sink = Node("", (), ())  # reads the outputs

    @property
    def outputs(self) -> list[str]:
        return self._sink.inputs

    def set_outputs(self, names: Iterable[str]) -> None:
        self.rewire(self._sink, names)

    @property
    def nodes(self) -> list[Node]:
        """A snapshot, in the order in which they came. A new node stands where the one that it was made for did."""
        return sorted(self._places, key=self._places.__getitem__)

    def ops(self) -> list[str]:
        return sorted(op for op, nodes in self._by_op.items() if nodes)

    def find(self, *ops: str) -> Iterable[Node]:
        """The nodes of some operators, but for those that edits remove along the way."""
        return filter(self.holds, [node for op in ops for node in self._by_op.get(op, ())])

    def has(self, *ops: str) -> bool:
        return any(self._by_op.get(op) for op in ops)

    def holds(self, node: Node) -> bool:
        return node in self._places

    def producer(self, name: str, *ops: str) -> Node | None:
        """The node that makes a tensor, if it is one of `ops` or none are given."""
        node = self._producers.get(name)
        return node if node is not None and (not ops or node.op in ops) else None

    def readers(self, name: str) -> list[Node]:
        return [node for node in self._readers.get(name, ()) if node is not self._sink]

    def is_output(self, name: str) -> bool:
        return self._sink in self._readers.get(name, ())

    def only_reader(self, name: str) -> Node | None:
        """None if there are several readers, or the tensor is an output."""
        readers = self._readers.get(name, ())
        return next(iter(readers)) if len(readers) == 1 and self._sink not in readers else None

    def fresh(self) -> str:
        return next(self._fresh_names)

    def constant(self, array: Array, name: str = "") -> str:
        name = name or self.fresh()
        self.constants[name] = kept(array)
        return name

    def add(
        self, op: str, inputs: Sequence[str], attributes: Mapping[str, Any] | None = None, origin: Node | None = None
    ) -> str:
        """Adds a node, named after the `origin` that it is made for, and gives its output."""
        name = self.fresh()
        self.insert(Node(op, inputs, [name], attributes, origin.name if origin else ""), origin)
        return name

    def insert(self, node: Node, origin: Node | None = None) -> None:
        self._places[node] = self._places.get(origin or node, self.edits)
        self._by_op.setdefault(node.op, {})[node] = None
        for name in filter(None, node.outputs):
            self._producers[name] = node
        self._read(node)

    def replace(
        self,
        old: Node,
        op: str,
        inputs: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
        origin: Node | None = None,
    ) -> None:
        """A new node makes the old one's outputs. It has the name of the `origin`, which is the old one by default."""
        self.insert(Node(op, inputs, old.outputs, attributes, (origin or old).name), old)
        self._remove(old)
        self._sweep(old.inputs)

    def replace_by_constant(self, node: Node, array: Array) -> None:
        self.constant(array, node.outputs[0])
        self._remove(node)
        self._sweep(node.inputs)

    def rewire(self, node: Node, inputs: Iterable[str]) -> None:
        old, node.inputs = node.inputs, list(inputs)
        for name in filter(None, old):
            self._readers[name].pop(node, None)
        self._read(node)
        self._sweep(old)

    def set_input(self, node: Node, position: int, name: str) -> None:
        inputs = node.inputs + [""] * (position + 1 - len(node.inputs))
        inputs[position] = name
        self.rewire(node, inputs)

    def sweep(self) -> None:
        """Removes what nothing reads, such as what a pass added and then did not use."""
        self._sweep([name for name in (*self._producers, *self.constants) if not self._readers.get(name)])

    def _read(self, node: Node) -> None:
        self.edits += 1
        for position, name in enumerate(node.inputs):
            if name:
                self._readers.setdefault(name, {}).setdefault(node, []).append(position)

    def _remove(self, node: Node) -> None:
        self.edits += 1
        del self._by_op[node.op][node], self._places[node]
        for name in node.outputs:
            if self._producers.get(name) is node:
                del self._producers[name]
        for name in filter(None, node.inputs):
            self._readers.get(name, {}).pop(node, None)

    def _sweep(self, names: Iterable[str]) -> None:
        pending = list(names)
        while pending:
            name = pending.pop()
            if self._readers.get(name):
                continue
            self._let_go(name)
            node = self._producers.get(name)
            if node is not None and not any(map(self._readers.get, node.outputs)):
                self._remove(node)
                pending += node.inputs

    def _let_go(self, constant: str) -> None:
        """It stays, since a model's subgraphs share their constants."""
