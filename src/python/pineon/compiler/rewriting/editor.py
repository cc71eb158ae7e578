"""A graph whose types are all known, with the further edits and questions that those allow."""

from __future__ import annotations

import itertools
from collections.abc import Container, Mapping, Sequence
from typing import Any

from pineon.compiler.rewriting.untyped_editor import UntypedEditor
from pineon.definitions.builder import Builder, Tensor
from pineon.graph.budget import Budget
from pineon.graph.nodes import Node
from pineon.native.base import Array, TensorType
from pineon.shapes.dims import always_equal
from pineon.store.store import Store

WEIGHTS, BIAS, RESIDUAL, SCALES = 1, 2, 3, 4  # a layer's inputs


class Editor(UntypedEditor):
    def __init__(self, budget: Budget, store: Store, taken: Container[str]) -> None:
        names = (f"%{number}" for number in itertools.count(1))
        super().__init__((name for name in names if name not in taken), {})
        self.budget, self.store = budget, store
        self.types: dict[str, TensorType] = {}
        self.sizes: dict[str, Array] = {}  # the tensors that hold free sizes
        self._builder = Builder(budget, store)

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

    def shape(self, name: str) -> tuple[int, ...]:
        return self.types[name].shape

    def ints(self, name: str) -> list[int]:
        numbers: list[int] = (self.sizes if name in self.sizes else self.constants)[name].ravel().tolist()
        return numbers

    def is_static(self, name: str) -> bool:
        return name in self.constants or name in self.sizes

    def constant(self, array: Array, name: str = "") -> str:
        name = super().constant(array, name)
        self.types[name] = TensorType.of(self.constants[name])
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
        origin: Node | None = None,
        type: TensorType | None = None,
    ) -> str:
        """Without a `type` for its output, its definition works that out."""
        name = self.fresh()
        if type is not None:
            self.types[name] = type
        self.insert(Node(op, inputs, [name], attributes, origin.name if origin else ""))
        return name

    def reshaped(self, name: str, shape: Sequence[int], origin: Node | None = None) -> str:
        while not always_equal(self.shape(name), shape) and (earlier := self.producer(name, "Reshape")):
            name = earlier.inputs[0]
        if always_equal(self.shape(name), shape):
            return name
        if name in self.constants:
            return self.static(self._builder.reshape(self._builder.constant(self.constants[name]), shape))
        type = TensorType(tuple(shape), self.types[name].dtype)
        return self.add("Reshape", [name, self.int_constant(shape)], None, origin, type)

    def sliced(self, name: str, axis: int, start: int, stop: int, origin: Node | None = None) -> str:
        shape, dtype = self.types[name]
        if always_equal([stop - start], [shape[axis]]):
            return name
        type = TensorType((*shape[:axis], stop - start, *shape[axis + 1 :]), dtype)
        return self.add("Slice", [name, *(self.int_constant([n]) for n in (start, stop, axis))], None, origin, type)

    def span(self, node: Node) -> tuple[int, int, int] | None:
        """The axis, start and stop of a Slice such as `sliced` makes."""
        if node.op != "Slice" or len(node.inputs) != 4 or not all(map(self.is_static, node.inputs[1:])):
            return None
        starts, stops, axes = map(self.ints, node.inputs[1:])
        if len(axes) != 1 or axes[0] < 0 or not 0 <= starts[0] < stops[0] <= self.shape(node.inputs[0])[axes[0]]:
            return None
        return axes[0], starts[0], stops[0]

    def insert(self, node: Node, origin: Node | None = None) -> None:
        if any(name and name not in self.types for name in node.outputs):
            outputs = self._builder.lower(node, [self.tensor(name) for name in node.inputs])
            self.types |= {name: y.type for name, y in zip(node.outputs, outputs, strict=False) if name and y}
        super().insert(node, origin)

    def forward(self, old: str, new: str) -> None:
        """Everything that reads `old`, the graph's outputs included, reads `new` instead."""
        if old == new:
            return
        self.edits += 1
        readers = self._readers.setdefault(new, {})
        for node, positions in self._readers.pop(old, {}).items():
            for position in positions:
                node.inputs[position] = new
            readers.setdefault(node, []).extend(positions)
        self._sweep([old])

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
        """A residual, a gate of one pixel or a mask of rows, which would come between the main input and its reader."""
        if node.op == "Mul":
            return [
                name for name in node.inputs if any(always_equal(self.shape(name)[n : n + 2], (1, 1)) for n in (1, 2))
            ]
        return node.inputs[RESIDUAL:] if "epilogue" in node.attributes else []

    def _let_go(self, constant: str) -> None:
        self.constants.pop(constant, None)
