"""A bounds-checked reader of flatbuffers.

Offsets may share their targets, so a small file can describe a huge tree. Whatever is read one element at a time is
therefore charged to an allowance in proportion to the file's size, which keeps reading linear.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.errors import ModelError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_SCALARS = {code: struct.Struct("<" + code) for code in "?bBiIqQf"}
_unsigned = _SCALARS["I"].unpack_from
_signed = _SCALARS["i"].unpack_from


class Flatbuffer:
    """The bytes of a file, and what is left of its allowance."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._allowance = 8 * len(data) + 2**16
        self._layouts: dict[int, tuple[int, ...]] = {}

    def root(self) -> Table:
        return Table(self, self.follow(0))

    def charge(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ModelError("the TFLite file is damaged: its tables describe far more than it holds")

    def outside(self, position: int) -> ModelError:
        return ModelError(
            f"the TFLite file is cut off or damaged: it has {len(self.data)} bytes and refers to byte {position}"
        )

    def follow(self, position: int) -> int:
        """Where the offset at `position` leads. At least four bytes are there."""
        size = len(self.data)
        target: int = position + _unsigned(self.data, position)[0] if position + 4 <= size else position
        if target + 4 > size:
            raise self.outside(target + 4)
        return target

    def layout(self, position: int) -> tuple[int, ...]:
        """The field offsets in the vtable at `position`. Tables of a kind share theirs."""
        offsets = self._layouts.get(position)
        if offsets is None:
            size = int.from_bytes(self.data[position : position + 2], "little")
            if position < 0 or position + max(size, 4) > len(self.data):
                raise self.outside(position + size)
            self.charge(size)
            offsets = struct.unpack_from(f"<{max(size // 2 - 2, 0)}H", self.data, position + 4)
            self._layouts[position] = offsets
        return offsets

    def span(self, start: int, size: int) -> memoryview:
        if start + size > len(self.data):
            raise self.outside(start + size)
        return memoryview(self.data)[start : start + size]


class Table:
    """One table. Each getter takes a field's slot; an absent vector is empty, and an absent table has no fields."""

    __slots__ = ("_offsets", "_position", "file")

    def __init__(self, file: Flatbuffer, position: int | None) -> None:
        self.file, self._position = file, position or 0
        self._offsets = () if position is None else file.layout(position - _signed(file.data, position)[0])

    def __contains__(self, slot: int) -> bool:
        return slot < len(self._offsets) and self._offsets[slot] != 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        """A number whose type is given as a `struct` code."""
        if slot >= len(self._offsets) or not self._offsets[slot]:
            return default
        position = self._position + self._offsets[slot]
        try:
            return _SCALARS[code].unpack_from(self.file.data, position)[0]
        except struct.error:
            raise self.file.outside(position) from None

    def _vector(self, slot: int, itemsize: int) -> tuple[int, int]:
        """The position of a vector's first element, and its length."""
        if slot >= len(self._offsets) or not self._offsets[slot]:
            return 0, 0
        file = self.file
        start = file.follow(self._position + self._offsets[slot]) + 4
        length = _unsigned(file.data, start - 4)[0]
        if start + length * itemsize > len(file.data):
            raise file.outside(start + length * itemsize)
        return start, length

    def length(self, slot: int) -> int:
        """The length of a vector of tables or of 32-bit numbers."""
        return self._vector(slot, 4)[1]

    def integers(self, slot: int) -> tuple[int, ...]:
        start, length = self._vector(slot, 4)
        self.file.charge(4 * length)
        return struct.unpack_from(f"<{length}i", self.file.data, start)

    def place(self, slot: int) -> tuple[int, int]:
        """The position and the length of a vector of bytes."""
        return self._vector(slot, 1)

    def view(self, slot: int) -> memoryview:
        """A vector of bytes, in place and free of charge."""
        return self.file.span(*self._vector(slot, 1))

    def array(self, slot: int, dtype: DTypeLike) -> NDArray[Any]:
        dtype = np.dtype(dtype)
        start, length = self._vector(slot, dtype.itemsize)
        self.file.charge(length * dtype.itemsize)
        return np.frombuffer(self.file.data, dtype, length, start)

    def text(self, slot: int) -> str:
        start, length = self._vector(slot, 1)
        self.file.charge(length)
        return self.file.data[start : start + length].decode("utf-8", "backslashreplace")

    def table(self, slot: int) -> Table:
        file = self.file
        return Table(file, file.follow(self._position + self._offsets[slot]) if slot in self else None)

    def tables(self, slot: int) -> list[Table]:
        start, length = self._vector(slot, 4)
        file = self.file
        file.charge(16 * length)
        return [Table(file, file.follow(position)) for position in range(start, start + 4 * length, 4)]
