"""The checks on a graph that need no shapes, and the work that it then is."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from pineon.compiler.preparing.dynamic_layers import dynamic_layers
from pineon.compiler.preparing.idioms import idioms
from pineon.compiler.work import Free, Port, Work
from pineon.definitions.registry import find, traits
from pineon.errors import ModelError
from pineon.graph.budget import Budget
from pineon.graph.limits import Bounds, over_limit
from pineon.graph.nodes import CONTROLS, Graph, Node, Variable, subgraphs_of
from pineon.graph.problems import Problems, described, printable, quoted
from pineon.graph.specs import TensorSpec
from pineon.native.base import TensorType
from pineon.native.generators import KEYS

_MOST_NAMED_INPUTS = 32


def _port(spec: TensorSpec) -> Port:
    names = dict(enumerate(spec.dim_names or ()))
    if spec.shape is None:
        return Port()
    return Port(tuple(Free(names.get(axis)) if n is None else n for axis, n in enumerate(spec.shape)))


def _variable_port(variable: Variable) -> Port:
    """All the caches grow in step."""
    return Port((Free("\0cache" if variable.room else None),)) if variable.is_free else Port(is_steady=True)


def _hidden_ports(graph: Graph) -> dict[str, Port]:
    return {graph.keys: Port(KEYS.shape)} if graph.keys else {}


def checked_work(graph: Graph, limits: Bounds) -> Work:
    """Variables are further inputs and outputs, under their names before and after a call."""
    for spec in graph.inputs:
        Budget(limits).check(TensorType(tuple(1 if n is None else n for n in spec.shape or ()), spec.dtype))
    ports = {spec.name: _port(spec) for spec in graph.inputs} | _hidden_ports(graph)
    ports |= {variable.before: _variable_port(variable) for variable in graph.variables}
    names = [
        *dict.fromkeys([*(spec.name for spec in graph.outputs), *(variable.after for variable in graph.variables)])
    ]
    return Work(_checked_nodes(graph, [*ports], names, limits), graph.constants, ports, names, graph.declared)


def initial_work(graph: Graph, limits: Bounds) -> Work:
    ports, names = _hidden_ports(graph), [*dict.fromkeys(variable.initial for variable in graph.variables)]
    return Work(_checked_nodes(graph, [*ports], names, limits), graph.constants, ports, names, {})


def _checked_nodes(graph: Graph, inputs: Sequence[str], outputs: Sequence[str], limits: Bounds) -> list[Node]:
    """The nodes that the outputs depend on, in order. One error lists all that they need and pineon lacks."""
    if len(graph.nodes) > limits.nodes:
        raise over_limit("the number of nodes", len(graph.nodes), "nodes", limits)
    checker = _Checker(graph)
    if not outputs:
        raise checker.problems.error() if checker.problems else ModelError("the model has no outputs")
    if len({spec.name for spec in graph.inputs}) < len(graph.inputs):
        raise ModelError("two of the model's inputs have the same name")
    given = {*inputs, *graph.constants}
    if "" in given or not all(outputs):
        raise ModelError("one of the model's inputs, outputs or weights has no name")
    nodes = checker.check(_live_nodes(graph.nodes, given, outputs))
    if checker.problems:
        raise checker.problems.error()
    return (idioms + dynamic_layers).before_tracing(nodes, outputs, graph.constants, "idiom")


def _live_nodes(nodes: Sequence[Node], given: Container[str], outputs: Sequence[str]) -> list[Node]:
    producers: dict[str, Node] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if name in given or name in producers:
                raise ModelError(f"{described(node)} makes tensor {quoted(name)}, which already exists")
            producers[name] = node

    order: list[Node] = []
    finished: dict[Node, bool] = {}
    sink = Node("", outputs, ())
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
    while node.inputs and not node.inputs[-1] and node.op != "Loop":
        node = Node(node.op, node.inputs[:-1], node.outputs, node.attributes, node.name)
    return node


class _Checker:
    """Checks nodes against their definitions, in subgraphs too."""

    def __init__(self, graph: Graph) -> None:
        self.problems = Problems()
        for problem in graph.unsupported:
            self.problems.add(problem)
        self._constants = graph.constants
        self._doubles = {name for name, array in graph.constants.items() if array.dtype == np.float64}
        self._doubles.update(spec.name for spec in graph.inputs if spec.dtype == np.float64)

    def check(self, nodes: Sequence[Node]) -> list[Node]:
        return [self._with_subgraphs(node) if node.op in CONTROLS else self._plain(node) for node in nodes]

    def _with_subgraphs(self, node: Node) -> Node:
        node = node.copy()
        for name, inner in subgraphs_of(node).items():
            live = _live_nodes(inner.nodes, {*inner.inputs, *inner.captures()}, inner.outputs)
            node.attributes[name] = inner._replace(nodes=self.check(live))
        return node

    def _plain(self, node: Node) -> Node:
        lacks, definition = _lacks(node), find(node.op)
        is_double = node.input(0) in self._doubles
        if definition and not lacks:
            if is_double and not definition.traits.takes_doubles:
                lacks.append(f"{node.op}: dtype float64 is not supported, only float32 and float16")
            elif definition.traits.lacks and (lack := definition.traits.lacks(node, self._constants)):
                lacks.append(f"{node.op}: {lack}")
        for problem in lacks:
            self.problems.add(problem, node)
        makes_doubles = node.op == "Cast" and not lacks and node.attributes["to"] == np.float64
        if makes_doubles or (is_double and not traits(node).changes_dtype):
            self._doubles.update(node.outputs[:1])
        return node


def _lacks(node: Node) -> list[str]:
    definition = find(node.op)
    if definition is None:
        return [f"operator {node.op}"]
    lacks = [f"{node.op} with attribute {name}" for name in sorted(node.attributes.keys() - definition.attributes)]
    for name, choices in definition.traits.choices.items():
        value = node.attributes.get(name)
        if value is not None and (not isinstance(value, (str, int, float)) or value not in choices):
            lacks.append(f"{node.op} with {name}={printable(repr(value))}")
    if lacks:
        return lacks
    if missing := definition.attributes.difference(definition.defaults, node.attributes):
        raise ModelError(f"{described(node)} lacks attribute {min(missing)}")
    least = definition.required_inputs
    if len(node.inputs) < least or not all(node.inputs[:least]):
        raise ModelError(f"{described(node)} lacks one of its first {least} inputs")
    if definition.most_inputs > _MOST_NAMED_INPUTS and not all(node.inputs) and not definition.traits.may_skip_inputs:
        raise ModelError(f"{described(node)} has an absent input")
    if len(node.inputs) > definition.most_inputs:
        raise ModelError(f"{described(node)} has {len(node.inputs)} inputs, and takes at most {definition.most_inputs}")
    return []
