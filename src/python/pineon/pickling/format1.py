"""Opens the pickles of release 0.1.0, which hold that release's own classes.

Here are inert records of their layouts, under the module names that they had, and the way from each to today's
constructors. A public class answers for itself, wherever it now lives.
"""

from __future__ import annotations

import importlib.abc
import itertools
import pkgutil
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

import pineon
from pineon.graph import nodes, specs
from pineon.model import Model, _unpickle
from pineon.records import NamedTuple
from pineon.source import GraphSource, Reading


class Graph:
    nodes: list[Node]
    inputs: list[pineon.TensorSpec]
    outputs: list[pineon.TensorSpec]
    constants: dict[str, Any]
    format: str
    signatures: dict[str, Signature]
    metadata: dict[str, str]
    labels: list[str]
    unsupported: list[str]


class Node:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    name: str


class Signature(NamedTuple):
    inputs: dict[str, str]
    outputs: dict[str, str]


class Epilogue(NamedTuple):
    function: str
    low: float
    high: float
    residual: str
    slopes: None
    scale: float
    shift: float


class Filters(NamedTuple):
    inputs: int
    outputs: int
    kernel: tuple[int, int]
    groups: int


class Encoding(NamedTuple):
    dtype: np.dtype[Any]
    fill: tuple[float, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: tuple[float, ...]
    zero_point: tuple[float, ...]


class Settings(NamedTuple):
    tensor: tuple[tuple[int, ...], np.dtype[Any]]
    layout: str
    format: str
    channels: tuple[int, ...]
    matrix: tuple[int, ...] | None
    width: int | None
    fit: str
    rotate: int
    mirror: bool
    encoding: Encoding


# By the module that pickles name. A string is today's name of a class whose constructor is public, and so stays.
_MODULES: dict[str, dict[str, type | str]] = {
    "pineon.graph.ir": {"Graph": Graph, "Node": Node, "Signature": Signature, "TensorSpec": "pineon:TensorSpec"},
    "pineon.image.settings": {"Encoding": Encoding, "Settings": Settings},
    "pineon.native.convolution": {"Epilogue": Epilogue},
    "pineon.shapes.convolution": {"Filters": Filters},
    "pineon.graph.limits": {"Limits": "pineon:Limits"},
    "pineon.image.preparation": {"Preparer": "pineon.image:Preparer"},
    "pineon.native.base": {"TensorType": "pineon.native.base:TensorType"},
    "pineon.ops.convolution": {name: f"pineon:{name}" for name in ("Conv2d", "ConvTranspose2d", "DepthwiseConv2d")},
    "pineon.ops.products": {"Linear": "pineon:Linear"},
    "pineon.ops.quantization": {"Quantization": "pineon:Quantization"},
    "pineon.shapes.resizing": {"Region": "pineon:Region"},
    "pineon.shapes.windows": {"Pad": "pineon.shapes:Pad"},
}
# A migrated model pickles its record again, under the names that it came with.
Graph.__module__ = Node.__module__ = Signature.__module__ = "pineon.graph.ir"


class _Loader(importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        for name, answer in _MODULES[module.__name__].items():
            setattr(module, name, pkgutil.resolve_name(answer) if isinstance(answer, str) else answer)


def stand_in(module: str) -> ModuleSpec | None:
    """For a module that today's package does not have."""
    return ModuleSpec(module, _Loader()) if module in _MODULES else None


class _Record(GraphSource):
    """The source of a migrated model, which has no file."""

    def __init__(self, graph: nodes.Graph, record: Graph, precision: str, limits: pineon.Limits) -> None:
        super().__init__(graph, precision, limits)
        self._record = record

    def reduced(self, reading: Reading, threads: int | None, seed: int | None) -> tuple[Any, ...]:
        return _unpickle, (self._record, threads, self.precision, self.limits)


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


def model(record: Graph, threads: int | None, precision: str, limits: pineon.Limits) -> Model:
    def converted(node: Node) -> nodes.Node:
        # That mark kept a node out of float16, which is now worked out from the graph.
        attributes = {name: value for name, value in node.attributes.items() if name != "wide"}
        return nodes.Node(node.op, node.inputs, node.outputs, attributes, node.name)

    graph = nodes.Graph(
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
    return Model(_Record(graph, record, precision, limits), threads=threads)


def revive_layer(layer: Any, state: dict[str, Any]) -> None:
    """`state` was the layer's `vars()`, with weights as (O, kh, kw, C/G). What is left of it is the program's own."""
    classes = pineon.Conv2d, pineon.ConvTranspose2d, pineon.DepthwiseConv2d, pineon.Linear
    public: Any = next(each for each in classes if isinstance(layer, each))
    weights, epilogue, output_axis = state.pop("_weights"), state.pop("_epilogue"), 0
    same = ("bias", "threads", "stride", "padding", "dilation", "layout", "output_padding", "output_size")
    arguments = {name: state.pop(f"_{name}") for name in same if f"_{name}" in state}
    arguments["activation"] = (epilogue.low, epilogue.high) if epilogue.function == "none" else epilogue.function
    if "_sizes" in state:
        arguments["groups"] = state.pop("_sizes").groups
    if public is pineon.Linear:
        weights = weights[:, 0, 0]
    else:
        arguments["weight_layout"], output_axis = "NHWC", 3 * (public is pineon.DepthwiseConv2d)
    if quantizations := state.pop("_quantizations"):
        x, w, y = quantizations
        w = pineon.Quantization(np.resize(w.scale, len(weights)), np.resize(w.zero_point, len(weights)), output_axis)
        arguments |= {"input_quantization": x, "weight_quantization": w, "output_quantization": y}
    public.__init__(layer, weights.swapaxes(0, output_axis), **arguments)
    for name in ("_dtypes", "_output_axis", "_weight_layout", "_given_shape"):
        state.pop(name, None)
    vars(layer).update(state)


# By the level of black, and the weight of V in red.
_MATRICES = {
    (16, 102): ("bt601", False),
    (0, 90): ("bt601", True),
    (16, 115): ("bt709", False),
    (0, 101): ("bt709", True),
}


def revive_preparer(preparer: Any, slots: dict[str, Any]) -> None:
    settings: Settings = slots["_settings"]
    encoding, axis = settings.encoding, settings.layout.index("C")
    _, *size = (side for n, side in enumerate(settings.tensor[0]) if n != axis)
    swapped = (settings.channels == (2, 1, 0)) != settings.format.startswith("BGR")
    matrix, full_range = _MATRICES[settings.matrix[0], settings.matrix[2]] if settings.matrix else ("bt601", False)
    steps = pineon.Quantization(encoding.scale, [*map(int, encoding.zero_point)], axis)
    pineon.image.Preparer.__init__(
        preparer, size, format=settings.format, to="GRAY" if len(encoding.mean) == 1 else "BGR" if swapped else "RGB",
        width=settings.width, matrix=matrix, full_range=full_range, roi=slots["_roi"], rotate=settings.rotate,
        mirror=settings.mirror, fit=settings.fit, fill=encoding.fill or None, mean=encoding.mean, std=encoding.std,
        dtype=encoding.dtype, quantization=None if encoding.dtype.kind == "f" else steps, layout=settings.layout,
        threads=slots["_threads"],
    )  # fmt: skip
