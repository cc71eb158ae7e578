"""A GGUF file's keys, each checked as it is read. Those that nothing reads are kept track of."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.graph.problems import printable, quoted
from pineon.native.types import Array
from pineon.records import NamedTuple

_REQUIRED: Any = object()
_LARGEST = (1 << 31) - 1


class Texts(NamedTuple):
    """A list of texts that is still in the file."""

    data: bytes
    start: int
    length: int

    def read(self) -> list[str]:
        data, stop, texts, length_at = self.data, self.start, [], struct.Struct("<Q").unpack_from
        for _ in range(self.length):
            start = stop + 8
            stop = start + length_at(data, stop)[0]
            texts.append(str(data[start:stop], "utf-8", "replace"))
        return texts


def spelled(value: Any) -> str:
    if isinstance(value, Texts | np.ndarray):
        return f"a list of {value.length if isinstance(value, Texts) else len(value)}"
    return f"{value:.7g}" if isinstance(value, float) else str(value)


class Keys:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        self._read: set[str] = set()

    def unread(self, prefix: str) -> dict[str, Any]:
        """By what follows the prefix."""
        keys = (key for key in self.values if key.startswith(prefix) and key not in self._read)
        return {key.removeprefix(prefix): self.values[key] for key in keys}

    def is_list(self, key: str) -> bool:
        return isinstance(self.values.get(key), np.ndarray)

    def integer(self, key: str, default: int = _REQUIRED, *, least: int = 0, most: int = _LARGEST) -> int:
        value: int = self._get(key, default, "an integer", int)
        if key in self.values and not least <= value <= most:
            raise ModelError(f"key {quoted(key)} is {value}, and must be from {least} to {most}")
        return value

    def real(self, key: str, default: float = _REQUIRED) -> float:
        value = float(self._get(key, default, "a number", int, float))
        if not 0 <= value < math.inf:
            raise ModelError(f"key {quoted(key)} is {value}, and must be finite and not negative")
        return value

    def flag(self, key: str, default: bool) -> bool:
        return bool(self._get(key, default, "true or false", bool))

    def text(self, key: str, default: str = _REQUIRED) -> str:
        return str(self._get(key, default, "a text", str))

    def texts(self, key: str) -> list[str]:
        texts: Texts = self._get(key, _REQUIRED, "a list of texts", Texts)
        return texts.read()

    def numbers(self, key: str, length: int | None = None, default: Array = _REQUIRED) -> Array:
        numbers: Array = self._get(key, default, "a list of numbers", np.ndarray)
        if length is not None and len(numbers) != length:
            raise ModelError(f"key {quoted(key)} lists {len(numbers)} numbers, and must list {length}")
        return numbers

    def _get(self, key: str, default: Any, wanted: str, *types: type) -> Any:
        self._read.add(key)
        if key not in self.values:
            if default is _REQUIRED:
                raise ModelError(f"the GGUF file lacks the key {quoted(key)}")
            return default
        if type(value := self.values[key]) not in types:
            raise ModelError(f"key {quoted(key)} must be {wanted}, not {printable(spelled(value))}")
        return value
