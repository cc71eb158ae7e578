"""Model files to graphs. This is the only code that knows a file format."""

from __future__ import annotations

from collections.abc import Set

from pineon.errors import ModelError
from pineon.formats.files import ModelFile, Source
from pineon.formats.identify import is_tflite, mistaken_for_model
from pineon.graph.limits import Limits, bounds_of
from pineon.graph.nodes import Graph

__all__ = ["ModelFile", "Source", "read"]


def read(source: Source | ModelFile, limits: Limits | None = None, fed: Set[str] = frozenset()) -> Graph:
    """Reads an ONNX or TFLite model, and tells them apart by content. The optional inputs in `fed` become inputs."""
    bounds = bounds_of(limits)
    file = source if isinstance(source, ModelFile) else ModelFile.open(source, bounds)
    if is_tflite(file.data):
        from pineon.formats import tflite

        return tflite.read(file.data, bounds)
    if what := mistaken_for_model(file.data):
        raise ModelError(f"this is not an ONNX or TFLite model: {what}")
    from pineon.formats import onnx

    return onnx.read(file, bounds, fed)
