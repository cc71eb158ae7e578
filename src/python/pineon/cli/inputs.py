"""Which files `run` reads."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable
from pathlib import Path

from pineon.cli.console import CommandError
from pineon.cli.files import ARRAYS, PICTURES


def has_pillow() -> bool:
    return importlib.util.find_spec("PIL") is not None


def _readable_suffixes() -> set[str]:
    if not has_pillow():
        return {*ARRAYS, *PICTURES}
    from pineon.cli.photos import suffixes

    return {*ARRAYS, *suffixes()}


def find_inputs(names: Iterable[str]) -> tuple[list[Path], list[Path]]:
    """A folder stands for the photos and arrays directly in it. Gives also its other files, hidden ones aside."""
    found, others = [], []
    for path in map(Path, names):
        if not path.is_dir():
            found.append(path)
            continue
        readable = _readable_suffixes()
        inside = [entry for entry in sorted(path.iterdir()) if entry.is_file() and not entry.name.startswith(".")]
        unreadable = [entry for entry in inside if entry.suffix.lower() not in readable]
        if len(unreadable) == len(inside):
            only = f", only {', '.join(entry.name for entry in inside)}" if inside else ""
            raise CommandError(f"{path}: this folder holds no photo that Pillow reads and no .npy file{only}")
        found += [entry for entry in inside if entry.suffix.lower() in readable]
        others += unreadable
    return found, others
