"""Reads the one kind of flexbuffer that custom operators keep their options in: a flat map of scalars."""

import struct

from pineon.errors import ModelError

_INT, _UINT, _FLOAT, _MAP, _BOOL = 1, 2, 3, 9, 26
_INDIRECT = {6: _INT, 7: _UINT, 8: _FLOAT}
_LONGEST_KEY = 128
_MOST_OPTIONS = 1024


def _damaged() -> ModelError:
    return ModelError("its custom options are damaged")


def _field(data: memoryview, position: int, width: int) -> memoryview:
    if width not in (1, 2, 4, 8) or not 0 <= position <= len(data) - width:
        raise _damaged()
    return data[position : position + width]


def _unsigned(data: memoryview, position: int, width: int) -> int:
    return int.from_bytes(_field(data, position, width), "little")


def _follow(data: memoryview, position: int, width: int) -> int:
    target = position - _unsigned(data, position, width)
    if target < 0:
        raise _damaged()
    return target


def _scalar(raw: memoryview, kind: int) -> int | float | bool | None:
    if kind == _FLOAT and len(raw) >= 4:
        return float(struct.unpack("<f" if len(raw) == 4 else "<d", raw)[0])
    if kind in (_INT, _UINT):
        return int.from_bytes(raw, "little", signed=kind == _INT)
    return any(raw) if kind == _BOOL else None


def read_map(data: memoryview) -> dict[str, int | float | bool | None]:
    """The map's entries. One that is not a scalar has the value `None`."""
    root_width, packed = _unsigned(data, len(data) - 1, 1), _unsigned(data, len(data) - 2, 1)
    if packed >> 2 != _MAP:
        raise _damaged()
    width = 1 << (packed & 3)
    values = _follow(data, len(data) - 2 - root_width, root_width)
    keys = _follow(data, values - 3 * width, width)
    key_width, count = _unsigned(data, values - 2 * width, width), _unsigned(data, values - width, width)
    if count > _MOST_OPTIONS:
        raise _damaged()
    entries = {}
    for index in range(count):
        start = _follow(data, keys + index * key_width, key_width)
        key = bytes(data[start : start + _LONGEST_KEY]).partition(b"\0")[0].decode("utf-8", "backslashreplace")
        kind, size = divmod(_unsigned(data, values + count * width + index, 1), 4)
        place = values + index * width
        if kind in _INDIRECT:
            entries[key] = _scalar(_field(data, _follow(data, place, width), 1 << size), _INDIRECT[kind])
        else:
            entries[key] = _scalar(_field(data, place, width), kind)
    return entries
