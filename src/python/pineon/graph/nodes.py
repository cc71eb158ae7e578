"""The graph that importers build. Its operators are ONNX's, by name and meaning, at the newest opset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.graph.specs import Signature, TensorSpec
    from pineon.native.base import Array


CONTROLS = ("If", "Loop")  # the operators that have subgraphs, and no definition
RANDOM_KEYS = "\0keys"  # the hidden input from which random operators draw. The extension knows it by this name


class Node:
    """One operator. Tensors are named by strings, and "" stands for an absent input or an unwanted output."""

    __slots__ = ("attributes", "inputs", "name", "op", "outputs")

    def __init__(
        self,
        op: str,
        inputs: Iterable[str],
        outputs: Iterable[str],
        attributes: Mapping[str, Any] | None = None,
        name: str = "",
    ) -> None:
        self.op = op
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.attributes = dict(attributes or {})
        self.name = name or next(filter(None, self.outputs), op)

    def copy(self) -> Node:
        return Node(self.op, self.inputs, self.outputs, self.attributes, self.name)

    def input(self, position: int) -> str:
        return self.inputs[position] if position < len(self.inputs) else ""

    def __repr__(self) -> str:
        return f"Node({self.op!r}, {self.inputs}, {self.outputs}, {self.attributes})"


class Subgraph(NamedTuple):
    """A branch or a loop's body. No name is used twice in a model, so it reads what lies around it by name.

    Its node lists those `captures` after its own inputs.
    """

    inputs: list[str]
    nodes: list[Node]
    outputs: list[str]

    def captures(self) -> list[str]:
        own = {"", *self.inputs, *(name for node in self.nodes for name in node.outputs)}
        read = dict.fromkeys([*(name for node in self.nodes for name in node.inputs), *self.outputs])
        return [name for name in read if name not in own]


class Variable(NamedTuple):
    """A tensor that lasts from call to call: the names of its value before a call, after it, and at the start."""

    key: str
    before: str
    after: str
    initial: str
    is_free: bool = False  # it is a vector, whose length may change
    room: int = 0  # bytes that are set aside for it to grow into, in place


def subgraphs_of(node: Node) -> dict[str, Subgraph]:
    return {name: value for name, value in node.attributes.items() if type(value) is Subgraph}


def own_inputs(control: Node) -> list[str]:
    """Those of an If or a Loop, without what its subgraphs capture."""
    return control.inputs[: 1 if control.op == "If" else 2 + control.attributes["carried"]]


def with_subgraphs(op: str, inputs: Iterable[str], outputs: Iterable[str], name: str, **attributes: Any) -> Node:
    """If takes a condition. Loop takes a count, a condition and as many tensors as are `carried`."""
    node = Node(op, inputs, outputs, attributes, name)
    node.inputs += dict.fromkeys(each for inner in subgraphs_of(node).values() for each in inner.captures())
    return node


class Graph:
    """A model as read. `load` sorts the nodes and checks that every tensor is made exactly once.

    Constants may be `Weight`s, or unaligned views of the file's bytes, and are never written to. `unsupported` holds a
    line for each thing that the importer met and could not express; `load` reports them together with the operators
    and attributes that have no definition.
    """

    def __init__(
        self,
        nodes: Iterable[Node] = (),
        inputs: Iterable[TensorSpec] = (),
        outputs: Iterable[TensorSpec] = (),
        constants: Mapping[str, Array] | None = None,
        *,
        format: str = "",
        signatures: Mapping[str, Signature] | None = None,
        metadata: Mapping[str, str] | None = None,
        labels: Iterable[str] = (),
        unsupported: Iterable[str] = (),
    ) -> None:
        self.nodes = list(nodes)
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.constants = dict(constants or {})
        self.format = format  # "onnx", "tflite" or "gguf"
        self.signatures = dict(signatures or {})
        self.metadata = dict(metadata or {})
        self.labels = list(labels)
        self.unsupported = list(unsupported)
        self.declared: dict[str, np.dtype[Any]] = {}  # the dtypes that the file states, which must be those computed
        self.optional_inputs: list[TensorSpec] = []  # constants that the caller may replace
        self.variables: list[Variable] = []
        self.keys = ""  # `RANDOM_KEYS`, if it has random operators
        self.unused_inputs: list[str] = []  # those of the file that the chosen outputs do not need

    def copy(self) -> Graph:
        """Its nodes and its constants may be replaced."""
        other = object.__new__(Graph)
        vars(other).update(vars(self), nodes=[*self.nodes], constants=dict(self.constants))
        return other
