"""What the cache knows of one model, loaded with one set of options."""

from __future__ import annotations

import os
from collections.abc import Hashable
from typing import Any

import numpy as np

from pineon import __version__, _native
from pineon._native import Data, Entry
from pineon.records import NamedTuple

_READINGS_KEPT = 8
_LONGEST_LABEL = 40

Place = tuple[str, int, int]  # of an entry's bytes: a file in the folder, an offset, and their checksum


class Compilation(NamedTuple):
    """The programs of one reading of the file. A C++ program needs only the first two."""

    session: Data
    model: Any  # its data, or a function that gives the latest
    description: Data


def _short(value: object) -> str:
    """For folders' names. Two that are alike only take turns in a folder, since the whole key is inside."""
    return f"{_native.checksum(np.frombuffer(ascii(value).encode(), np.uint8)):08x}"


def _build() -> tuple[object, ...]:
    status = os.stat(_native.__file__)
    return __version__, status.st_size, status.st_mtime_ns


class CacheEntry:
    """`origin` is the file's path, or the digest of a model's bytes. The caller compares those."""

    def __init__(self, cache: str, origin: str, options: object) -> None:
        label = "".join(c if c.isascii() and (c.isalnum() or c in "._") else "_" for c in os.path.basename(origin))
        tuning = _native.cpu(), _native.cache_sizes()
        self.family = f"{label.lstrip('.')[:_LONGEST_LABEL]}-{_short(origin)}-"
        self.generation = f"{self.family}{_short(_build())}-"
        self.folder = os.path.join(cache, f"{self.generation}{_short((options, tuning))}.pineon")
        self._key = ascii((origin, _build(), options, tuning))
        self._index_seen = self.index_stamp()
        self.clear()

    def clear(self) -> None:
        self.compilations: dict[Hashable, Compilation] = {}
        self.digest = ""  # of the file and the `pieces` of its external weights
        self.pieces: tuple[Any, ...] = ()
        self.stamps: dict[str, str | None] = {}
        self.notes: dict[Hashable, Data] = {}
        self.store: Data | None = None
        self.places: dict[int, tuple[Entry, Place]] = {}  # by identity, for the entries that are on disk

    def read(self) -> bool:
        try:
            contents, places = _native.read_cache_entry(os.fsencode(self.folder))
            key, compilations, digest, pieces, stamps, notes, store = contents.value()
            if key != self._key or not all(type(each) is Data for each in (store, *dict(notes).values())):
                return False
            self.compilations = {reading: Compilation(*rest) for *rest, reading in compilations}
            self.pieces = tuple((name + "", +offset, +size) for name, offset, size in pieces)
            self.stamps = {path + "": stamp for path, stamp in stamps}
        except (ValueError, TypeError):
            self.clear()
            return False
        self.digest, self.notes, self.store = digest, dict(notes), store
        self.places = {entry.identity: (entry, place) for entry, place in zip(contents.entries, places, strict=True)}
        return True

    def keep(self, reading: Hashable, compilation: Compilation) -> None:
        self.compilations[reading] = compilation
        if len(self.compilations) > _READINGS_KEPT:
            del self.compilations[[*self.compilations][1]]  # the first is the file as it is

    def contents(self) -> Data:
        """What `read` reads."""
        compilations = [(*compilation, reading) for reading, compilation in self.compilations.items()]
        return Data((self._key, compilations, self.digest, self.pieces, self.stamps, self.notes, self.store))

    def index_stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(os.path.join(self.folder, "index"))
        except OSError:
            return None
        return status.st_ino, status.st_ctime_ns

    def is_written_by_another(self) -> bool:
        """Since this process found nothing of use there."""
        return not self.places and self.index_stamp() not in (None, self._index_seen)
