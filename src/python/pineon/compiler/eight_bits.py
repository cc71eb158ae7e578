"""`precision="int8"`: a graph's large matrices and tables in 8 bits, with a scale for each output or entry."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.graph.nodes import Graph, Node, subgraphs_of, with_subgraphs
from pineon.native.base import Array
from pineon.native.products import DEEPEST_DYNAMIC

_LEAST_WEIGHTS, _LEAST_DEPTH = 1 << 12, 32
_WEIGHTS_AT_ONCE = 1 << 18


def round_weights(graph: Graph) -> None:
    """Afterwards no constant is a view of the file, so that it can be let go."""
    results = [
        *(spec.name for spec in graph.outputs),
        *(name for v in graph.variables for name in (v.initial, v.after)),
    ]
    graph.nodes = _Rounder(graph.constants).rewritten(graph.nodes, results)
    wanted = {*results, *(name for node in graph.nodes for name in node.inputs)}
    kept = {name: x for name, x in graph.constants.items() if name in wanted}
    graph.constants = {name: x if name.startswith("\0") else np.array(x) for name, x in kept.items()}


def _rounded(rows: Array) -> tuple[Array, Array]:
    steps, scales = np.empty(rows.shape, np.int8), np.empty(len(rows), np.float32)
    count = max(1, _WEIGHTS_AT_ONCE // rows.shape[1])
    for part in (slice(first, first + count) for first in range(0, len(rows), count)):
        scales[part] = np.maximum(np.abs(rows[part]).max(1) / 127, np.finfo(np.float32).tiny)
        steps[part] = np.rint(rows[part] / scales[part, None])
    return steps, scales


class _Rounder:
    def __init__(self, constants: dict[str, Array]) -> None:
        self._constants = constants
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
            if not _LEAST_DEPTH <= rows.shape[1] <= DEEPEST_DYNAMIC or not np.isfinite([rows.min(), rows.max()]).all():
                return None
            self._constants[steps], self._constants[scales] = _rounded(rows)
        return steps, scales

    def _view(self, name: str, array: Array) -> str:
        self._constants[f"{name} turned"] = array
        return f"{name} turned"

    def _replacing(self, node: Node) -> list[Node] | None:
        get, y = node.attributes.get, node.outputs[0]
        if bodies := subgraphs_of(node):
            own = node.inputs[: 1 if node.op == "If" else 2 + node.attributes["carried"]]
            inner = {key: body._replace(nodes=self.rewritten(body.nodes, body.outputs)) for key, body in bodies.items()}
            return [with_subgraphs(node.op, own, node.outputs, node.name, **node.attributes | inner)]
        is_product = node.op in ("MatMul", "Gemm") and (get("alpha", 1), get("beta", 1), get("transA", 0)) == (1, 1, 0)
        if is_product and (names := self._rows(node.input(1), not get("transB"))):
            weights, sums = self._view(names[0], self._constants[names[0]].T), f"\0sums {y}" if node.input(2) else y
            product = Node("DynamicProduct", [node.inputs[0], weights, names[1]], [sums], {"by_row": True}, node.name)
            return [product] if sums == y else [product, Node("Add", [sums, node.input(2)], [y], None, node.name)]
        if node.op == "Gather" and not get("axis") and (names := self._rows(node.input(0), False)):
            column = self._view(names[1], self._constants[names[1]][:, None])
            steps, reals, scales = (f"\0{kind} of {y}" for kind in ("steps", "reals", "scales"))
            return [
                Node("Gather", [names[0], node.input(1)], [steps], None, node.name),
                Node("Cast", [steps], [reals], {"to": np.dtype(np.float32)}, node.name),
                Node("Gather", [column, node.input(1)], [scales], None, node.name),
                Node("Mul", [reals, scales], [y], None, node.name),
            ]
        return None
