"""The metadata that TFLite's tools add to a model: its description, its input's normalisation and its labels."""

from __future__ import annotations

import struct

from pineon.errors import ModelError
from pineon.formats.tflite.flatbuffer import Flatbuffer, Table

_TEXTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_NORMALIZATION = 1
_LABEL_KINDS = (2, 3)  # along an axis, and of values
_LARGEST_LABEL_FILE = 1 << 22


def read(raw: memoryview, file: bytes) -> tuple[dict[str, str], list[str]]:
    """The fields and the labels. A model runs without them, so damage here only loses them."""
    try:
        root = Flatbuffer(bytes(raw)).root()
        fields = {key: root.text(slot) for key, slot in _TEXTS.items() if slot in root}
        for subgraph in root.tables(3)[:1]:
            for tensor in subgraph.tables(2)[:1]:
                fields |= _normalization(tensor)
            for tensor in subgraph.tables(3):
                for entry in tensor.tables(6):
                    if entry.scalar(2, "b") in _LABEL_KINDS:
                        text = _unzip(file, bytes(entry.view(0))).decode("utf-8-sig", "replace")
                        return fields, [line.rstrip("\r") for line in text.rstrip().split("\n")] if text else []
    except ModelError:
        return {}, []
    return fields, []


def appended(file: bytes) -> dict[str, str]:
    """The fields that Ultralytics' exporter zips onto a model, as text, which is how its ONNX files have them."""
    if not (text := _unzip(file, b"metadata.json")):
        return {}
    import json

    try:
        fields = json.loads(text)
        return {key: str(value) for key, value in fields.items()} if isinstance(fields, dict) else {}
    except (ValueError, RecursionError):
        return {}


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
