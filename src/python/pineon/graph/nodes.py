"""The graph that importers build. Its operators are ONNX's, by name and meaning, at the newest opset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pineon.graph.specs import Signature, TensorSpec
    from pineon.native.base import Array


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


class Graph:
    """A model as read. `load` sorts the nodes and checks that every tensor is made exactly once.

    Constants may be read-only, unaligned views of the file's bytes, and are never written to. `unsupported` holds a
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
        self.format = format  # "onnx" or "tflite"
        self.signatures = dict(signatures or {})
        self.metadata = dict(metadata or {})
        self.labels = list(labels)
        self.unsupported = list(unsupported)
        self.declared: dict[str, np.dtype[Any]] = {}  # the dtypes that the file states, which must be those computed
        self.optional_inputs: list[TensorSpec] = []  # constants that the caller may replace
