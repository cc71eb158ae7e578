"""Shares one block of memory between temporaries whose lifetimes do not meet."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence

from pineon.native.base import Step

CACHE_LINE = 64


class _Heap:
    """Best fit, with neighbouring holes merged."""

    def __init__(self) -> None:
        self.size = 0
        self._by_size: list[tuple[int, int]] = []
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}

    def take(self, size: int) -> int:
        position = bisect.bisect_left(self._by_size, (size, 0))
        if position == len(self._by_size):
            start = self._start_of.get(self.size, self.size)  # grow from the hole at the top, if there is one
            if start < self.size:
                self._remove(start)
            self.size = start + size
            return start
        start = self._by_size[position][1]
        end = self._remove(start)
        # Taking a hole's far end when it does not begin the arena leaves a chain's tensors at opposite ends.
        if start == 0 or end < self.size:
            self.give(start + size, end)
            return start
        self.give(start, end - size)
        return end - size

    def give(self, start: int, end: int) -> None:
        if start == end:
            return
        if start in self._start_of:
            start = self._start_of[start]
            self._remove(start)
        if end in self._end_of:
            end = self._remove(end)
        self._end_of[start], self._start_of[end] = end, start
        bisect.insort(self._by_size, (end - start, start))

    def _remove(self, start: int) -> int:
        end = self._end_of.pop(start)
        del self._start_of[end]
        del self._by_size[bisect.bisect_left(self._by_size, (end - start, start))]
        return end


def place(steps: Sequence[Step], sizes: Mapping[int, int]) -> tuple[dict[int, int], int]:
    """The offset of each buffer in `sizes` that some step uses, and the arena's size."""
    used = [{operand.buffer: None for operand in (*step.inputs, *step.outputs)} for step in steps]
    last_use = {buffer: position for position, buffers in enumerate(used) for buffer in buffers}
    rounded = {buffer: -(-max(size, 1) // CACHE_LINE) * CACHE_LINE for buffer, size in sizes.items()}
    heap = _Heap()
    offsets: dict[int, int] = {}
    for position, buffers in enumerate(used):
        for buffer in buffers:
            if buffer in rounded and buffer not in offsets:
                offsets[buffer] = heap.take(rounded[buffer])
        for buffer in buffers:
            if buffer in rounded and last_use[buffer] == position:
                heap.give(offsets[buffer], offsets[buffer] + rounded[buffer])
    return offsets, heap.size
