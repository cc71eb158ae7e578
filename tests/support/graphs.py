"""Runs small IR graphs."""

from pineon.graph.builder import Builder, Tensor
from pineon.graph.definition import find
from pineon.graph.ir import Node


def run_graph(nodes, inputs, constants=None, outputs=None, **options):
    """Returns {name: array}. `outputs` defaults to the last node's; `options` are `pineon.load`'s."""
    b = Builder()
    tensors = {name: b.constant(array) for name, array in {**inputs, **(constants or {})}.items()}
    for node in nodes:
        b.start(node)
        result = find(node.op).lower(b, *(tensors.get(name) for name in node.inputs), **node.attributes)
        tensors.update(zip(node.outputs, [result] if isinstance(result, Tensor) else result, strict=False))
    return {name: b.value(tensors[name]) for name in outputs or filter(None, nodes[-1].outputs)}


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
