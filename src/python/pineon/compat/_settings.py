"""The options of `install`. The launcher passes its own on in the environment."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from pineon.cache import Folder, folder_of
from pineon.records import NamedTuple

if TYPE_CHECKING:
    from pineon.graph.limits import Limits
    from pineon.source import FileSource, PathOrBytes


class Settings(NamedTuple):
    threads: int | None = None
    precision: str = "exact"
    limits: Limits | None = None
    overlap: bool = False
    cache: Folder = None

    def checked(self) -> Settings:
        from pineon.errors import ArgumentError
        from pineon.graph.limits import Limits, checked_limits
        from pineon.machine import thread_count
        from pineon.options import PRECISIONS
        from pineon.shapes.arguments import option, shown

        thread_count("install", self.threads)
        option("install", "precision", self.precision, PRECISIONS)
        if not isinstance(self.overlap, bool):
            raise ArgumentError(f"install: overlap must be True or False, not {shown(self.overlap)}")
        limits = checked_limits(Limits() if self.limits is None else self.limits)
        return self._replace(
            limits=limits, cache=self.cache if self.cache is None else folder_of("install", self.cache) or False
        )

    def source(self, path_or_bytes: PathOrBytes, weights_folder: str | None = None) -> FileSource:
        from pineon.graph.limits import Limits
        from pineon.source import FileSource

        cache = folder_of("install", self.cache)
        return FileSource(path_or_bytes, self.precision, self.limits or Limits(), cache, weights_folder=weights_folder)


def unless_open(threads: int) -> int | None:
    """Most of the originals' options take 0 and -1 to leave the count open."""
    return None if threads in (0, -1) else threads


def _from_launcher() -> Settings:
    threads, precision, overlap = os.environ.get("PINEON_COMPAT", "0 exact 0").split()
    return Settings(int(threads) or None, precision, None, overlap == "1")


_current = _from_launcher()


def current() -> Settings:
    return _current


def use(settings: Settings) -> None:
    global _current
    _current = settings
