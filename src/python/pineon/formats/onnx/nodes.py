"""ONNX's nodes and attributes, as the file has them."""

from __future__ import annotations

from typing import Any

from pineon.errors import ModelError
from pineon.formats.onnx.protobuf import Message
from pineon.formats.onnx.tensors import TensorReader
from pineon.formats.writer import Refusal
from pineon.records import NamedTuple

# AttributeProto's type codes and fields, by the kinds of `schemas`.
_KINDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "F", 7: "I", 8: "S", 11: "p"}
_FIELDS = {"f": 2, "i": 3, "s": 4, "t": 5, "g": 6, "F": 7, "I": 8, "S": 9, "p": 22}
_TYPE, _REFERENCE = 20, 21


class Attribute(NamedTuple):
    """Besides the kinds of `schemas`: "@" names an attribute of the enclosing function, and "!" holds a refusal."""

    kind: str
    value: Any


class Body(NamedTuple):
    """A graph or a function. `size` counts its nodes and, as a file may make them any length, their lists."""

    message: Message
    nodes: list[FileNode]
    size: int


class FileNode(NamedTuple):
    op: str  # with its domain in front, unless that is ONNX's own
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Attribute]


def qualified(domain: str, op: str, overload: str) -> str:
    name = op if domain in ("", "ai.onnx") else f"{domain}.{op}"
    return f"{name}:{overload}" if overload else name


class NodeReader:
    def __init__(self, tensors: TensorReader) -> None:
        self._tensors = tensors
        self._count = 0
        self._known: dict[bytes, tuple[str, Attribute]] = {}  # exporters repeat a few attributes thousands of times

    def body(self, message: Message, field: int, depth: int) -> Body:
        writer = self._tensors.writer
        writer.check_depth(depth)
        self._count += message.count(field)
        writer.check_nodes(self._count)
        nodes = [
            FileNode(
                qualified(node.text(7), node.text(4), node.text(8)),
                node.text(3),
                node.texts(1),
                node.texts(2),
                self.attributes(node, 5, depth),
            )
            for node in message.each_message(field)
        ]
        size = sum(1 + (len(node.inputs) + len(node.outputs) + len(node.attributes)) // 16 for node in nodes)
        return Body(message, nodes, size)

    def attributes(self, owner: Message, field: int, depth: int) -> dict[str, Attribute]:
        if field not in owner:
            return {}
        named = owner.each_read(field, lambda each: (each.text(1), self._attribute(each, depth)), self._known)
        if len(attributes := dict(named)) != len(named):
            raise ModelError("the ONNX file is damaged: a node has two attributes of one name")
        return attributes

    def _attribute(self, message: Message, depth: int) -> Attribute:
        if _REFERENCE in message and (reference := message.text(_REFERENCE)):
            return Attribute("@", reference)
        if code := message.integer(_TYPE):
            kind = _KINDS.get(code, "?")
        else:  # the first files did not say
            kind = next((kind for kind, field in _FIELDS.items() if field in message), "I")
        field = _FIELDS.get(kind, 0)
        try:
            return Attribute(kind, self._value(message, kind, field, depth))
        except Refusal as refusal:
            return Attribute("!", str(refusal))

    def _value(self, message: Message, kind: str, field: int, depth: int) -> Any:
        match kind:
            case "I":
                return tuple(message.integers(field))
            case "i":
                return message.integer(field)
            case "f":
                return message.real(field)
            case "s":
                return message.text(field)
            case "t":
                return self._tensors.dense(message.message(field))
            case "F":
                return tuple(message.array(field, "<f4").tolist())
            case "S":
                return tuple(message.texts(field))
            case "p":
                return self._tensors.sparse(message.message(field))
            case "g":
                return self.body(message.message(field), 1, depth + 1)
        return None
