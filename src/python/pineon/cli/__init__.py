"""The `pineon` command."""

from __future__ import annotations

import importlib
import io
import os
import sys
from collections.abc import Sequence

from pineon.cli import console
from pineon.cli.arguments import parser
from pineon.errors import Error

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit code."""
    console.reopen_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    try:
        options = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        status: int = importlib.import_module(f"pineon.cli.{options.command}").main(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        console.note("interrupted")
        return console.INTERRUPTED
    except BrokenPipeError:  # the reader has seen enough; keep Python from complaining as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return console.PIPE_CLOSED
    except (Error, OSError, MemoryError) as error:
        console.note(f"error: {console.reason(error)}")
        return console.exit_code(error)
    return status
