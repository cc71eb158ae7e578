"""A file for what cannot be made again. It is in plain sight as it grows, and whole after each commit."""

from __future__ import annotations

import itertools
import os
from pathlib import Path

from pineon.cli.console import CommandError
from pineon.cli.writing import create_successor, replaceable

_LONGEST_STEM = 200  # bytes, which leaves room in a name for what is added


class GrowingFile:
    """For `out.mp4` it is `out.partial.mp4`, or `out.partial-2.mp4` if that is taken. If left empty, it is removed.

    A muxer writes to it as to any file, but nothing reaches the disk until `commit`.
    """

    def __init__(self, target: Path) -> None:
        self._target = replaceable(target)
        try:
            self.path, self._descriptor = _created(self._target, target.suffix)
        except OSError as error:
            raise CommandError(f"cannot write {target}: {error.strerror}") from None
        self.size = self._position = 0
        self._tail = bytearray()
        self._patches: list[tuple[int, bytes]] = []  # to what is on the disk

    def write(self, data: bytes) -> int:
        inside = max(self.size - self._position, 0)
        if inside:
            self._patches.append((self._position, data[:inside]))
        if beyond := data[inside:]:
            start = self._position + inside - self.size
            self._tail += bytes(max(start - len(self._tail), 0))
            self._tail[start : start + len(beyond)] = beyond
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size + len(self._tail))[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def commit(self) -> None:
        """The new end goes first, since the patches point to it. If it does not fit, the file stays as it was."""
        try:
            self._put(self.size, bytes(self._tail))
        except OSError:
            os.ftruncate(self._descriptor, self.size)
            raise
        self.size += len(self._tail)
        self._tail.clear()
        for position, data in self._patches:
            self._put(position, data)
        self._patches.clear()

    def _put(self, position: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            done += os.pwrite(self._descriptor, data[done:], position + done)

    def replace_target(self) -> None:
        os.fsync(self._descriptor)
        os.replace(self.path, self._target)

    def discard(self) -> None:
        """Has it removed when it is closed."""
        self.size = 0

    def close(self) -> None:
        os.close(self._descriptor)
        if not self.size:
            self.path.unlink(missing_ok=True)


def _created(target: Path, suffix: str) -> tuple[Path, int]:
    stem = os.fsencode(target.stem)[:_LONGEST_STEM].decode(errors="ignore")
    for number in itertools.count(1):
        path = target.with_name(f"{stem}.partial{f'-{number}' * (number > 1)}{suffix}")
        if not os.path.lexists(path):
            break
    return path, create_successor(path, target)
