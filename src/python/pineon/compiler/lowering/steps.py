"""Turns an optimised graph into steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pineon.compiler.lowering.emitter import Emitter
from pineon.compiler.lowering.order import in_running_order
from pineon.compiler.rewriting import WEIGHTS, Editor, Node, having
from pineon.compiler.rewriting.windows import resolved_padding
from pineon.definitions.tensor import Tensor, Trimmed
from pineon.errors import Error
from pineon.graph.budget import Budget
from pineon.graph.problems import MALFORMED, blamed
from pineon.native.assembly import Label, Trim
from pineon.native.base import TensorType
from pineon.native.storage import Place, Recording, Step, Storage
from pineon.records import NamedTuple
from pineon.weights.weight import place_of


class Lowered(NamedTuple):
    steps: list[Step]
    arguments: list[Storage]  # the inputs and then the outputs
    outputs: list[TensorType]  # the graph's, and then the counters of `trims`
    trims: list[Trim]
    labels: list[Label]


def lower(g: Editor, inputs: Mapping[str, TensorType]) -> Lowered:
    """Uses up the graph: its constants are let go one by one, so that they and their packed forms do not pile up."""
    recording = Recording()
    emitter = Emitter(g.budget, g.store, recording)
    _pack_tied_layers(g)
    tensors = {name: Tensor(type) for name, type in inputs.items()}
    for name, x in list(tensors.items()):
        recording.argument(emitter.storage(x), x.type)
        if g.is_static(name):
            del tensors[name]

    def tensor(name: str) -> Tensor:
        if name not in tensors:
            tensors[name] = Tensor(g.types[name], g.constants.get(name), g.sizes.get(name))
        return tensors[name]

    nodes = in_running_order(g)
    labels = [_label(g, node) for node in nodes]
    last_reader = {name: node for node in nodes for name in node.inputs}
    for number, node in enumerate(nodes):
        recording.place = Place(number)
        results = _lowered(emitter, node, [tensor(name) if name else None for name in node.inputs])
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


def _lowered(emitter: Emitter, node: Node, inputs: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
    try:
        return emitter.lower(node, inputs)
    except (Error, *MALFORMED) as error:
        raise blamed(node, error) from error


def _label(g: Editor, node: Node) -> Label:
    padding = resolved_padding(g, node)
    return Label(node.name, node.op, None if padding is None else [pad for pads in padding for pad in pads])


def _pack_tied_layers(g: Editor) -> None:
    """A table that is also a product's weights is read from that product's packing, which must therefore come first."""
    tables = {place_of(g.constants.get(node.inputs[0])) for node in g.find("Gather")} - {None}
    for node in g.find(*filter(having(reads="row"), g.ops())) if tables else ():
        if place_of(g.constants.get(node.inputs[WEIGHTS])) in tables:
            _lowered(Emitter(Budget(g.budget.limits), g.store, Recording()), node, [*map(g.tensor, node.inputs)])
