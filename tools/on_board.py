"""Builds pineon as a Pi would, with an arm64 Debian's own compiler, here under QEMU. It takes about an hour."""

from __future__ import annotations

import shlex
from pathlib import Path

from tools import host, provision, targets, wheels
from tools.shell import BUILD, Word, run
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
    """CMake and Ninja are the host's, so CMake sees a machine that is not what the compiler targets."""
    wheel = wheels.for_target(BOOKWORM_64, "on-board", "on-board", {"CMAKE_CXX_COMPILER": _compiler()}, strip=False)
    python = targets.install(BOOKWORM_64, wheel, "on-board")
    return run(*host.pytest(python), "-m", "not host", *pytest_arguments, env={"QEMU_CPU": "cortex-a76"})
