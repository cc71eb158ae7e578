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
from pineon.errors import Error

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


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` unless an exception ends the block."""
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    if old and not stat.S_ISREG(old.st_mode):
        raise CommandError(f"{path} is not an ordinary file")
    if old and not os.access(target, os.W_OK):  # a rename would not ask
        raise CommandError(f"cannot write {path}: it is read-only")
    partial, mode = target.with_name(f".pineon-{secrets.token_hex(6)}.partial"), 0o600 if old else 0o666
    try:
        with _removed_at_any_end(partial):
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                if old:
                    _inherit(file.fileno(), old)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise CommandError(f"cannot write {path}: {error.strerror or error}") from None


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    with replacing(path) as file:
        # Given a real file, Pillow writes to its descriptor, and misses a write that a full disk cuts short.
        contents = io.BytesIO()
        write(contents)
        file.write(contents.getbuffer())
