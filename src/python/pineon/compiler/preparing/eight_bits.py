"""`precision="int8"`: a graph's large matrices and tables in 8 bits, with a scale for each output or entry."""

from __future__ import annotations

import collections

import numpy as np

from pineon.compiler.rewriting import ABSENT, Fusions, Node, UntypedEditor, constant, op, tensor
from pineon.graph.nodes import Graph
from pineon.native.products import DEEPEST_DYNAMIC
from pineon.native.types import FLOAT32, Array
from pineon.store.store import Store
from pineon.weights.weight import derived, fact, name_of, place_of, rounded

_LEAST_WEIGHTS, _LEAST_DEPTH = 1 << 12, 32
_STEPS, _SCALES = "\0steps of ", "\0scales of "
_MATRIX = constant("matrix", lambda x: x.dtype == np.float32 and x.ndim == 2 and x.size >= _LEAST_WEIGHTS)

_transposes, _roundings = Fusions(), Fusions()


def round_weights(graph: Graph, store: Store) -> None:
    results = [spec.name for spec in graph.outputs]
    results += (name for variable in graph.variables for name in (variable.initial, variable.after))
    for fusions in (_transposes, _roundings):
        graph.nodes = fusions.before_tracing(graph.nodes, results, graph.constants, "int8")
    roundings = [array for name, array in graph.constants.items() if name.startswith(_STEPS)]
    wanted = {*results, *(name for node in graph.nodes for name in node.inputs)}
    graph.constants = {name: x for name, x in graph.constants.items() if name in wanted}
    # The floats go now, so that a model that waits for its first call does not hold them.
    floats = [array for array in graph.constants.values() if array.dtype == np.float32]
    forms = collections.Counter(map(place_of, roundings + floats))
    for array in roundings:
        if forms[place_of(array)] == 1:
            store.keep_only(array)


@_transposes.on(op("Transpose", _MATRIX) | op("Transpose", _MATRIX, perm=(1, 0)))
def _transposed(g: UntypedEditor, transpose: Node, matrix: str) -> None:
    """As where a table is also the last layer. Both then share one rounding."""
    g.replace_by_constant(transpose, g.constants[matrix].T)


@_roundings.on(op("MatMul", tensor("x"), _MATRIX))
@_roundings.on(op("Gemm", tensor("x"), _MATRIX, tensor("bias") | ABSENT, ..., alpha=1, beta=1, transA=0))
def _product(g: UntypedEditor, layer: Node, x: str, matrix: str, bias: str = "") -> None:
    weights = g.constants[matrix]
    if names := _rounded_rows(g, weights if layer.attributes.get("transB") else weights.T):
        steps, scales = names
        inputs, attributes = [x, g.constant(g.constants[steps].T), scales], {"by_row": True}
        if bias:
            g.replace(layer, "Add", [g.add("DynamicProduct", inputs, attributes, layer), bias])
        else:
            g.replace(layer, "DynamicProduct", inputs, attributes)


@_roundings.on(op("Gather", _MATRIX, tensor("indices"), axis=0))
def _table(g: UntypedEditor, gather: Node, matrix: str, indices: str) -> None:
    if names := _rounded_rows(g, g.constants[matrix]):
        steps, scales = names
        reals = g.add("Cast", [g.add("Gather", [steps, indices], None, gather)], {"to": FLOAT32}, gather)
        g.replace(gather, "Mul", [reals, g.add("Gather", [scales, indices], None, gather)])


def _rounded_rows(g: UntypedEditor, rows: Array) -> tuple[str, str] | None:
    """The names of their steps and of their scales."""
    steps, scales = (f"{kind}{name_of(rows)}" for kind in (_STEPS, _SCALES))
    if steps not in g.constants:
        if not _LEAST_DEPTH <= rows.shape[1] <= DEEPEST_DYNAMIC or (column := fact(_scales, rows)) is None:
            return None
        g.constant(rounded(rows, column), steps)
        g.constant(derived(column, "scales", rows), scales)
    return steps, scales


def _scales(rows: Array) -> Array | None:
    """None unless the rows are finite."""
    largest = np.maximum(rows.max(1, keepdims=True), -rows.min(1, keepdims=True))
    return np.maximum(largest / 127, np.finfo(np.float32).tiny) if np.isfinite(largest).all() else None
