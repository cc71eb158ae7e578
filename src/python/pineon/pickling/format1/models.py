"""A model of release 0.1.0, whose pickle holds its graph and no file."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from pineon.graph import nodes, specs
from pineon.graph.limits import Limits
from pineon.pickling.format1 import Graph, Node
from pineon.source import GraphSource, Reading


class RecordSource(GraphSource):
    """It pickles its record again, as a call of the function that it came by."""

    def __init__(self, record: Graph, precision: str, limits: Limits, unpickle: Callable[..., object]) -> None:
        super().__init__(_graph(record), precision, limits)
        self._record, self._unpickle = record, unpickle

    def reduced(self, reading: Reading, threads: int | None, seed: int | None) -> tuple[Any, ...]:
        return self._unpickle, (self._record, threads, self.precision, self.limits)


def _with_branches(flat: list[nodes.Node]) -> list[nodes.Node]:
    """Both sides of an If lay in the graph. Each read all else through Gates, and a Merge made each result."""
    producers = {name: node for node in flat for name in node.outputs}
    kept = dict.fromkeys(flat)

    def branch(results: list[str]) -> tuple[str, nodes.Subgraph]:
        condition, inside, pending = "", [], [*results]
        while pending:
            if (node := producers.get(pending.pop())) in kept:
                assert node is not None
                del kept[node]
                inside.append(node)
                if node.op == "Gate":
                    node.op, node.attributes, condition = "Identity", {}, node.inputs.pop(0)
                else:
                    pending += filter(None, node.inputs)
        return condition, nodes.Subgraph([], inside, results)

    for (op, name), group in itertools.groupby(flat, lambda node: (node.op, node.name)):
        if op == "Merge":
            merges = [*group]
            outputs = [merge.outputs[0] for merge in merges]
            sides = [branch([*results]) for results in zip(*(merge.inputs for merge in merges), strict=True)]
            # Of a constant condition only the side that it takes was kept.
            node = nodes.with_subgraphs(
                "If", [sides[0][0]], outputs, name, then_branch=sides[0][1], else_branch=sides[-1][1]
            )
            for merge in merges:
                del kept[merge]
            kept[node] = None
            producers |= dict.fromkeys(outputs, node)
    return [*kept]


def _graph(record: Graph) -> nodes.Graph:
    def converted(node: Node) -> nodes.Node:
        # That mark kept a node out of float16, which is now worked out from the graph.
        attributes = {name: value for name, value in node.attributes.items() if name != "wide"}
        return nodes.Node(node.op, node.inputs, node.outputs, attributes, node.name)

    return nodes.Graph(
        _with_branches([*map(converted, record.nodes)]),
        [spec for spec in record.inputs if spec.name not in record.constants],
        record.outputs,
        record.constants,
        format=record.format,
        signatures={key: specs.Signature(*signature) for key, signature in record.signatures.items()},
        metadata=record.metadata,
        labels=record.labels,
        unsupported=record.unsupported,
    )
