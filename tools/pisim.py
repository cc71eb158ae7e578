"""Sets up and starts benchmarks/pisim."""

from __future__ import annotations

import os
import platform
import sys
from pathlib import Path

from tools import provision
from tools.shell import TOP, Failure, Word, run, say

BOARDS = ("pi3", "pi4", "pi5")
_SCRIPT = TOP / "benchmarks/pisim/pisim"
_HOME = Path(os.environ.get("PISIM_HOME", Path.home() / ".cache/pisim"))


def set_up(peers: bool) -> None:
    if platform.machine() != "x86_64":
        raise Failure("modelled boards need an x86-64 host; `python -m tools.report` times this machine by the clock")
    if not (_HOME / "site" / ("ncnn" if peers else "numpy")).exists():
        provision.toolchain("arm64")
        say(f"setting up pisim in {_HOME}: an arm64 Python with NumPy" + ", and the peers" * peers)
        run(sys.executable, _SCRIPT, "setup", *["--peers"] * peers)
    if peers and not (_HOME / "site/openvino").exists():  # which pisim's own list lacks
        run(sys.executable, _SCRIPT, "install", "--no-deps", "-r", TOP / "tools/requirements/peers-no-deps.txt")


def python(board: str) -> list[Word]:
    return [sys.executable, _SCRIPT, board]
