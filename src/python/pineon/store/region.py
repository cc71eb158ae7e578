"""A file's bytes in memory, with a hole wherever a weight has been packed. What is left is the graph."""

from __future__ import annotations

import itertools
import mmap
import os
import stat
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pineon import _native
from pineon._native import Entry, Operator, Packings
from pineon.native.base import Array, Recipe, made
from pineon.records import NamedTuple
from pineon.weights.steps import Step, applied, are_exact, can_be_undone, undone
from pineon.weights.weight import LARGE, Weight, in_file

Span = tuple[int, int]


class Form(NamedTuple):
    """A weight in an entry of the store: as it is, or as the `array` of a layer that the `recipe` makes."""

    entry: Entry
    is_exact: bool = True
    array: str = ""
    recipe: Recipe | None = None
    operator: Operator | None = None  # that layer, if it is at hand

    def value(self, last: Step) -> Array:
        if self.recipe is None:
            return self.entry.bytes.view(last.dtype).reshape(last.shape)
        layer = self.operator or made(self.recipe.given(packed=self.entry))
        return layer.unpack(self.array).reshape(last.shape)


class Hole(NamedTuple):
    """The `form` holds what the `steps` make of the missing bytes. They have a checksum unless that is exact."""

    steps: tuple[Step, ...]
    form: Form
    checksum: int | None


def _without_reshape(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return steps[:-1] if steps[-1].kind == "reshape" else steps


class Region:
    """The mapping is anonymous, so that whatever becomes of the file changes nothing."""

    def __init__(self, name: Hashable, size: int, origin: tuple[str, int] | None) -> None:
        self.name = name
        self.origin = origin  # the path and the offset at which these bytes were found
        self.facts: dict[Hashable, Any] = {}
        self.tensors: set[Span] = set()
        try:
            self.data: Any = mmap.mmap(-1, size, mmap.MAP_PRIVATE) if size >= LARGE else bytearray(size)
        except (OSError, OverflowError):
            raise MemoryError(f"cannot hold a file of {size} bytes") from None
        self._holes: dict[Span, Hole] = {}
        self._remains: dict[Span, Entry] = {}  # as they were last given, so that a cache writes each once
        self._unreleased: list[Span] = []  # holes whose bytes some array still views
        self._loans: list[tuple[Span, weakref.ref[Array]]] = []
        self._consumers: list[tuple[Weight, Packings, Recipe | None]] = []

    def tensor(self, start: int, stop: int) -> Array:
        """Its bytes, which are a `Weight` if they are many."""
        if stop - start < LARGE:
            return self._view((start, stop))
        self.tensors.add((start, stop))
        weight: Array = in_file(self, (start, stop), np.uint8)
        return weight

    @property
    def holes(self) -> dict[Span, Hole]:
        # A packing that consumed a weight is its only copy, even if Ctrl-C came before anyone could say so.
        for weight, packings, recipe in self._consumers:
            if packings.has_consumed and weight.span not in self._holes:
                self._holes[weight.span] = Hole(weight.steps, Form(packings.entries[0], True, "weights", recipe), None)
                self._unreleased.append(weight.span)
        self._consumers = [each for each in self._consumers if each[0].span not in self._holes]
        return self._holes

    def value(self, span: Span, steps: Sequence[Step]) -> Array:
        """Where unpacking would round, the file is read again if it still has the same bytes."""
        if (hole := self.holes.get(span)) is None:
            return applied(self.bytes_in(span), steps)
        shared = next((n for n, (a, b) in enumerate(zip(steps, hole.steps, strict=False)) if a != b), None)
        shared = min(len(steps), len(hole.steps)) if shared is None else shared
        is_exact = hole.form.is_exact and are_exact(hole.steps[shared:])
        if not is_exact and (original := self._read_again(span, hole)) is not None:
            return applied(original, steps)
        start = hole.steps[shared - 1] if shared else Step("", None, (span[1] - span[0],), "u1")
        return applied(undone(hole.form.value(hole.steps[-1]), hole.steps[shared:], start), steps[shared:])

    def bytes_in(self, span: Span) -> Array:
        """With any holes filled in again."""
        if span in self.holes:
            return self.value(span, ())
        (start, stop), lent = span, self._view(span)
        self._loans.append((span, weakref.ref(lent)))
        if not (holes := self._holes_in(span)):
            return lent
        filled = lent.copy()
        for hole in holes:
            first, end = max(start, hole[0]), min(stop, hole[1])
            filled[first - start : end - start] = self.value(hole, ())[first - hole[0] : end - hole[0]]
        return filled

    def contents(self) -> bytes:
        edges = [0, *(edge for hole in sorted(self.holes) for edge in hole), len(self.data)]
        return b"".join(np.ascontiguousarray(self.bytes_in(span)).data for span in itertools.pairwise(edges))

    def offer(self, weight: Weight, packings: Packings, recipe: Recipe | None) -> bool:
        """Whether an exact packing may give a weight's pages back as it goes. Ask before reading the weight."""
        is_view = all(step.kind in ("view", "reshape", "transpose") for step in weight.steps)
        if not is_view or packings.entries or self._holes_in(weight.span) or self._is_lent(weight.span):
            return False
        self._consumers.append((weight, packings, recipe))
        return True

    @staticmethod
    def gives_back_exactly(weight: Weight, form: Form) -> bool:
        return form.is_exact and are_exact(weight.steps)

    def replace(self, weight: Weight, form: Form) -> None:
        """Lets go of a weight's bytes, if they can be had from `form`: exactly, or else as a last resort."""
        span, steps = weight.span, weight.steps
        if (hole := self.holes.get(span)) is not None:
            is_better = form.is_exact and form.recipe and not (hole.form.is_exact and hole.form.recipe)
            if is_better and _without_reshape(hole.steps) == _without_reshape(steps):
                self._holes[span] = Hole(steps, form, hole.checksum)
        elif not self._holes_in(span):
            if self.gives_back_exactly(weight, form):
                self._holes[span] = Hole(steps, form, None)
            elif self.origin and can_be_undone(steps):
                self._holes[span] = Hole(steps, form, _native.checksum(self._view(span)))
            if span in self._holes:
                self._unreleased.append(span)
        self.release()

    def release(self) -> None:
        waiting, self._unreleased = self._unreleased, []
        for span in waiting:
            if self._is_lent(span):
                self._unreleased.append(span)
            else:
                _native.give_back(self._view(span))

    def remains(self) -> dict[Span, Entry]:
        """All but the holes, cut at the ends of tensors, so that a new hole leaves the other pieces as they are."""
        holes, pieces = self.holes, {}
        edges = sorted({0, len(self.data), *(edge for span in (*self.tensors, *holes) for edge in span)})
        ends, covered = dict(holes.keys()), 0
        for span in itertools.pairwise(edges):
            covered = max(covered, ends.get(span[0], 0))
            if span[0] >= covered:
                pieces[span] = self._remains.get(span) or Entry.borrowing(self._view(span))
        self._remains = pieces
        return pieces

    def restore(self, remains: dict[Span, Entry], holes: dict[Span, Hole]) -> None:
        self._remains, self._holes = remains, holes
        for (start, stop), entry in remains.items():
            memoryview(self.data)[start:stop] = entry.bytes.data

    def bytes_left(self) -> int:
        return len(self.data) - sum(stop - start for start, stop in self.holes)

    def _view(self, span: Span) -> Array:
        return np.frombuffer(memoryview(self.data).toreadonly()[span[0] : span[1]], np.uint8)

    def _holes_in(self, span: Span) -> list[Span]:
        return [hole for hole in self.holes if hole[0] < span[1] and span[0] < hole[1]]

    def _is_lent(self, span: Span) -> bool:
        self._loans = [loan for loan in self._loans if loan[1]() is not None]
        return any(start < span[1] and span[0] < stop for (start, stop), _ in self._loans)

    def _read_again(self, span: Span, hole: Hole) -> Array | None:
        if self.origin is None:
            return None
        (path, offset), original = self.origin, np.empty(span[1] - span[0], np.uint8)
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # a pipe may have taken its place
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    return None
                file.seek(offset + span[0])
                is_whole = file.readinto(original.data) == original.size
        except OSError:
            return None
        return original if is_whole and _native.checksum(original) == hole.checksum else None
