"""Key-value caches that grow in place.

A session holds such a tensor with its growing axis first, so that what is appended follows it in memory. The graph
gets a Transpose at either end, which the passes then take into the Concat and the attention.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

from pineon.compiler.rewriting import Editor, Node, traits
from pineon.compiler.rewriting.transposes import Order, inverse, permuted
from pineon.compiler.work import Free, Work
from pineon.graph.nodes import subgraphs_of
from pineon.graph.specs import held_name
from pineon.records import NamedTuple
from pineon.shapes.dims import always_equal


class Cache(NamedTuple):
    output: str
    input: str
    order: Order  # of the axes, as it is held


def _extensions(nodes: Sequence[Node], name: str) -> Iterator[tuple[str, int]]:
    """The tensors that this one extends, in any branch, each with the axis."""
    for node in reversed(nodes):
        if name not in node.outputs:
            continue
        position = node.outputs.index(name)
        if node.op == "Identity":
            name = node.inputs[0]
        elif node.op == "Concat":
            yield node.inputs[0], node.attributes["axis"]
        elif position in traits(node).extends:
            yield node.input(traits(node).extends[position]), 2
        elif node.op == "If":
            for branch in subgraphs_of(node).values():
                yield from _extensions(branch.nodes, branch.outputs[position])


def find_caches(work: Work, feedback: Mapping[str, str]) -> list[Cache]:
    caches = []
    for output, name in feedback.items():
        shape = work.inputs[name].shape or ()
        rank = len(shape)
        axes = [axis % rank for x, axis in _extensions(work.nodes, output) if x == name and -rank <= axis < rank]
        if axes and isinstance(shape[axes[0]], Free):
            caches.append(Cache(output, name, (axes[0], *(axis for axis in range(rank) if axis != axes[0]))))
    return caches


def with_held_caches(work: Work, caches: Sequence[Cache]) -> Work:
    inputs, outputs, nodes = dict(work.inputs), [*work.outputs], [*work.nodes]
    for output, name, order in caches:
        port = inputs.pop(name)
        inputs[held_name(name)] = port._replace(shape=permuted(port.shape or (), order))
        outputs[outputs.index(output)] = held_name(output)
        nodes.insert(0, Node("Transpose", [held_name(name)], [name], {"perm": inverse(order)}, name))
        nodes.append(Node("Transpose", [output], [held_name(output)], {"perm": order}, output))
    return work._replace(nodes=nodes, inputs=inputs, outputs=outputs)


def appended_inputs(g: Editor, results: Sequence[str], inputs: Container[str]) -> dict[str, str]:
    """For each result that begins with the bytes of an input, that input."""

    def unshaped(name: str) -> str:
        reshape = g.producer(name, "Reshape")
        return reshape.inputs[0] if reshape else name

    appends = {}
    for result, name in zip(results, g.outputs, strict=True):
        if (concat := g.producer(unshaped(name), "Concat")) and (first := unshaped(concat.inputs[0])) in inputs:
            outer = g.shape(concat.outputs[0])[: concat.attributes["axis"]]
            if always_equal(outer, [1] * len(outer)):
                appends[result] = first
        elif (node := g.producer(name)) and (taken := traits(node).overwrites) and node.inputs[taken] in inputs:
            appends[result] = node.inputs[taken]
    return appends
