"""ONNX's sequences, spelled in tensors as the file is read. The graph has no such type.

A sequence stays symbolic for as long as it can: a list of tensors, or the pieces of one. Where only a run can tell its
length, as when a Loop carries it, it is packed into two tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pineon.errors import ModelError
from pineon.formats.onnx.tensors import dtype_of
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.native.types import FLOAT16, FLOAT32, INT64
from pineon.records import NamedTuple


class Listed(NamedTuple):
    tensors: tuple[str, ...]
    like: str  # a tensor of their dtype


class Pieces(NamedTuple):
    """What SplitToSequence would make."""

    whole: str
    bounds: str  # where each piece starts along the axis, and then where the last one ends
    axis: int
    keeps_axis: bool


class Packed(NamedTuple):
    """Tensors of one rank."""

    elements: str  # of one after another, flat
    shapes: str  # a row for each


Value = Listed | Pieces | Packed


class Sequences:
    """The file's sequences by name."""

    def __init__(self, writer: Writer) -> None:
        self._w = writer
        self._values: dict[str, Value] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def takes(self, node: Node) -> bool:
        return node.op in RULES or (node.op == "Identity" and node.input(0) in self)

    def add_node(self, node: Node) -> None:
        if node.op in ("SequenceConstruct", "SequenceEmpty", "SplitToSequence"):
            result = RULES[node.op](self._w, node)
        elif (value := self._values.get(node.input(0))) is None:
            raise Refusal("a sequence that the model does not make")
        else:
            result = value if node.op == "Identity" else RULES[node.op](self._w, node, value)
        if isinstance(result, str):
            self._w.name_result(result, node.outputs[0])
        else:
            self._define(node.outputs[0], result)

    def as_tensors(self, names: Sequence[str]) -> list[str]:
        """With two in the place of each sequence, to go into a subgraph or out of one."""
        parts = (_packed(self._w, self._values[name]) if name in self else (name,) for name in names)
        return [tensor for part in parts for tensor in part]

    def made_like(self, names: Sequence[str], others: Sequence[str]) -> list[str]:
        """The tensors that a node must give for `names`, which are sequences wherever `others` are."""
        for name, other in zip(names, others, strict=True):
            if other in self:
                self._define(name, Packed(self._w.fresh(), self._w.fresh()))
        return self.as_tensors(names)

    def _define(self, name: str, value: Value) -> None:
        if name in self:
            raise ModelError("its output is made twice")
        self._w.taken.update(each for each in (*value, *getattr(value, "tensors", ())) if isinstance(each, str))
        self._values[name] = value
        self._w.add("that takes a sequence for a tensor", (), (name,))  # `load` lists it if any node reads it


def _packed(w: Writer, value: Value) -> Packed:
    if isinstance(value, Pieces):
        raise Refusal("a split sequence that is not only read")
    if isinstance(value, Packed):
        return value
    nothing = Packed(w.apply("CastLike", w.constant(np.zeros(0, FLOAT32)), value.like), w.ints())
    return _appended(w, nothing, value.tensors)


def _appended(w: Writer, packed: Packed, tensors: Sequence[str]) -> Packed:
    flat = (w.apply("Reshape", x, w.apply("Unsqueeze", w.apply("Size", x), w.ints(0)), allowzero=1) for x in tensors)
    rows = (w.apply("Unsqueeze", w.apply("Shape", x), w.ints(0)) for x in tensors)
    return Packed(w.apply("Concat", packed.elements, *flat, axis=0), w.apply("Concat", packed.shapes, *rows, axis=0))


def _bounds(w: Writer, lengths: str) -> str:
    return w.apply("Concat", w.ints(0), w.apply("CumSum", lengths, w.constant(0, INT64)), axis=0)


def _between(w: Writer, x: str, bounds: str, position: str, axis: int) -> str:
    """The part of `x` from one bound to the next."""
    starts, ends = (w.apply("Slice", bounds, w.ints(a), w.ints(b)) for a, b in ((0, -1), (1, 2**62)))
    return w.apply("Slice", x, w.apply("Gather", starts, position), w.apply("Gather", ends, position), w.ints(axis))


def _known_position(w: Writer, node: Node, place: int, value: Value, spare: int = 0) -> int | None:
    """In a list, counted from its start. `spare` is 1 where it may be the end."""
    position = w.constants.get(node.input(place))
    if not isinstance(value, Listed) or position is None or position.size != 1 or position.dtype.kind != "i":
        return None
    count, number = len(value.tensors), int(position.item())
    if not -count <= number < count + spare:
        raise ModelError(f"position {number} is outside a sequence of {count}")
    return number + count if number < 0 else number


def _empty(w: Writer, node: Node) -> Value:
    dtype = dtype_of(node.attributes.get("dtype", 1))
    return Listed((), w.constant(0, FLOAT32 if dtype == FLOAT16 else dtype))


def _construct(w: Writer, node: Node) -> Value:
    return Listed(tuple(node.inputs), node.input(0))


def _split(w: Writer, node: Node) -> Value:
    axis, lengths = node.attributes.get("axis", 0), node.input(1)
    bounds = w.apply("SplitBounds", node.input(0), lengths or w.constant(1, INT64), axis=axis)
    return Pieces(node.input(0), bounds, axis, bool(lengths or node.attributes.get("keepdims", 1)))


def _at(w: Writer, node: Node, value: Value) -> str:
    if (known := _known_position(w, node, 1, value)) is not None and isinstance(value, Listed):
        return w.apply("Identity", value.tensors[known])
    position = w.apply("Reshape", node.input(1), w.ints(1))
    if isinstance(value, Pieces):
        piece = _between(w, value.whole, value.bounds, position, value.axis)
        return piece if value.keeps_axis else w.apply("Squeeze", piece, w.ints(value.axis))
    elements, shapes = _packed(w, value)
    flat = _between(w, elements, _bounds(w, w.apply("ReduceProd", shapes, w.ints(1), keepdims=0)), position, 0)
    return w.apply("Reshape", flat, w.apply("Squeeze", w.apply("Gather", shapes, position), w.ints(0)), allowzero=1)


def _length(w: Writer, node: Node, value: Value) -> str:
    if isinstance(value, Listed):
        return w.constant(len(value.tensors), INT64)
    if isinstance(value, Pieces):
        return w.apply("Sub", w.apply("Size", value.bounds), w.constant(1, INT64))
    return w.apply("Gather", w.apply("Shape", value.shapes), w.constant(0, INT64))


def _insert(w: Writer, node: Node, value: Value) -> Value:
    known = _known_position(w, node, 2, value, spare=1)
    if node.input(2) and known is None:
        raise Refusal("a position that is found at run time")
    if not isinstance(value, Listed):
        return _appended(w, _packed(w, value), [node.input(1)])
    at = len(value.tensors) if known is None else known
    w.allocate(8 * len(value.tensors))
    return value._replace(tensors=(*value.tensors[:at], node.input(1), *value.tensors[at:]))


def _erase(w: Writer, node: Node, value: Value) -> Value:
    known = _known_position(w, node, 1, value)
    if not isinstance(value, Listed) or (node.input(1) and known is None):
        raise Refusal("a position that is found at run time")
    if not value.tensors:
        raise ModelError("its sequence is empty")
    at = len(value.tensors) - 1 if known is None else known
    w.allocate(8 * len(value.tensors))
    return value._replace(tensors=value.tensors[:at] + value.tensors[at + 1 :])


def _concat(w: Writer, node: Node, value: Value) -> str:
    if "axis" not in node.attributes:
        raise ModelError("it has no axis")
    axis, stacks = node.attributes["axis"], bool(node.attributes.get("new_axis"))
    if isinstance(value, Listed):
        parts = (w.apply("Unsqueeze", x, w.ints(axis)) if stacks else x for x in value.tensors)
        return w.apply("Concat", *parts, axis=axis)
    elements, shapes = _packed(w, value)
    joined = w.apply("JoinedShape", shapes, axis=axis, stacks=stacks)
    return w.apply("JoinPacked", elements, shapes, joined, axis=axis, stacks=stacks)


RULES: dict[str, Callable[..., Value | str]] = {
    "ConcatFromSequence": _concat,
    "SequenceAt": _at,
    "SequenceConstruct": _construct,
    "SequenceEmpty": _empty,
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": _length,
    "SplitToSequence": _split,
}
