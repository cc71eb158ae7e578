"""Writes a cache entry so that a reader finds the old one or the new one, whenever the writer dies.

No file is ever rewritten, since a process that has it mapped would get SIGBUS. What is new goes into a new file, and
then a new index, which may name older files too, takes the old one's place. `sessions/cache.cpp` reads it.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pineon._native import Data, Entry, checksum
from pineon.cache.entry import CacheEntry, Place

_ALIGNMENT = 64


def write(entry: CacheEntry) -> None:
    """Whatever goes wrong costs only time."""
    contents = entry.contents()
    with contextlib.suppress(OSError), _locked(entry.folder) as folder:
        if entry.is_written_by_another():
            return
        present = {*os.listdir(folder)}
        places = {identity: place for identity, (_, place) in entry.places.items() if place[0] in present}
        new = [each for each in contents.entries if each.identity not in places]
        name, index = f"{os.urandom(8).hex()}.weights", f"{os.urandom(8).hex()}.index"
        try:
            places |= _write_entries(folder, name, new)
            _write_index(folder, index, contents, places)
        except BaseException:
            _remove(folder, [name, index])
            raise
        os.replace(index, "index", src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
        entry.places = {each.identity: (each, places[each.identity]) for each in contents.entries}
        _remove(folder, present - {"index", *(file for _, (file, _, _) in entry.places.values())})
        _remove_other_builds(entry)


def remove_entry(path: str) -> None:
    """It follows no link, and goes into no folder inside."""
    folder = _open_folder(path)
    try:
        _remove(folder, sorted(os.listdir(folder), key=lambda name: name != "index"))
    finally:
        os.close(folder)
    os.rmdir(path)


def _open_folder(path: str) -> int:
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


@contextlib.contextmanager
def _locked(path: str) -> Iterator[int]:
    """Raises `OSError` if another process is writing there, or if what is written there could not be trusted."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    os.makedirs(path, 0o700, exist_ok=True)
    folder = _open_folder(path)
    try:
        if os.fstat(folder).st_uid == os.geteuid():
            os.fchmod(folder, 0o700)
        if (status := os.fstat(folder)).st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(errno.EACCES, "another user could write there")
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            yield folder
        finally:
            fcntl.flock(folder, fcntl.LOCK_UN)  # a child that was forked meanwhile has the descriptor too
    finally:
        os.close(folder)


def _write_file(folder: int, name: str, parts: Iterable[Any]) -> None:
    with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


def _write_entries(folder: int, name: str, entries: Sequence[Entry]) -> dict[int, Place]:
    places, parts, size = {}, list[Any](), 0
    for entry in entries:
        gap, data = -size % _ALIGNMENT if size else _ALIGNMENT, entry.bytes
        places[entry.identity] = name, size + gap, checksum(data)
        parts += [bytes(gap), data]
        size += gap + data.size
    room = os.fstatvfs(folder)
    if room.f_blocks and size > room.f_bavail * room.f_frsize:  # spare an SD card the writes
        raise OSError(errno.ENOSPC, "the entry does not fit")
    if entries:
        _write_file(folder, name, parts)
    return places


def _write_index(folder: int, name: str, contents: Data, places: dict[int, Place]) -> None:
    table = [(*places[entry.identity], entry.bytes.size, entry.format) for entry in contents.entries]
    index = np.frombuffer(Data((contents.bytes, table)).bytes, np.uint8)
    _write_file(folder, name, [checksum(index).to_bytes(4, "little"), index])


def _remove(folder: int, names: Iterable[str]) -> None:
    for name in names:
        with contextlib.suppress(OSError):
            os.unlink(name, dir_fd=folder)


def _remove_other_builds(entry: CacheEntry) -> None:
    cache = os.path.dirname(entry.folder)
    for name in os.listdir(cache):
        if name.startswith(entry.family) and name.endswith(".pineon") and not name.startswith(entry.generation):
            with contextlib.suppress(OSError):
                remove_entry(os.path.join(cache, name))
