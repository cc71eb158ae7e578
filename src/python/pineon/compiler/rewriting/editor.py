"""A graph whose types are all known, with the edits that passes make. Nodes that lose their readers go at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pineon.definitions.builder import Builder, Tensor
from pineon.graph.budget import Budget
from pineon.graph.nodes import Node
from pineon.native.base import Array, TensorType
from pineon.shapes.dims import always_equal
from pineon.store.store import Store
from pineon.weights.weight import kept

RESIDUAL = 3  # the input of a layer that its epilogue adds


class Editor:
    """Change a node's inputs and outputs only through these methods. Its attributes may be edited directly."""

    def __init__(self, budget: Budget, store: Store, taken: Iterable[str] = ()) -> None:
        self.budget, self.store = budget, store
        self.types: dict[str, TensorType] = {}
        self.constants: dict[str, Array] = {}
        self.sizes: dict[str, Array] = {}  # the tensors that hold free sizes
        self._taken = set(taken)
        self._serial = 0
        self._builder = Builder(budget, store)
        self._by_op: dict[str, dict[Node, None]] = {}
        self._producers: dict[str, Node] = {}
        self._readers: dict[str, dict[Node, list[int]]] = {}  # with the positions at which they read
        self._sink = Node("", (), ())  # reads the outputs

    @property
    def outputs(self) -> list[str]:
        return self._sink.inputs

    def set_outputs(self, names: Iterable[str]) -> None:
        self.rewire(self._sink, names)
        self._sweep([*self._producers, *self.constants])

    @property
    def nodes(self) -> list[Node]:
        """A snapshot in which each node follows its inputs. It is depth first, which keeps chains together."""
        order: list[Node] = []
        seen = {self._sink}
        stack = [(self._sink, iter(self._sink.inputs))]
        while stack:
            for name in stack[-1][1]:
                node = self._producers.get(name)
                if node is not None and node not in seen:
                    seen.add(node)
                    stack.append((node, iter(self._wanted_early(node) + node.inputs)))
                    break
            else:
                order.append(stack.pop()[0])
        return order[:-1]

    def find(self, *ops: str) -> Iterable[Node]:
        """The nodes of some operators, but for those that edits remove along the way."""
        return filter(self.holds, [node for op in ops for node in self._by_op.get(op, ())])

    def has(self, *ops: str) -> bool:
        return any(self._by_op.get(op) for op in ops)

    def holds(self, node: Node) -> bool:
        return node in self._by_op.get(node.op, ())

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

    def shape(self, name: str) -> tuple[int, ...]:
        return self.types[name].shape

    def ints(self, name: str) -> list[int]:
        numbers: list[int] = (self.sizes if name in self.sizes else self.constants)[name].ravel().tolist()
        return numbers

    def is_static(self, name: str) -> bool:
        return name in self.constants or name in self.sizes

    def fresh(self) -> str:
        while True:
            self._serial += 1
            if (name := f"%{self._serial}") not in self._taken:
                return name

    def constant(self, array: Array, name: str = "") -> str:
        name = name or self.fresh()
        self.constants[name] = array = kept(array)
        self.types[name] = TensorType(array.shape, array.dtype)
        return name

    def int_constant(self, numbers: Sequence[int]) -> str:
        return self.static(self._builder.sizes(numbers))

    def static(self, x: Tensor) -> str:
        if x.sizes is None:
            return self.constant(self._builder.weight(x))
        name = self.fresh()
        self.sizes[name], self.types[name] = x.sizes, x.type
        return name

    def add(
        self,
        op: str,
        inputs: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
        before: Node | None = None,
        type: TensorType | None = None,
    ) -> str:
        """Adds a node, named after the one that it is made for, and gives its output, whose type may be inferred."""
        name = self.fresh()
        if type is not None:
            self.types[name] = type
        self.insert(Node(op, inputs, [name], attributes, before.name if before else ""))
        return name

    def reshaped(self, name: str, shape: Sequence[int], before: Node | None = None) -> str:
        while not always_equal(self.shape(name), shape) and (earlier := self.producer(name, "Reshape")):
            name = earlier.inputs[0]
        if always_equal(self.shape(name), shape):
            return name
        if name in self.constants:
            return self.static(self._builder.reshape(self._builder.constant(self.constants[name]), shape))
        type = TensorType(tuple(shape), self.types[name].dtype)
        return self.add("Reshape", [name, self.int_constant(shape)], None, before, type)

    def sliced(self, name: str, axis: int, start: int, stop: int, before: Node | None = None) -> str:
        shape, dtype = self.types[name]
        if always_equal([stop - start], [shape[axis]]):
            return name
        type = TensorType((*shape[:axis], stop - start, *shape[axis + 1 :]), dtype)
        return self.add("Slice", [name, *(self.int_constant([n]) for n in (start, stop, axis))], None, before, type)

    def span(self, node: Node) -> tuple[int, int, int] | None:
        """The axis, start and stop of a Slice such as `sliced` makes."""
        if node.op != "Slice" or len(node.inputs) != 4 or not all(map(self.is_static, node.inputs[1:])):
            return None
        starts, stops, axes = map(self.ints, node.inputs[1:])
        if len(axes) != 1 or axes[0] < 0 or not 0 <= starts[0] < stops[0] <= self.shape(node.inputs[0])[axes[0]]:
            return None
        return axes[0], starts[0], stops[0]

    def insert(self, node: Node) -> None:
        if any(name and name not in self.types for name in node.outputs):
            for name, y in zip(node.outputs, self.infer(node), strict=False):
                if name and y is not None:
                    self.types[name] = y.type
        self._by_op.setdefault(node.op, {})[node] = None
        for name in filter(None, node.outputs):
            self._producers[name] = node
        self._read(node)

    def infer(self, node: Node) -> Sequence[Tensor | None]:
        """The node's outputs, which are known if it can be folded."""
        return self._builder.lower(node, [self.tensor(name) for name in node.inputs])

    def replace(self, old: Node, new: Node) -> None:
        """`new` takes over whichever of the old node's outputs it names."""
        self._remove(old)
        self.insert(new)
        self._sweep(old.inputs)

    def fold(self, node: Node) -> None:
        """Turns the output of a node whose inputs are all constants into a constant."""
        self.budget.hold_array(self.constants[self.constant(self.value(node), node.outputs[0])])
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

    def forward(self, old: str, new: str) -> None:
        """Everything that reads `old`, the graph's outputs included, reads `new` instead."""
        if old == new:
            return
        readers = self._readers.setdefault(new, {})
        for node, positions in self._readers.pop(old, {}).items():
            for position in positions:
                node.inputs[position] = new
            readers.setdefault(node, []).extend(positions)
        self._sweep([old])

    def sweep(self) -> None:
        """Removes what a pass added and then did not use."""
        self._sweep([name for name in (*self._producers, *self.constants) if not self._readers.get(name)])

    def tensor(self, name: str) -> Tensor | None:
        if not name:
            return None
        node = self.producer(name, "DequantizeLinear")
        if node is not None and all(source in self.constants for source in filter(None, node.inputs)):
            return Tensor(self.types[name], lambda: self.value(node))
        return Tensor(self.types[name], self.constants.get(name), self.sizes.get(name))

    def value(self, node: Node) -> Array:
        """The first output of a node whose inputs are all constants."""
        builder = Builder(self.budget, self.store)
        y = builder.lower(node, [self.tensor(name) for name in node.inputs])[0]
        assert y is not None
        return builder.weight(y)

    def _wanted_early(self, node: Node) -> list[str]:
        """A residual, or a gate of one pixel, which would otherwise come between the main input and its reader."""
        if node.op == "Mul":
            return [name for name in node.inputs if always_equal(self.shape(name)[1:3], (1, 1))]
        return node.inputs[RESIDUAL:] if "epilogue" in node.attributes else []

    def _read(self, node: Node) -> None:
        for position, name in enumerate(node.inputs):
            if name:
                self._readers.setdefault(name, {}).setdefault(node, []).append(position)

    def _remove(self, node: Node) -> None:
        del self._by_op[node.op][node]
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
            self.constants.pop(name, None)
            node = self._producers.get(name)
            if node is not None and not any(map(self._readers.get, node.outputs)):
                self._remove(node)
                pending += node.inputs
