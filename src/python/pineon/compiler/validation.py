"""The checks on a graph that need no shapes."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.definitions.registry import find
from pineon.errors import ModelError
from pineon.graph.limits import Bounds, over_limit
from pineon.graph.nodes import Graph, Node
from pineon.graph.problems import Problems, described, printable, quoted


def live_nodes(graph: Graph, limits: Bounds) -> list[Node]:
    """The nodes that the outputs depend on, each after its inputs."""
    if len(graph.nodes) > limits.nodes:
        raise over_limit("the number of nodes", len(graph.nodes), "nodes", limits)
    if not graph.outputs:
        raise ModelError("the model has no outputs")
    if len({spec.name for spec in graph.inputs}) < len(graph.inputs):
        raise ModelError("two of the model's inputs have the same name")
    given = {spec.name for spec in graph.inputs}.union(graph.constants)
    if "" in given or not all(spec.name for spec in graph.outputs):
        raise ModelError("one of the model's inputs, outputs or weights has no name")
    producers: dict[str, Node] = {}
    for node in graph.nodes:
        for name in filter(None, node.outputs):
            if name in given or name in producers:
                raise ModelError(f"{described(node)} makes tensor {quoted(name)}, which already exists")
            producers[name] = node

    order: list[Node] = []
    finished: dict[Node, bool] = {}
    sink = Node("", [spec.name for spec in graph.outputs], ())
    stack = [(sink, iter(sink.inputs))]
    while stack:
        reader, names = stack[-1]
        for name in names:
            if not name or name in given:
                continue
            if name not in producers:
                who = "the model's outputs include" if reader is sink else f"{described(reader)} reads"
                raise ModelError(f"{who} tensor {quoted(name)}, which nothing makes")
            node = producers[name]
            if node not in finished:
                finished[node] = False
                stack.append((node, iter(node.inputs)))
                break
            if not finished[node]:
                raise ModelError(f"the graph has a cycle through {described(node)}")
        else:
            finished[reader] = True
            order.append(stack.pop()[0])
    return [_trimmed(node) for node in order[:-1]]


def _trimmed(node: Node) -> Node:
    """Without trailing absent inputs, which definitions may not have parameters for."""
    while node.inputs and not node.inputs[-1]:
        node = Node(node.op, node.inputs[:-1], node.outputs, node.attributes, node.name)
    return node


def supported_nodes(nodes: Sequence[Node], problems: Problems) -> list[Node]:
    """Checks nodes against their definitions, and leaves out those that it adds to `problems`."""
    supported = []
    for node in nodes:
        lacks = _lacks(node)
        for problem in lacks:
            problems.add(problem, node)
        if not lacks:
            supported.append(node)
    return supported


def _lacks(node: Node) -> list[str]:
    definition = find(node.op)
    if definition is None:
        return [f"operator {node.op}"]
    lacks = [f"{node.op} with attribute {name}" for name in sorted(node.attributes.keys() - definition.attributes)]
    for name, choices in definition.choices.items():
        value = node.attributes.get(name)
        if value is not None and (not isinstance(value, (str, int, float)) or value not in choices):
            lacks.append(f"{node.op} with {name}={printable(repr(value))}")
    if lacks:
        return lacks
    if missing := definition.required_attributes.difference(node.attributes):
        raise ModelError(f"{described(node)} lacks attribute {min(missing)}")
    least = definition.required_inputs
    if len(node.inputs) < least or not all(node.inputs[:least]):
        raise ModelError(f"{described(node)} lacks one of its first {least} inputs")
    if len(node.inputs) > definition.most_inputs:
        raise ModelError(f"{described(node)} has {len(node.inputs)} inputs, and takes at most {definition.most_inputs}")
    return []
