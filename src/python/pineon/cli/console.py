"""What the commands print. Results go to standard output, and notes, progress and errors to standard error."""

from __future__ import annotations

import contextlib
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from pineon.errors import Error, UnsupportedError, escaped, without_secrets

FAILED, USAGE, UNSUPPORTED, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141
_BAR_WIDTH = 30
_T = TypeVar("_T")
_URL = re.compile(r"""(?<![\w+.-])(?!hf:)[A-Za-z][A-Za-z0-9+.-]*://\S*[^\s:;,'"]""")


class CommandError(Error):
    """A file or an option that a command cannot use."""


def reopen_closed_streams() -> None:
    """A service may start us without them. Files opened later would then take their numbers, and what is printed."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+", errors="ignore"))  # noqa: SIM115


def erase_progress() -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def say(line: str = "") -> None:
    erase_progress()
    print(escaped(line), flush=True)


def note(line: str) -> None:
    """A URL in the wrong place is quoted by whatever refuses it, so its password is taken out here."""
    line = _URL.sub(lambda url: without_secrets(url[0]), line)
    with contextlib.suppress(OSError):  # a log that is full or gone must not stop the work
        erase_progress()
        print(f"pineon: {escaped(line)}", file=sys.stderr)


def reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error).replace(":\n  ", ": ").replace("\n  ", "; ")


def exit_code(error: BaseException) -> int:
    return UNSUPPORTED if isinstance(error, UnsupportedError) else FAILED


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say_json(report: dict[str, Any], indent: int | None = 2) -> None:
    """JSON has no NaN or infinity, so those become null."""
    import json

    erase_progress()
    print(json.dumps(_finite(report), indent=indent), flush=True)


def say_table(heading: Sequence[str], rows: Iterable[Sequence[object]], numbers: Sequence[int] = ()) -> None:
    """The columns in `numbers` are aligned to the right."""
    cells = [list(heading), *([escaped(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        aligned = (cell.rjust(widths[n]) if n in numbers else cell.ljust(widths[n]) for n, cell in enumerate(row))
        say("  ".join(aligned).rstrip())


def shape_text(shape: Sequence[int | None] | None) -> str:
    return "?" if shape is None else "x".join("?" if n is None else str(n) for n in shape) or "scalar"


def amount(count: float, unit: str = "") -> str:
    prefix = ""
    for larger in "kMGT":
        if count >= 999.5:
            count, prefix = count / 1000, larger
    return f"{count:.3g} {prefix}{unit}".rstrip()


def tail(name: str, longest: int = 48) -> str:
    """Layer names differ at their ends."""
    return name if len(name) <= longest else "..." + name[3 - longest :]


def show_progress(done: int, total: int | None, remark: str = "") -> None:
    """On a terminal only."""
    if sys.stderr.isatty():
        bar = f"[{'#' * (_BAR_WIDTH * min(done, total) // total):.<{_BAR_WIDTH}}] {done}/{total}" if total else done
        print(f"\r{bar}  {remark}\x1b[K", end="", file=sys.stderr, flush=True)


def with_progress(items: Sequence[_T]) -> Iterator[_T]:
    for done, item in enumerate(items):
        if len(items) > 1:
            show_progress(done, len(items))
        yield item
    erase_progress()
