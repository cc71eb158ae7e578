"""The Python side of docker/provision.sh."""

from __future__ import annotations

import threading
from collections import defaultdict
from pathlib import Path

from tools.shell import CACHE, TOP, Word, run

_locks: defaultdict[Word, threading.Lock] = defaultdict(threading.Lock)


def _step(resource: Word, *arguments: Word) -> None:
    with _locks[resource]:
        run(TOP / "docker/provision.sh", *arguments, live=True)


def packages(*names: str) -> None:
    _step("apt", "packages", *names)


def toolchain(arch: str) -> None:
    _step("apt", "toolchain", arch)


def venv(folder: Path, *lists: str) -> Path:
    """The `bin` folder of an environment that holds these lists from tools/requirements."""
    _step(folder, "venv", folder, *lists)
    return folder / "bin"


def build_tools() -> Path:
    return venv(CACHE / "build-tools", "build")


def root(suite: str, arch: str, *extra: str) -> Path:
    toolchain(arch)
    build_tools()
    folder = CACHE / "roots" / "-".join([suite, arch, *extra])
    _step(folder, "root", suite, arch, *extra)
    return folder
