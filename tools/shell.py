"""Where things are, and how commands are run."""

from __future__ import annotations

import os
import shlex
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
BUILD = TOP / "build"
CACHE = Path(os.environ.get("PINEON_DEV_HOME", Path.home() / ".cache/pineon")).absolute()
_SHARED = TOP.parent / "shared/corpus"  # one copy may serve several checkouts
CORPUS = Path(os.environ.get("PINEON_CORPUS", _SHARED if _SHARED.is_dir() else BUILD / "corpus")).absolute()
CORES = len(os.sched_getaffinity(0))

Word = str | Path
_printing = threading.Lock()


class Failure(Exception):
    """Ends a command with its message and no traceback."""


def show(text: str) -> None:
    with _printing:
        print(text, flush=True)


def say(text: str) -> None:
    show(f"==> {text}")


def run(*command: Word, env: Mapping[str, object] | None = None, cwd: Path = TOP, live: bool = False) -> str:
    """Returns what the command printed, so that commands may run side by side; a `live` one prints for itself."""
    # A path to the sources would hide the installed wheel that is to be tested.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in (env or {}).items()},
        stdout=None if live else subprocess.PIPE,
        stderr=None if live else subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    printed = (done.stdout or "").rstrip()
    if done.returncode:
        raise Failure(f"{printed}\n{shlex.join(map(str, command))} ended with status {done.returncode}".lstrip())
    return printed
