"""Builds wheels, for this machine or across, and the source distribution."""

from __future__ import annotations

import os
import shutil
import sys
import threading
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from tools import provision
from tools.shell import BUILD, TOP, Failure, Word, run, say
from tools.targets import Target

DIST = TOP / "dist"
_LARGEST_WHEEL = 2_000_000
_building: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def _environment() -> dict[str, Word]:
    provision.packages("g++", "ccache")
    environment: dict[str, Word] = {"PATH": f"{provision.build_tools()}:{os.environ['PATH']}"}
    if shutil.which("ccache"):
        environment |= {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": TOP, "CCACHE_NOHASHDIR": "1"}
    return environment


def _build(name: str, tree: str, definitions: Mapping[str, object], strip: bool, *more: str) -> Path:
    """Wheels that share a build `tree` share everything but the bindings."""
    environment, folder = _environment(), BUILD / "wheels" / name
    settings = [f"build-dir={BUILD / tree}", f"install.strip={str(strip).lower()}", *more]
    settings += [f"cmake.define.{variable}={value}" for variable, value in definitions.items()]
    with _building[tree]:
        say(f"building the {name} wheel")
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--wheel", "--no-isolation", "--outdir", str(folder), *(f"-C{setting}" for setting in settings)]
        run(provision.build_tools() / "pyproject-build", *options, TOP, env=environment)
    return next(folder.glob("*.whl"))


def native(name: str = "native", definitions: Mapping[str, Word] | None = None, strip: bool = True) -> Path:
    return _build(name, name, definitions or {}, strip)


def for_target(target: Target, name: str, tree: str, compiler: Mapping[str, object], strip: bool) -> Path:
    definitions = {
        **compiler,
        "PINEON_PYTHON_INCLUDE": f"{target.root()}/usr/include/python{target.python};{target.root()}/python-include",
        "PINEON_EXTENSION_SUFFIX": f".cpython-{target.abi[2:]}-{target.arch.triplet}.so",
    }
    return _build(name, tree, definitions, strip, f"wheel.tags={target.abi}-{target.abi}-linux_{target.arch.machine}")


def cross(target: Target, strip: bool = True, sanitize: str = "") -> Path:
    compiler = {
        "CMAKE_TOOLCHAIN_FILE": TOP / "cmake/cross.cmake",
        "PINEON_TRIPLET": target.arch.triplet,
        "PINEON_SYSROOT": provision.root("bookworm", target.arch.debian),
        "PINEON_SANITIZE": sanitize,
    }
    kind = "-sanitized" * bool(sanitize)
    name = target.name + (kind or "-symbols" * (not strip))
    return for_target(target, name, target.arch.machine + kind, compiler, strip)


def manylinux(target: Target) -> Path:
    """The wheel to publish, under the widest tag that auditwheel grants it."""
    plain = cross(target)
    folder = plain.parent / "manylinux"
    run(provision.build_tools() / "auditwheel", "repair", "--wheel-dir", folder, plain, env=_environment())
    wheel = next(folder.glob("*.whl"))
    if (size := wheel.stat().st_size) >= _LARGEST_WHEEL:
        raise Failure(f"{wheel.name} has {size:,} bytes, and a wheel must stay under {_LARGEST_WHEEL:,}")
    return wheel


def sdist() -> Path:
    folder = BUILD / "wheels/sdist"
    shutil.rmtree(folder, ignore_errors=True)
    run(provision.build_tools() / "pyproject-build", "--sdist", "--no-isolation", "--outdir", folder, TOP)
    return next(folder.glob("*.tar.gz"))


def stand_ins(folder: Path) -> list[Path]:
    shutil.rmtree(folder, ignore_errors=True)
    for source in sorted(TOP.glob("stand-ins/*/")):
        run(provision.build_tools() / "pyproject-build", "--wheel", "--no-isolation", "--outdir", folder, source)
    return sorted(folder.glob("*.whl"))


def unpack(wheel: Path) -> Path:
    """A folder to put on PYTHONPATH."""
    folder = wheel.parent / "unpacked"
    run(sys.executable, "-m", "zipfile", "--extract", wheel, folder)
    return folder


def main(targets: list[Target]) -> None:
    DIST.mkdir(exist_ok=True)
    for file in [*map(manylinux, targets), sdist()]:
        shutil.copy(file, DIST)
        say(f"dist/{file.name}: {file.stat().st_size / 1e6:.2f} MB")
    # Apart from the rest, so that neither `--find-links dist` nor an upload of dist/*.whl takes them.
    for file in stand_ins(DIST / "stand-ins"):
        say(str(file.relative_to(TOP)))
