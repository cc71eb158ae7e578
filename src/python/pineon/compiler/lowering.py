"""Turns an optimised graph into steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pineon.compiler.editor import Editor
from pineon.compiler.emitter import Emitter
from pineon.compiler.windows import Padding, resolved_padding
from pineon.definitions.tensor import Tensor, Trimmed
from pineon.errors import Error
from pineon.graph.problems import MALFORMED, blamed
from pineon.native.base import TensorType
from pineon.native.storage import Place, Recording, Step, Storage


class Label(NamedTuple):
    """The node that some steps are for."""

    name: str
    op: str
    padding: Padding | None


class Trim(NamedTuple):
    """An output that fills only part of its array: another output says how much of `axis`."""

    output: int
    counter: int
    axis: int


class Lowered(NamedTuple):
    steps: list[Step]
    arguments: list[Storage]  # the inputs and then the outputs
    outputs: list[TensorType]  # the graph's, and then the counters of `trims`
    trims: list[Trim]
    labels: list[Label]


def lower(g: Editor, inputs: Mapping[str, TensorType]) -> Lowered:
    """Uses up the graph: its constants are let go one by one, so that they and their packed forms do not pile up."""
    recording = Recording()
    emitter = Emitter(g.budget, g.weights, recording)
    tensors = {name: Tensor(type) for name, type in inputs.items()}
    for name, x in list(tensors.items()):
        recording.argument(emitter.storage(x), x.type)
        if g.is_static(name):
            del tensors[name]

    def tensor(name: str) -> Tensor:
        if name not in tensors:
            tensors[name] = Tensor(g.types[name], g.constants.get(name), g.sizes.get(name))
        return tensors[name]

    nodes = g.nodes
    labels = [Label(node.name, node.op, resolved_padding(g, node)) for node in nodes]
    last_reader = {name: node for node in nodes for name in node.inputs}
    for number, node in enumerate(nodes):
        recording.place = Place(number)
        try:
            results = emitter.lower(node, [tensor(name) if name else None for name in node.inputs])
        except (Error, *MALFORMED) as error:
            raise blamed(node, error) from error
        tensors.update((name, y) for name, y in zip(node.outputs, results, strict=False) if name and y is not None)
        for name in node.inputs:
            if name in g.constants and last_reader[name] is node and not g.is_output(name):
                del g.constants[name], tensors[name]

    outputs = [tensor(name) for name in g.outputs]
    trims = []
    for position, y in enumerate(list(outputs)):
        if isinstance(y.origin, Trimmed):
            outputs[position] = y.origin.full
            trims.append(Trim(position, len(outputs), y.origin.axis))
            outputs.append(y.origin.length)
    recording.place = Place(len(labels))
    labels.append(Label("outputs", "Copy", None))
    for y in outputs:
        recording.argument(emitter.storage(y), y.type)
    return Lowered(recording.steps(), recording.arguments, [y.type for y in outputs], trims, labels)
