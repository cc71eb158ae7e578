"""Writes a file so that it appears complete or not at all, and what was there before stays until it does."""

from __future__ import annotations

import contextlib
import io
import os
import secrets
import signal
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from pineon.cli.console import CommandError

ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@contextlib.contextmanager
def _removed_at_any_end(path: Path) -> Iterator[None]:
    def end(number: int, _frame: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    fatal = [number for number in ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, end)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # it is gone, or was never made
            path.unlink()
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """As far as we may: only root gives files away, and a memory card has neither owners nor modes."""
    for owner in (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, old.st_gid)
    with contextlib.suppress(PermissionError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def replaceable(path: Path) -> Path:
    """The file that `path` leads to, if it may be replaced."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise CommandError(f"{path} is not an ordinary file")
    if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
        raise CommandError(f"cannot write {path}: it is read-only")
    return target


def create_successor(path: Path, target: Path) -> int:
    """The descriptor of a new file at `path`, with the owner and the mode of `target`, whose place it is to take."""
    old = target.stat() if target.exists() else None
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    if old:
        _inherit(descriptor, old)
    return descriptor


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    target = replaceable(path)
    partial = target.with_name(f".pineon-{secrets.token_hex(6)}.partial")
    try:
        # Given a real file, Pillow writes to its descriptor, and misses a write that a full disk cuts short.
        contents = io.BytesIO()
        write(contents)
        with _removed_at_any_end(partial):
            with open(create_successor(partial, target), "wb") as file:
                file.write(contents.getbuffer())
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror or error}") from None
