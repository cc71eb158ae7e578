"""`precision="int8"`: a graph's large matrices and tables in 8 bits, with a scale for each output or entry."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.graph.nodes import Graph, Node, own_inputs, subgraphs_of, with_subgraphs
from pineon.native.base import Array
from pineon.native.products import DEEPEST_DYNAMIC
from pineon.store.store import Store
from pineon.weights.weight import derived, fact, rounded

_LEAST_WEIGHTS, _LEAST_DEPTH = 1 << 12, 32


def round_weights(graph: Graph, store: Store) -> None:
    results = [
        *(spec.name for spec in graph.outputs),
        *(name for v in graph.variables for name in (v.initial, v.after)),
    ]
    rounder = _Rounder(graph.constants)
    graph.nodes = rounder.rewritten(graph.nodes, results)
    wanted = {*results, *(name for node in graph.nodes for name in node.inputs)}
    graph.constants = {name: x for name, x in graph.constants.items() if name in wanted}
    # The floats go now, so that a model that waits for its first call does not hold them.
    for name, roundings in rounder.roundings.items():
        if name not in wanted and len(roundings) == 1:
            store.keep_only(roundings[0])


def _scales(rows: Array) -> Array | None:
    """None unless the rows are finite."""
    largest = np.maximum(rows.max(1, keepdims=True), -rows.min(1, keepdims=True))
    return np.maximum(largest / 127, np.finfo(np.float32).tiny) if np.isfinite(largest).all() else None


class _Rounder:
    def __init__(self, constants: dict[str, Array]) -> None:
        self._constants = constants
        self.roundings: dict[str, list[Array]] = {}  # of each matrix: by its rows, by its columns, or both
        self._transposes: dict[str, Node] = {}  # of constants, as where a table is also the last layer

    def rewritten(self, nodes: Sequence[Node], results: Sequence[str]) -> list[Node]:
        swaps = [node for node in nodes if node.op == "Transpose" and node.attributes.get("perm") in (None, (1, 0))]
        self._transposes |= {node.outputs[0]: node for node in swaps if self._is_large(node.input(0))}
        nodes = [new for node in nodes for new in self._replacing(node) or [node]]
        read = {*results, *(name for node in nodes for name in node.inputs)}
        return [node for node in nodes if node.outputs[0] not in self._transposes or node.outputs[0] in read]

    def _is_large(self, name: str) -> bool:
        x = self._constants.get(name)
        return x is not None and x.dtype == np.float32 and x.ndim == 2 and x.size >= _LEAST_WEIGHTS

    def _rows(self, name: str, transposed: bool) -> tuple[str, str] | None:
        """The names of the steps and the scales of a matrix's rows, or of its columns."""
        if name in self._transposes:
            name, transposed = self._transposes[name].inputs[0], not transposed
        if not self._is_large(name):
            return None
        rows = self._constants[name].T if transposed else self._constants[name]
        steps, scales = (f"\0{kind} {transposed} {name}" for kind in ("steps", "scales"))
        if steps not in self._constants:
            if not _LEAST_DEPTH <= rows.shape[1] <= DEEPEST_DYNAMIC or (column := fact(_scales, rows)) is None:
                return None
            self._constants[steps], self._constants[scales] = rounded(rows, column), derived(column, "scales", rows)
            self.roundings.setdefault(name, []).append(self._constants[steps])
        return steps, scales

    def _view(self, name: str, array: Array) -> str:
        self._constants[f"{name} turned"] = array
        return f"{name} turned"

    def _replacing(self, node: Node) -> list[Node] | None:
        get, y = node.attributes.get, node.outputs[0]
        if bodies := subgraphs_of(node):
            inner = {key: body._replace(nodes=self.rewritten(body.nodes, body.outputs)) for key, body in bodies.items()}
            return [with_subgraphs(node.op, own_inputs(node), node.outputs, node.name, **node.attributes | inner)]
        is_product = node.op in ("MatMul", "Gemm") and (get("alpha", 1), get("beta", 1), get("transA", 0)) == (1, 1, 0)
        if is_product and (names := self._rows(node.input(1), not get("transB"))):
            weights, sums = self._view(names[0], self._constants[names[0]].T), f"\0sums {y}" if node.input(2) else y
            product = Node("DynamicProduct", [node.inputs[0], weights, names[1]], [sums], {"by_row": True}, node.name)
            return [product] if sums == y else [product, Node("Add", [sums, node.input(2)], [y], None, node.name)]
        if node.op == "Gather" and not get("axis") and (names := self._rows(node.input(0), False)):
            steps, reals, scales = (f"\0{kind} of {y}" for kind in ("steps", "reals", "scales"))
            return [
                Node("Gather", [names[0], node.input(1)], [steps], None, node.name),
                Node("Cast", [steps], [reals], {"to": np.dtype(np.float32)}, node.name),
                Node("Gather", [names[1], node.input(1)], [scales], None, node.name),
                Node("Mul", [reals, scales], [y], None, node.name),
            ]
        return None
