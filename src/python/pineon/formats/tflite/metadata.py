"""The metadata that TFLite's tools add to a model: its description, its input's normalisation and its labels."""

from __future__ import annotations

import struct

from pineon.errors import ModelError
from pineon.formats.tflite.flatbuffer import Flatbuffer, Table

_TEXTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_NORMALIZATION = 1
_LABEL_KINDS = (2, 3)  # along an axis, and of values
_LARGEST_LABEL_FILE = 1 << 22
_ULTRALYTICS_FILES = (b"metadata.json", b"temp_meta.txt", b"meta.txt")  # today's, those up to 8.3.100, and YOLOv5's


def read(raw: memoryview, file: bytes) -> tuple[dict[str, str], list[str]]:
    """The fields and the labels. A model runs without them, so damage here only loses them."""
    try:
        root = Flatbuffer(bytes(raw)).root()
        fields = {key: root.text(slot) for key, slot in _TEXTS.items() if slot in root}
        for subgraph in root.tables(3)[:1]:
            for tensor in subgraph.tables(2)[:1]:
                fields |= _normalization(tensor)
            for custom in subgraph.tables(9):
                if custom.text(0) == "DETECTOR_METADATA":
                    from pineon.formats.tflite.detector_metadata import detector_fields

                    fields |= detector_fields(custom.view(1), [tensor.text(0) for tensor in subgraph.tables(3)])
            return fields, _labels(subgraph, file)
    except ModelError:
        return {}, []
    return fields, []


def appended(file: bytes) -> dict[str, str]:
    """The fields that Ultralytics' exporters zip onto a model, as text, which is how their ONNX files have them."""
    for name in _ULTRALYTICS_FILES:
        if text := _unzip(file, name):
            try:
                fields = _json_fields(text) if name.endswith(b".json") else _python_fields(text)
                return {key: str(value) for key, value in fields.items()}
            except (ValueError, SyntaxError, MemoryError, RecursionError):
                return {}
    return {}


def _json_fields(text: bytes) -> dict[str, object]:
    import json

    fields = json.loads(text)
    return fields if isinstance(fields, dict) else {}


def _python_fields(text: bytes) -> dict[str, object]:
    """Of a dict as `str` wrote it, which is parsed and never run. Any value that is no literal is lost."""
    import ast
    import contextlib
    import warnings

    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text.decode("utf-8-sig", "replace").strip(), mode="eval").body
    fields: dict[str, object] = {}
    for key, value in zip(tree.keys, tree.values, strict=True) if isinstance(tree, ast.Dict) else ():
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            with contextlib.suppress(ValueError, TypeError):
                fields[key.value] = ast.literal_eval(value)
    return fields


def _labels(subgraph: Table, file: bytes) -> list[str]:
    for tensor in subgraph.tables(3):
        for entry in tensor.tables(6):
            name = bytes(entry.view(0))
            # Ultralytics calls the file of its fields a list of labels.
            if entry.scalar(2, "b") in _LABEL_KINDS and not (name in _ULTRALYTICS_FILES and appended(file)):
                text = _unzip(file, name).decode("utf-8-sig", "replace")
                return [line.rstrip("\r") for line in text.rstrip().split("\n")] if text else []
    return []


def _normalization(tensor: Table) -> dict[str, str]:
    for unit in tensor.tables(4):
        if unit.scalar(0, "B") == _NORMALIZATION:
            options = unit.table(1)
            return {
                key: ",".join(str(number) for number in options.array(slot, "<f4")[:64])
                for slot, key in enumerate(("mean", "std"))
                if options.length(slot)
            }
    return {}


def _unzip(file: bytes, name: bytes) -> bytes:
    """A member of the zip archive that ends `file`, or nothing. Importing `zipfile` would take longer than the load."""
    end = file.rfind(b"PK\x05\x06", max(0, len(file) - 0x10016))
    if end < 0:
        return b""
    try:
        count, size, offset = struct.unpack_from("<HII", file, end + 10)
        position = end - size
        base = position - offset  # offsets count from the model's start or the archive's, by who appended it
        for _ in range(count if position >= 0 else 0):
            method, packed, named, extra, comment, header = struct.unpack_from("<10xH8xI4xHHH8xI", file, position)
            if file[position + 46 : position + 46 + named] == name and base + header >= 0:
                start = base + header + 30 + sum(struct.unpack_from("<HH", file, base + header + 26))
                stored = file[start : start + min(packed, _LARGEST_LABEL_FILE)]
                return _inflate(stored) if method else stored
            position += 46 + named + extra + comment
    except struct.error:
        pass
    return b""


def _inflate(packed: bytes) -> bytes:
    import zlib

    try:
        return zlib.decompressobj(-15).decompress(packed, _LARGEST_LABEL_FILE)
    except zlib.error:
        return b""
