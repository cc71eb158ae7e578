"""Model files to graphs. This is the only code that knows a file format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from typing import Any

from pineon.errors import ModelError
from pineon.formats.files import ModelFile, Source
from pineon.formats.identify import is_gguf, is_tflite, mistaken_for_model
from pineon.graph.limits import Limits, bounds_of
from pineon.graph.nodes import Graph

__all__ = ["ModelFile", "Source", "read"]


def read(
    source: Source | ModelFile,
    limits: Limits | None = None,
    fed: Set[str] = frozenset(),
    outputs: Sequence[Any] | None = None,
    subgraph: int = 0,
    shapes: Iterable[tuple[int, tuple[int, ...]]] = (),
) -> Graph:
    """Reads an ONNX, TFLite or GGUF model, and tells them apart by content.

    The optional inputs in `fed` become inputs, and the tensors in `outputs` take the place of the file's own.
    A TFLite file may have other `subgraph`s, and its inputs take any `shapes`, by their tensors' numbers.
    """
    bounds = bounds_of(limits)
    file = source if isinstance(source, ModelFile) else ModelFile.open(source, bounds)
    if is_tflite(file.data):
        from pineon.formats import tflite

        graph = tflite.read(file.main, bounds, subgraph, outputs)
        if sizes := dict(shapes):
            graph.inputs = [x._replace(shape=sizes[x.tensor_index or 0], default_shape=None) for x in graph.inputs]
            graph.outputs = [y._replace(shape=None, default_shape=None) for y in graph.outputs]
    elif is_gguf(file.data):
        from pineon.formats import gguf

        return gguf.read(file.main, bounds, outputs)
    elif what := mistaken_for_model(file.data):
        raise ModelError(f"this is not an ONNX or TFLite model: {what}")
    else:
        from pineon.formats import onnx

        graph = onnx.read(file, bounds, fed, outputs)
    if outputs and all(isinstance(name, str) for name in outputs):
        _drop_unused_inputs(graph)
    return graph


def _drop_unused_inputs(graph: Graph) -> None:
    producers = {name: node for node in graph.nodes for name in node.outputs}
    pending = [*(spec.name for spec in graph.outputs), *(variable.after for variable in graph.variables)]
    needed = set(pending)
    while pending:
        if node := producers.get(pending.pop()):
            pending += {*node.inputs} - needed
            needed.update(node.inputs)
    graph.unused_inputs = [spec.name for spec in graph.inputs if spec.name not in needed]
    graph.inputs = [spec for spec in graph.inputs if spec.name in needed]
