"""The kinds of file that `run` knows, and where its results go."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from pineon.cli.console import CommandError

ARRAYS = (".npy", ".npz")
PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".tif": "TIFF", ".tiff": "TIFF"}
PICTURES |= {".webp": "WEBP", ".ppm": "PPM", ".gif": "GIF"}
VIDEOS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm", ".avi": "avi"}
_OTHER_VIDEOS = (
    ".h264",
    ".264",
    ".h265",
    ".hevc",
    ".mjpeg",
    ".mjpg",
    ".ts",
    ".mts",
    ".m2ts",
    ".mpg",
    ".mpeg",
    ".3gp",
    ".wmv",
    ".flv",
    ".ogv",
    ".y4m",
)
# In the first or the last bytes of the files whose names we choose, so that a second run knows what it may replace.
MARK = "pineon run"
_MARK_WITHIN = 128


def is_array(path: Path) -> bool:
    return path.suffix.lower() in ARRAYS


def is_video(path: Path) -> bool:
    return path.suffix.lower() in (*VIDEOS, *_OTHER_VIDEOS) or path.is_char_device()


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        head = file.read(_MARK_WITHIN)
        file.seek(max(path.stat().st_size - _MARK_WITHIN, 0))
        return MARK.encode() in head + file.read()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Destination:
    """`-o`: one file, or a folder with a file for each input. Nothing in `protected` is ever written over."""

    def __init__(self, name: str, count: int, are_videos: bool, protected: Iterable[Path]) -> None:
        self._path = path = Path(name)
        self._protected = {_identity(file): file for file in protected}
        self._protected.pop(None, None)
        self._taken: set[str] = set()
        is_file = path.suffix.lower() in (*ARRAYS, *PICTURES, *VIDEOS)
        self._is_folder = path.is_dir() or name.endswith(os.sep) or (not is_file and count > 1)
        if self._is_folder:
            return
        if not is_file or are_videos != (path.suffix.lower() in VIDEOS):
            endings = ".mp4, .mov, .mkv, .webm or .avi" if are_videos else ".png, .jpg, .npy or .npz"
            raise CommandError(f"-o {name}: end it in {endings} for a file, or in / for a folder")
        if count > 1:
            raise CommandError(f"-o {name} is one file, but there are {count} inputs; name a folder")
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "no such folder", str(path.parent))
        self._check(path)

    def _check(self, path: Path) -> Path:
        if source := self._protected.get(_identity(path)):
            raise CommandError(f"writing {path} would destroy the input {source}; choose another -o")
        return path

    def path_for(self, stem: str, suffix: str) -> Path:
        """`suffix` counts only in a folder, where inputs that share a stem are numbered."""
        if not self._is_folder:
            return self._path
        name, number = stem + suffix, 1
        while name.lower() in self._taken:  # a memory card's file system ignores case
            number += 1
            name = f"{stem}-{number}{suffix}"
        self._taken.add(name.lower())
        self._path.mkdir(parents=True, exist_ok=True)
        path = self._check(self._path / name)
        if os.path.lexists(path) and not _is_ours(path):
            raise CommandError(f"{path} exists, and is no earlier result of pineon's; move it, or choose another -o")
        return path
