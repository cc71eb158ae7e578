"""A bounds-checked reader of the protobuf wire format.

A message is split into its fields in one pass, and a nested one only when it is asked for, so no byte is looked at
more often than it is deep. Strings, arrays and nested messages are held as spans of the file until then.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pineon.errors import ModelError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LONGEST_KNOWN = 64
_T = TypeVar("_T")
_Span = tuple[int, int]


def _damaged(what: str, position: int) -> ModelError:
    return ModelError(f"the ONNX file is damaged: {what} at byte {position}")


def _varint(data: bytes, position: int, end: int) -> tuple[int, int]:
    """The signed 64-bit number at `position`, and the position after it."""
    value = shift = 0
    while position < end and shift < 70:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (value if shift < 63 else (value + 2**63) % 2**64 - 2**63), position
        shift += 7
    if position == len(data):
        raise ModelError(f"the ONNX file is cut off: it ends inside a number, after {position} bytes")
    raise _damaged("a number that does not end", position)


def _packed_varints(raw: NDArray[np.uint8], position: int) -> NDArray[np.int64]:
    """Decodes a run of numbers at array speed: 8-bit and float16 weights are often stored this way."""
    ends = np.flatnonzero(raw < 0x80)
    lengths = np.diff(ends, prepend=-1)
    if raw[-1] >= 0x80 or lengths.max() > 10:
        raise _damaged("a number that does not end", position)
    values = raw[ends].astype(np.uint64)
    for back in range(1, int(lengths.max())):
        longer = np.flatnonzero(lengths > back)
        values[longer] = values[longer] << np.uint64(7) | raw[ends[longer] - back] & np.uint8(0x7F)
    return values.view(np.int64)


class Message:
    """One message. Each getter takes a field number, and gives the type's zero if the field is absent."""

    __slots__ = ("_data", "_fields", "_start", "size")

    def __init__(self, data: bytes, start: int = 0, end: int | None = None) -> None:
        end = len(data) if end is None else end
        fields: dict[int, list[Any]] = {}
        self._data, self._fields, self._start, self.size = data, fields, start, end - start
        position = start
        while position < end:
            key = data[position]
            # Nearly every key and length is one byte, and a call costs more than the rest of this loop.
            if key < 0x80:
                position += 1
            else:
                key, position = _varint(data, position, end)
            wire = key & 7
            value: int | _Span
            if wire == 0 or wire == 2:
                if position < end and (number := data[position]) < 0x80:
                    position += 1
                else:
                    number, position = _varint(data, position, end)
            elif wire == 5 or wire == 1:
                number = 4 if wire == 5 else 8
            else:
                raise _damaged(f"wire type {wire}", position)
            if key < 8:
                raise _damaged("a field with no number", position)
            if wire == 0:
                value = number
            elif 0 <= number <= end - position:
                value = (position, position + number)
                position += number
            elif number > 0 and start == 0:
                raise ModelError(f"the ONNX file is cut off: it has {end} bytes of at least {position + number}")
            else:
                raise _damaged(f"a field of {number} bytes in a space of {end - position}", position)
            if (known := fields.get(key >> 3)) is None:
                fields[key >> 3] = [value]
            else:
                known.append(value)

    def __contains__(self, field: int) -> bool:
        return field in self._fields

    def count(self, field: int) -> int:
        return len(self._fields.get(field, ()))

    def _spans(self, field: int) -> list[_Span]:
        values = self._fields.get(field, [])
        for value in values:
            if type(value) is not tuple:
                raise _damaged(f"a number in place of field {field}", self._start)
        return values

    def bytes_in(self, field: int) -> int:
        return sum(end - start for start, end in self._spans(field))

    def integer(self, field: int) -> int:
        value = self._fields[field][-1] if field in self._fields else 0
        if type(value) is not int:
            raise _damaged(f"field {field} is not a number", self._start)
        return value

    def integers(self, field: int) -> list[int]:
        """A repeated number, packed or not."""
        numbers: list[int] = []
        for value in self._fields.get(field, ()):
            if type(value) is int:
                numbers.append(value)
                continue
            position, end = value
            while position < end:
                number, position = _varint(self._data, position, end)
                numbers.append(number)
        return numbers

    def integer_array(self, field: int) -> NDArray[np.int64]:
        values = self._fields.get(field, ())
        if len(values) == 1 and type(values[0]) is tuple and values[0][1] - values[0][0] > 64:
            return _packed_varints(np.frombuffer(self.view(field), np.uint8), values[0][0])
        return np.array(self.integers(field), np.int64)

    def real(self, field: int) -> float:
        spans = self._spans(field)
        if not spans:
            return 0.0
        if spans[-1][1] - spans[-1][0] != 4:
            raise _damaged(f"field {field} is not a float", self._start)
        return float(struct.unpack_from("<f", self._data, spans[-1][0])[0])

    def array(self, field: int, dtype: str) -> NDArray[Any]:
        """A repeated fixed-width number, packed or not."""
        spans = self._spans(field)
        raw = self.view(field) if len(spans) == 1 else b"".join([self._data[start:end] for start, end in spans])
        if len(raw) % np.dtype(dtype).itemsize:
            raise _damaged(f"field {field} ends inside a number", self._start)
        return np.frombuffer(raw, dtype)

    def span(self, field: int) -> _Span:
        return self._spans(field)[-1] if field in self._fields else (0, 0)

    def view(self, field: int) -> memoryview:
        """A field's bytes, in place."""
        start, end = self.span(field)
        return memoryview(self._data)[start:end]

    def text(self, field: int) -> str:
        if field not in self._fields:
            return ""
        start, end = self._spans(field)[-1]
        return self._data[start:end].decode("utf-8", "backslashreplace")

    def texts(self, field: int) -> list[str]:
        data = self._data
        return [data[start:end].decode("utf-8", "backslashreplace") for start, end in self._spans(field)]

    def message(self, field: int) -> Message:
        """A message may be written in several pieces, which add up."""
        whole, *pieces = self.messages(field) or [Message(self._data, 0, 0)]
        for piece in pieces:
            whole.size += piece.size
            for number, values in piece._fields.items():
                whole._fields.setdefault(number, []).extend(values)
        return whole

    def messages(self, field: int) -> list[Message]:
        return [*self.each_message(field)]

    def each_message(self, field: int) -> Iterator[Message]:
        """One at a time. Thousands that live together keep the garbage collector busy."""
        return (Message(self._data, start, end) for start, end in self._spans(field))

    def each_read(self, field: int, read: Callable[[Message], _T], known: dict[bytes, _T]) -> list[_T]:
        """What `read` makes of each message. A short one whose bytes are `known` is not parsed again."""
        results = []
        for start, end in self._spans(field):
            if end - start > _LONGEST_KNOWN:
                results.append(read(Message(self._data, start, end)))
                continue
            if (key := bytes(self._data[start:end])) not in known:
                known[key] = read(Message(self._data, start, end))
            results.append(known[key])
        return results
