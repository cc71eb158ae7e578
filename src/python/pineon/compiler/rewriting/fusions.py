"""A fusion is a pattern, and a rule that checks its other conditions and writes its replacement.

    @fusions.on(x * op("Sigmoid", x))
    def _silu(g: Editor, product: Node, x: str) -> None:
        g.replace(product, "Silu", [x])

The rule is given the editor, the pattern's last node, and as keywords what the pattern's names stand for. It declines
by leaving the graph alone, and is then offered the next way in which the pattern fits.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from pineon.compiler.rewriting.patterns import Pattern, match
from pineon.compiler.rewriting.untyped_editor import UntypedEditor
from pineon.graph.nodes import CONTROLS, Node, own_inputs, subgraphs_of, with_subgraphs
from pineon.native.base import Array
from pineon.records import NamedTuple

_Rule = TypeVar("_Rule", bound=Callable[..., None])


class _Fusion(NamedTuple):
    pattern: Pattern
    rule: Callable[..., None]
    repeats: bool


class Fusions:
    """Some that are tried together, in the order in which they were added. Calling it is a pass."""

    def __init__(self, *, last_first: bool = False) -> None:
        """`last_first` goes through a graph backwards, so that a pattern is met before the smaller ones within it."""
        self._fusions: list[_Fusion] = []
        self._last_first = last_first

    def on(self, pattern: Pattern, *, repeats: bool = False) -> Callable[[_Rule], _Rule]:
        """One that `repeats` is tried on the same node again for as long as it finds something to change."""

        def add(rule: _Rule) -> _Rule:
            self._fusions.append(_Fusion(pattern, rule, repeats))
            return rule

        return add

    def __add__(self, other: Fusions) -> Fusions:
        """Both kinds in one pass, which goes in the direction of the first."""
        both = Fusions(last_first=self._last_first)
        both._fusions = self._fusions + other._fusions
        return both

    def __call__(self, g: UntypedEditor, **context: Any) -> None:
        """Every rule is also given the `context`."""
        edits = g.edits
        for op, fusions in self.by_last_op(g.ops()).items():
            nodes = [*g.find(op)]
            for node in reversed(nodes) if self._last_first else nodes:
                apply(fusions, g, node, **context)
        if g.edits != edits:
            g.sweep()

    def by_last_op(self, present: Sequence[str]) -> dict[str, list[_Fusion]]:
        """Those that can match in a graph of these operators."""
        found: dict[str, list[_Fusion]] = {}
        for fusion in self._fusions:
            for op in dict.fromkeys(fusion.pattern.last_ops(present)):
                found.setdefault(op, []).append(fusion)
        return found

    def before_tracing(
        self, nodes: Sequence[Node], outputs: Sequence[str], constants: dict[str, Array], prefix: str
    ) -> list[Node]:
        """The nodes of a graph that has no types yet, rewritten with their subgraphs. New names have the `prefix`."""
        return self._rewritten(nodes, outputs, constants, (f"\0{prefix} {number}" for number in itertools.count()))

    def _rewritten(
        self, nodes: Sequence[Node], outputs: Sequence[str], constants: dict[str, Array], names: Iterator[str]
    ) -> list[Node]:
        if self.by_last_op([*{node.op: None for node in nodes}]):
            g = UntypedEditor(names, constants)
            for node in nodes:
                g.insert(node.copy())
            g.set_outputs(outputs)
            self(g)
            nodes = g.nodes
        return [self._with_bodies(node, constants, names) if node.op in CONTROLS else node for node in nodes]

    def _with_bodies(self, control: Node, constants: dict[str, Array], names: Iterator[str]) -> Node:
        attributes = dict(control.attributes)
        for key, body in subgraphs_of(control).items():
            attributes[key] = body._replace(nodes=self._rewritten(body.nodes, body.outputs, constants, names))
        return with_subgraphs(control.op, own_inputs(control), control.outputs, control.name, **attributes)


def apply(fusions: Sequence[_Fusion], g: UntypedEditor, node: Node, **context: Any) -> None:
    for fusion in fusions:
        while g.holds(node) and node.outputs[0] and _changes(fusion, g, node, context) and fusion.repeats:
            pass


def _changes(fusion: _Fusion, g: UntypedEditor, node: Node, context: dict[str, Any]) -> bool:
    edits = g.edits
    for named in match(fusion.pattern, g, node):
        fusion.rule(g, node, **named, **context)
        if g.edits != edits:
            return True
    return False
