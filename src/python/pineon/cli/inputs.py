"""What `run` reads."""

from __future__ import annotations

import importlib.util
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pineon.cli.console import CommandError
from pineon.cli.files import ARRAYS, PICTURES, is_video
from pineon.records import NamedTuple
from pineon.vision.sources.addresses import Address, is_url


class Video(NamedTuple):
    """Anything that gives frames."""

    name: str  # as it is shown
    stem: str  # for its recording in a folder
    kind: str  # "path", "url", "pipe" or "picamera"
    source: str


def _video_named(name: str) -> Video | None:
    """Of those that are no file."""
    if is_url(name):
        address = Address.of(name)
        if address.scheme == "file":
            return video_at(Path(address.local_path()))
        return Video(
            address.name,
            re.sub(r"[^\w.-]+", "-", address.name.partition("://")[2]).strip("-.")[:80] or "video",
            "url",
            name,
        )
    if name == "-":
        return Video("standard input", "stdin", "pipe", "/dev/stdin")
    return Video(name, name, "picamera", name) if name == "picamera" and not os.path.lexists(name) else None


def video_at(path: Path) -> Video:
    return Video(str(path), path.stem, "path", str(path))


def has_pillow() -> bool:
    return importlib.util.find_spec("PIL") is not None


def _readable_suffixes() -> set[str]:
    if not has_pillow():
        return {*ARRAYS, *PICTURES}
    from pineon.cli.photos import suffixes

    return {*ARRAYS, *suffixes()}


def find_inputs(names: Iterable[str]) -> tuple[list[Path | Video], list[Path]]:
    """A folder stands for the photos and arrays directly in it. Gives also its other files, hidden ones aside."""
    found, others = list[Path | Video](), list[Path]()
    for name in names:
        path = Path(name)
        if (video := _video_named(name)) or not path.is_dir():
            found.append(video or (video_at(path) if is_video(path) else path))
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
