"""From the constants that a reader gives to those that the compiler takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pineon.graph.nodes import CONTROLS, Graph, Node, subgraphs_of
from pineon.store.store import Store
from pineon.weights.weight import derived


def prepare_weights(graph: Graph, store: Store, precision: str, reading: object) -> None:
    """A large constant that is not the file's own bytes is named here, so that its packed forms are found again."""
    graph.constants = {name: derived(array, "constant", reading, name) for name, array in graph.constants.items()}
    if precision == "int8":
        from pineon.compiler.preparing.eight_bits import round_weights

        round_weights(graph, store)
    store.expect(graph.constants[name] for name in _all_inputs(graph.nodes) if name in graph.constants)


def _all_inputs(nodes: Iterable[Node]) -> Iterator[str]:
    pending = [*nodes]
    while pending:
        node = pending.pop()
        if node.op not in CONTROLS:
            yield from node.inputs
        else:
            pending += (inner for body in subgraphs_of(node).values() for inner in body.nodes)
