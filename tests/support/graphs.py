"""Runs small IR graphs."""

import numpy as np
from pineon.graph.nodes import Graph, Node
from pineon.graph.specs import TensorSpec
from pineon.model import Model

from support.other_sizes import replayed


def graph_of(nodes, inputs, constants=None, outputs=None):
    """`inputs` holds arrays, or (shape, dtype) with None for free sizes. `outputs` defaults to the last node's."""
    types = {name: x if isinstance(x, tuple) else (x.shape, x.dtype) for name, x in inputs.items()}
    return Graph(
        nodes,
        [TensorSpec(name, shape, np.dtype(dtype)) for name, (shape, dtype) in types.items()],
        [TensorSpec(name, None, np.dtype(np.float32)) for name in outputs or filter(None, nodes[-1].outputs)],
        {name: np.asarray(array) for name, array in (constants or {}).items()},
    )


def run_graph(nodes, inputs, constants=None, outputs=None, **options):
    """Returns {name: array}; `options` are `pineon.load`'s.

    The inputs' shapes are left free, so a definition's ShapeError arrives as that, and not as a ModelError. The model
    is traced at other sizes first.
    """
    inputs = {name: np.asarray(array) for name, array in inputs.items()}
    free = {name: (None, array.dtype) for name, array in inputs.items()} | {"unused": (None, np.float32)}
    model = Model(graph_of(nodes, free, constants, outputs), **options)
    inputs["unused"] = np.zeros(1, np.float32)
    return replayed(model, inputs, {node.op for node in nodes})


def run_node(op, *inputs, constant=(), outputs=1, options=None, **attributes):
    """Runs one node on arrays (None for an absent input). Those at the positions in `constant` are constants.

    Returns an array, or a list of them if there are several outputs.
    """
    names = ["" if array is None else f"x{n}" for n, array in enumerate(inputs)]
    fed = {name: inputs[n] for n, name in enumerate(names) if name and n not in constant}
    fixed = {name: inputs[n] for n, name in enumerate(names) if name and n in constant}
    node = Node(op, names, [f"y{n}" for n in range(outputs)], attributes)
    results = list(run_graph([node], fed, fixed, **(options or {})).values())
    return results[0] if outputs == 1 else results
