"""Model files to graphs. This is the only code that knows a file format."""

from __future__ import annotations

import os
import stat

from pineon.errors import ArgumentError, LimitError, ModelError
from pineon.formats.identify import is_tflite, mistaken_for_model
from pineon.graph.ir import Graph
from pineon.graph.limits import Limits

__all__ = ["Source", "read"]

Source = str | os.PathLike[str] | bytes | bytearray | memoryview


def read(source: Source, limits: Limits | None = None) -> Graph:
    """Reads an ONNX or TFLite model from a path or from bytes, and tells them apart by content."""
    limits = limits or Limits()
    folder = None
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)  # constants are views of it, so it must not change under us
    elif isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        data = _read_file(path, limits)
        folder = os.path.dirname(os.path.abspath(path))
    else:
        raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")

    if is_tflite(data):
        from pineon.formats import tflite

        return tflite.read(data, limits)
    if what := mistaken_for_model(data):
        raise ModelError(f"this is not an ONNX or TFLite model: {what}")
    from pineon.formats import onnx

    return onnx.read(data, limits, folder)


def _read_file(path: str, limits: Limits) -> bytes:
    if "\0" in path:
        raise ArgumentError("the model's path holds a NUL character; pass a model's contents as bytes, not str")
    with open(path, "rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return file.read()
        data = bytearray()  # a pipe or a device may never end
        while chunk := file.read(1 << 20):
            data += chunk
            if len(data) > limits.memory:
                raise LimitError(f"{path!r} gives more than Limits.memory, {limits.memory} bytes")
        return bytes(data)
