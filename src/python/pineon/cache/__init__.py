"""Compiled models on disk. An entry is like a `.pyc`: never the only copy, and never trusted past its key."""

from __future__ import annotations

import os

from pineon.errors import ArgumentError

Folder = str | os.PathLike[str] | bool | None


def folder_of(op: str, cache: object) -> str | None:
    """None stands for `$PINEON_CACHE`, and False for no cache whatever that says."""
    if cache is False:
        return None
    if cache is None:
        cache = os.environ.get("PINEON_CACHE")
        return os.path.abspath(cache) if cache else None
    if not isinstance(cache, str | os.PathLike) or not (path := os.fsdecode(cache)) or "\0" in path:
        raise ArgumentError(f"{op}: cache must be a folder's path, None or False, not {cache!r:.60}")
    return os.path.abspath(path)
