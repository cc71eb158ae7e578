"""`pip install .` as on a Pi: an arm64 Debian's own Python, pip and compiler, here under QEMU.

It takes most of an hour, and a second try goes on from the last file that the first one compiled.
"""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from tools import host, provision, targets
from tools.shell import BUILD, TOP, Word, run
from tools.targets import BOOKWORM_64

_TRIPLET = BOOKWORM_64.arch.triplet


def _compiler() -> Path:
    """Scripts stand in for binfmt: -B makes the driver start each of its programs through one."""
    root, folder = provision.root("bookworm", "arm64", "g++"), BUILD / "on-board-compiler"
    folder.mkdir(parents=True, exist_ok=True)
    internal = root / f"usr/lib/gcc/{_TRIPLET}/12"
    commands: dict[str, list[Word]] = {name: [internal / name] for name in ("cc1plus", "collect2")}
    commands |= {name: [root / f"usr/bin/{_TRIPLET}-{name}"] for name in ("as", "ld")}
    commands["g++"] = [root / f"usr/bin/{_TRIPLET}-g++-12", f"-B{folder}", f"--sysroot={root}"]
    for name, command in commands.items():
        words = shlex.join(map(str, ["qemu-aarch64", "-L", root, "-cpu", "cortex-a53", *command]))
        (folder / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (folder / name).chmod(0o755)
    return folder / "g++"


def main(pytest_arguments: list[str]) -> str:
    """CMake and Ninja are the host's, since an emulated program cannot start another without binfmt."""
    python = targets.environment(BOOKWORM_64, "on-board")
    backend = provision.venv(BUILD / "on-board-backend", "backend").parent  # pure Python, so any machine's will do
    environment = {
        "CXX": _compiler(),
        "PATH": f"{provision.build_tools()}:{os.environ['PATH']}",
        "PYTHONPATH": next(backend.glob("lib/*/site-packages")),
    }
    options = ["--no-index", "--no-build-isolation", "--no-compile", f"--config-settings=build-dir={BUILD}/on-board"]
    installed = run(python, "-m", "pip", "install", "--isolated", *options, TOP, env=environment).splitlines()[-1]
    tested = run(*host.pytest(python), "-m", "not host", *pytest_arguments, env={"QEMU_CPU": "cortex-a76"})
    return f"{installed}\n{tested}"
