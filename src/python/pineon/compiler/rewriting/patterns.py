"""Patterns of nodes, written as the expressions that they match: `x * op("Sigmoid", x)`.

    tensor("x")                any tensor, or with `seen_as` what that makes of it. A name that is used twice is one
    constant("w", test)        one whose array is known, and passes the test if there is one
    2.0, number(2, ...)        a constant with no axes and that very value, or with some leeway
    op("Pow", x, 2.0)          the first output of a node with just these inputs, and no attributes
    op("Softmax", x, axis=-1)  with just these attributes, whether they are stated or are the defaults
    op("Conv", x, ...)         with any further inputs and attributes, which the rule must then see to
    op(having(layer="float"))  of any operator whose definition has these traits
    op(...).named("n")         the rule is given its node
    a + b, a - b, a * b, a / b
    a | b, a | ABSENT          either, and the first for choice; an input that may be left out

Where a definition `commutes`, both orders match. A pattern that is used twice is one tensor. Nothing outside the match
may read an inner node's results, since it would have to stay, unless it is marked `.shared()`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import Any

from pineon.compiler.rewriting.untyped_editor import UntypedEditor
from pineon.definitions.registry import attribute, traits, traits_of
from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.native.types import FLOAT32

Kind = Callable[[str], bool]  # of operators, by name
Found = dict[Any, Any]  # what each name stands for, the node of each `_Op`, and the tensor of each `_Either`


class Pattern:
    def matches(self, g: UntypedEditor, name: str, found: Found) -> Iterator[Found]:
        """Each way in which a tensor fits, given what has been `found` so far."""
        raise NotImplementedError

    def last_ops(self, present: Sequence[str]) -> list[str]:
        """Those that it can end in, in a graph that has only these operators. Empty if it cannot match there."""
        raise NotImplementedError

    def __or__(self, other: Pattern) -> Pattern:
        return _Either(self, other)

    def __add__(self, other: Pattern | float) -> _Op:
        return op("Add", self, other)

    def __sub__(self, other: Pattern | float) -> _Op:
        return op("Sub", self, other)

    def __mul__(self, other: Pattern | float) -> _Op:
        return op("Mul", self, other)

    def __truediv__(self, other: Pattern | float) -> _Op:
        return op("Div", self, other)


class _Leaf(Pattern):
    """`read` gives what the `variable` is to stand for, or None for a tensor that does not fit."""

    def __init__(self, variable: str, read: Callable[[Any, str], Any]) -> None:
        self._variable, self._read = variable, read

    def matches(self, g: UntypedEditor, name: str, found: Found) -> Iterator[Found]:
        value = self._read(g, name)
        if value is not None and found.get(self._variable, value) == value:
            yield found | {self._variable: value} if self._variable else found

    def last_ops(self, present: Sequence[str]) -> list[str]:
        return [""]


class _Either(Pattern):
    def __init__(self, first: Pattern, second: Pattern) -> None:
        self._first, self._second = first, second

    def matches(self, g: UntypedEditor, name: str, found: Found) -> Iterator[Found]:
        if found.get(self, name) == name:
            for choice in (self._first, self._second):
                yield from choice.matches(g, name, found | {self: name})

    def last_ops(self, present: Sequence[str]) -> list[str]:
        return self._first.last_ops(present) + self._second.last_ops(present)


class _Op(Pattern):
    def __init__(self, kind: Kind, inputs: Sequence[Pattern], attributes: dict[str, Any], is_open: bool) -> None:
        self._kind, self._inputs, self._attributes, self._is_open = kind, inputs, attributes, is_open
        self._variable = ""
        self.is_shared = False

    def named(self, variable: str) -> _Op:
        self._variable = variable
        return self

    def shared(self) -> _Op:
        self.is_shared = True
        return self

    def matches(self, g: UntypedEditor, name: str, found: Found) -> Iterator[Found]:
        node = g.producer(name)
        if node is None or not self._kind(node.op) or node.outputs[0] != name:
            return
        if self in found:
            if found[self] is node:
                yield found
        elif self._fits(node):
            found = found | {self: node, self._variable: node} if self._variable else found | {self: node}
            names = node.inputs + [""] * (len(self._inputs) - len(node.inputs))
            yield from self._inputs_match(g, names, 0, found)
            if self._inputs and traits(node).commutes:
                yield from self._inputs_match(g, names[::-1], 0, found)

    def last_ops(self, present: Sequence[str]) -> list[str]:
        own = [*filter(self._kind, present)]
        return own if own and all(each.last_ops(present) for each in self._inputs) else []

    def _fits(self, node: Node) -> bool:
        has_more = len(node.inputs) > len(self._inputs) or not node.attributes.keys() <= self._attributes.keys()
        if has_more and not self._is_open:
            return False
        return all(attribute(node, name) == value for name, value in self._attributes.items())

    def _inputs_match(self, g: UntypedEditor, names: Sequence[str], first: int, found: Found) -> Iterator[Found]:
        if first == len(self._inputs):
            yield found
            return
        for more in self._inputs[first].matches(g, names[first], found):
            yield from self._inputs_match(g, names, first + 1, more)


def tensor(variable: str = "", seen_as: Callable[[Any, str], Any] | None = None) -> Pattern:
    """The rule is given its name, or else `seen_as(g, name)`, which is None for one that does not fit."""
    return _Leaf(variable, seen_as or (lambda _g, name: name or None))


def constant(variable: str = "", test: Callable[[Array], bool] = lambda _: True) -> Pattern:
    return _Leaf(variable, lambda g, name: name if name in g.constants and test(g.constants[name]) else None)


def number(value: float, *, tolerance: float = 0.0, most_axes: int = 0) -> Pattern:
    """With axes, it would add to the rank of whatever it meets that has fewer."""
    return constant(
        "", lambda x: x.size == 1 and x.ndim <= most_axes and math.isclose(x.item(), value, rel_tol=tolerance)
    )


def floats(variable: str) -> Pattern:
    """A constant scalar or vector."""
    return constant(variable, lambda array: array.dtype == FLOAT32 and array.ndim <= 1)


ABSENT = _Leaf("", lambda _g, name: None if name else "")


def having(**wanted: object) -> Kind:
    """A trait is wanted as one value, as one of a tuple of them, or as True for anything but its empty default."""

    def has(trait: object, value: object) -> bool:
        return bool(trait) if value is True else trait in value if isinstance(value, tuple) else trait == value

    return functools.cache(lambda op: all(has(getattr(traits_of(op), name), each) for name, each in wanted.items()))


def op(kind: str | Kind, *inputs: Pattern | float | EllipsisType, **attributes: Any) -> _Op:
    patterns = [each if isinstance(each, Pattern) else number(each) for each in inputs if each is not ...]
    return _Op(kind.__eq__ if isinstance(kind, str) else kind, patterns, attributes, ... in inputs)


def match(pattern: Pattern, g: UntypedEditor, last: Node) -> Iterator[dict[str, Any]]:
    """Each way in which a pattern ends in a node, as what its names stand for."""
    for found in pattern.matches(g, last.outputs[0], {}):
        named = {key: value for key, value in found.items() if isinstance(key, str)}
        nodes = {key: node for key, node in found.items() if isinstance(key, _Op)}
        inner = [y for key, node in nodes.items() if not key.is_shared and node is not last for y in node.outputs if y]
        if not any(g.is_output(y) or y in named.values() or {*g.readers(y)} - {*nodes.values()} for y in inner):
            yield named
