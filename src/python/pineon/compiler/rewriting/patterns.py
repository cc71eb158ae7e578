"""A small matcher for trees of nodes.

A pattern is a variable's name, which stands for any tensor, `(op, *patterns for its inputs)`, or `either` of some.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pineon.graph.nodes import Node
from pineon.records import NamedTuple

Pattern = str | tuple[Any, ...]
_COMMUTATIVE = ("Add", "Mul")


class Match(NamedTuple):
    tensors: dict[str, str]  # by variable
    nodes: dict[Pattern, Node]  # a pattern that is used twice is one node


def either(*patterns: Pattern) -> Pattern:
    return "|", *patterns


def matches(pattern: Pattern, tensor: str, producers: Mapping[str, Node], so_far: Match) -> Iterator[Match]:
    if isinstance(pattern, str):
        if so_far.tensors.get(pattern, tensor) == tensor:
            yield so_far._replace(tensors=so_far.tensors | {pattern: tensor})
        return
    if pattern[0] == "|":
        for choice in pattern[1:]:
            yield from matches(choice, tensor, producers, so_far)
        return
    node = producers.get(tensor)
    if node is None or node.op != pattern[0] or len(node.inputs) >= len(pattern):
        return
    if pattern in so_far.nodes:
        yield from [so_far] * (so_far.nodes[pattern] is node)
        return
    inputs = node.inputs + [""] * (len(pattern) - 1 - len(node.inputs))
    for order in (inputs, inputs[::-1]) if node.op in _COMMUTATIVE else (inputs,):
        yield from _all(pattern[1:], order, producers, so_far._replace(nodes=so_far.nodes | {pattern: node}))


def _all(
    patterns: Sequence[Pattern], tensors: Sequence[str], producers: Mapping[str, Node], so_far: Match
) -> Iterator[Match]:
    if not patterns:
        yield so_far
        return
    for match in matches(patterns[0], tensors[0], producers, so_far):
        yield from _all(patterns[1:], tensors[1:], producers, match)
