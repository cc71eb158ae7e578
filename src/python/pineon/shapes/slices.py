"""Python's slices, for sizes that may be free."""

from __future__ import annotations

from pineon.records import NamedTuple
from pineon.shapes.arguments import ceil_div
from pineon.shapes.dims import maximum, minimum


class Taken(NamedTuple):
    """The positions that a slice takes from one axis."""

    start: int
    length: int
    step: int = 1


def sliced(size: int, start: int | None, stop: int | None, step: int = 1) -> Taken:
    """As `range(size)[start:stop:step]`. One that is empty starts at 0."""
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def clamped(position: int | None, default: int) -> int:
        if position is None:
            return default
        if abs(position) >= 2**31 - 1 > size:
            return low if position < 0 else high
        inside: int = maximum(position + size, low) if position < 0 else minimum(position, high)
        return inside

    first, end = clamped(start, low if step > 0 else high), clamped(stop, high if step > 0 else low)
    length = ceil_div(end - first, step)
    return Taken(0, 0) if length <= 0 else Taken(first, length, step if step == 1 or length > 1 else 1)
