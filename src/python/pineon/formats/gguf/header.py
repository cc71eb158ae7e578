"""The keys and the table of tensors at the start of a GGUF file, parsed as hostile."""

from __future__ import annotations

import itertools
import math
import struct
from typing import Any

import numpy as np

from pineon.errors import LimitError, ModelError, UnsupportedError
from pineon.formats.gguf import encodings
from pineon.formats.gguf.keys import Keys, Texts
from pineon.graph.limits import Bounds
from pineon.graph.problems import quoted
from pineon.records import NamedTuple
from pineon.shapes.arguments import ceil_div

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))  # by GGUF's codes
_TEXT, _LIST = 8, 9
_VERSIONS = 2, 3
_MOST_AXES = 4
_LEAST_ENTRY_BYTES = 8


class Tensor(NamedTuple):
    shape: tuple[int, ...]  # outermost first, as NumPy has it
    encoding: str
    start: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def stop(self) -> int:
        return self.start + encodings.stored_bytes(self.encoding, self.size)


class Header(NamedTuple):
    keys: Keys
    tensors: dict[str, Tensor]

    def tensor_bytes(self) -> int:
        """Packing keeps each as narrow as it is here."""
        return sum(tensor.stop - tensor.start for tensor in self.tensors.values())


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.place = data, len(b"GGUF")

    def skip(self, size: int) -> int:
        """Gives where those bytes start."""
        start, self.place = self.place, self.place + size
        if self.place > len(self.data):
            raise ModelError(f"the GGUF file is cut off or damaged: it has {len(self.data):,} bytes of {self.place:,}")
        return start

    def number(self, format: str) -> Any:
        return struct.unpack_from(f"<{format}", self.data, self.skip(struct.calcsize(format)))[0]

    def count(self) -> int:
        """Of entries to come, for which the file must have room."""
        count: int = self.number("Q")
        self.place = self.skip(count * _LEAST_ENTRY_BYTES)
        return count

    def text(self) -> str:
        return str(self.data[self.skip(self.number("Q")) : self.place], "utf-8", "replace")

    def value(self, key: str) -> Any:
        kind = self.number("I")
        if kind == _LIST:
            return self._list(key)
        return self.text() if kind == _TEXT else self.number(_format(key, kind))

    def _list(self, key: str) -> Any:
        kind = self.number("I")
        if kind == _TEXT:
            return self._texts()
        dtype, count = np.dtype(f"<{_format(key, kind)}"), self.number("Q")
        return np.frombuffer(self.data[self.skip(count * dtype.itemsize) : self.place], dtype)

    def _texts(self) -> Texts:
        """A vocabulary has hundreds of thousands, so they are only stepped over, in as few operations as can be."""
        count, data, length_at = self.count(), self.data, struct.Struct("<Q").unpack_from
        place, last = self.place, len(data) - 8
        for _ in range(count):
            place += 8 + length_at(data, place)[0] if place <= last else 8
        return Texts(data, self.skip(place - self.place), count)


def _format(key: str, kind: int) -> str:
    if kind not in _NUMBERS:
        raise ModelError(f"key {quoted(key)} holds values of type {kind}, which is no number and no text")
    return _NUMBERS[kind]


def read_header(data: bytes, limits: Bounds) -> Header:
    cursor = _Cursor(data)
    _check_version(cursor.number("I"))
    tensor_count, key_count = cursor.count(), cursor.count()
    if tensor_count + key_count > limits.nodes:
        raise LimitError(
            f"the file has {tensor_count} tensors and {key_count} keys, and Limits.nodes is {limits.nodes}"
        )
    values: dict[str, Any] = {}
    for _ in range(key_count):
        key = _new_name(cursor, "keys", values)
        values[key] = cursor.value(key)
    tensors: dict[str, Tensor] = {}
    for _ in range(tensor_count):
        name = _new_name(cursor, "tensors", tensors)
        tensors[name] = _tensor(cursor, name)
    keys = Keys(values)
    alignment = keys.integer("general.alignment", 32, least=1)
    first = ceil_div(cursor.place, alignment) * alignment
    tensors = {name: tensor._replace(start=first + tensor.start) for name, tensor in tensors.items()}
    _check_places(tensors, len(data))
    return Header(keys, tensors)


def _check_version(version: int) -> None:
    if version not in _VERSIONS:
        what = "a big-endian GGUF file" if version and not version & 0xFFFF else f"GGUF version {version}"
        raise UnsupportedError(f"this is {what}, and pineon reads little-endian ones of versions 2 and 3")


def _new_name(cursor: _Cursor, what: str, earlier: dict[str, Any]) -> str:
    if (name := cursor.text()) in earlier:
        raise ModelError(f"the file has two {what} named {quoted(name)}")
    return name


def _tensor(cursor: _Cursor, name: str) -> Tensor:
    if (rank := cursor.number("I")) > _MOST_AXES:
        raise ModelError(f"tensor {quoted(name)} has {rank} axes, and GGUF allows {_MOST_AXES}")
    shape = tuple(cursor.number("Q") for _ in range(rank))[::-1]
    code = cursor.number("I")
    encoding = encodings.NAMES.get(code, f"number {code}")
    if (blocks := encodings.BLOCKS.get(encoding)) and (not shape or shape[-1] % blocks.values):
        raise ModelError(f"tensor {quoted(name)} of shape {shape} has no whole {encoding} blocks of {blocks.values}")
    return Tensor(shape, encoding, cursor.number("Q"))


def _check_places(tensors: dict[str, Tensor], size: int) -> None:
    """Tensors that shared their bytes would let a small file ask for any amount of memory and work."""
    places = sorted((x.start, x.stop, name) for name, x in tensors.items() if encodings.is_supported(x.encoding))
    for (_, stop, name), (start, _, following) in itertools.pairwise(places):
        if start < stop:
            raise ModelError(f"tensors {quoted(name)} and {quoted(following)} overlap by {stop - start:,} bytes")
    if places and (end := places[-1][1]) > size:
        raise ModelError(f"the GGUF file is cut off: it has {size:,} bytes of {end:,}; download it again")
