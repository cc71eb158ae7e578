"""Permutations of axes, and Transpose nodes that merge with those before them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from pineon.compiler.rewriting.editor import Editor
from pineon.graph.nodes import Node
from pineon.native.base import TensorType

Order = tuple[int, ...]
_T = TypeVar("_T")


def permuted(items: Sequence[_T], order: Order) -> tuple[_T, ...]:
    return tuple([items[axis] for axis in order])


def inverse(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def moves_data(shape: Sequence[int], order: Order) -> bool:
    moved = [axis for axis in order if shape[axis] != 1]
    return moved != sorted(moved)


def order_of(g: Editor, transpose: Node) -> Order:
    rank = len(g.shape(transpose.inputs[0]))
    return tuple([axis % rank for axis in transpose.attributes.get("perm") or range(rank)[::-1]])


class Transposer:
    """Makes each transposition of a tensor at most once."""

    def __init__(self, g: Editor) -> None:
        self.g = g
        self._made: dict[tuple[str, Order], str] = {}

    def stored_order(self, name: str) -> Order | None:
        """For the result of a Transpose, the order that undoes it."""
        node = self.g.producer(name, "Transpose")
        return inverse(order_of(self.g, node)) if node else None

    def is_free(self, name: str, order: Order) -> bool:
        source, total = self._merged(name, order)
        return (
            source in self.g.constants or not moves_data(self.g.shape(source), total) or (source, total) in self._made
        )

    def __call__(self, name: str, order: Order, before: Node) -> str:
        g = self.g
        name, order = key = self._merged(name, order)
        if order == tuple(range(len(order))):
            return name
        if name in g.constants:
            return g.constant(g.constants[name].transpose(order))
        if key not in self._made or not g.producer(self._made[key]):
            shape, dtype = g.types[name]
            type = TensorType(permuted(shape, order), dtype)
            self._made[key] = g.add("Transpose", [name], {"perm": order}, before, type)
        return self._made[key]

    def _merged(self, name: str, order: Order) -> tuple[str, Order]:
        while node := self.g.producer(name, "Transpose"):
            name, order = node.inputs[0], permuted(order_of(self.g, node), order)
        return name, order
