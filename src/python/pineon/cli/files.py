"""Which files `run` reads and writes."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from pineon.cli.console import CommandError

ARRAYS = (".npy", ".npz")
PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".tif": "TIFF", ".tiff": "TIFF"}
PICTURES |= {".webp": "WEBP", ".ppm": "PPM", ".gif": "GIF"}
_READABLE = (*ARRAYS, *PICTURES, ".pgm", ".jfif", ".avif")


def is_array(path: Path) -> bool:
    return path.suffix.lower() in ARRAYS


def find_inputs(names: Iterable[str]) -> list[Path]:
    """A folder stands for the photos and arrays directly in it, hidden ones aside."""
    found = []
    for path in map(Path, names):
        if not path.is_dir():
            found.append(path)
            continue
        inside = [entry for entry in sorted(path.iterdir()) if entry.suffix.lower() in _READABLE]
        inside = [entry for entry in inside if entry.is_file() and not entry.name.startswith(".")]
        if not inside:
            raise CommandError(f"{path}: this folder holds no photo and no .npy file")
        found += inside
    return found


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Destination:
    """`-o`: one file, or a folder with a file for each input. Nothing in `protected` is ever written over."""

    def __init__(self, name: str, inputs: Sequence[Path], protected: Iterable[Path]) -> None:
        self._path = path = Path(name)
        self._protected = {_identity(file): file for file in protected}
        self._protected.pop(None, None)
        self._taken: set[str] = set()
        is_file = path.suffix.lower() in (*ARRAYS, *PICTURES)
        self._is_folder = path.is_dir() or name.endswith(os.sep) or (not is_file and len(inputs) > 1)
        if self._is_folder:
            return
        if not is_file:
            raise CommandError(f"-o {name}: end it in .png, .jpg, .npy or .npz for a file, or in / for a folder")
        if len(inputs) > 1:
            raise CommandError(f"-o {name} is one file, but there are {len(inputs)} inputs; name a folder")
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "no such folder", str(path.parent))
        self._check(path)

    def _check(self, path: Path) -> Path:
        if source := self._protected.get(_identity(path)):
            raise CommandError(f"writing {path} would destroy the input {source}; choose another -o")
        return path

    def path_for(self, source: Path, suffix: str) -> Path:
        """`suffix` counts only in a folder, where inputs that share a stem are numbered."""
        if not self._is_folder:
            return self._path
        name, number = source.stem + suffix, 1
        while name.lower() in self._taken:  # a memory card's file system ignores case
            number += 1
            name = f"{source.stem}-{number}{suffix}"
        self._taken.add(name.lower())
        self._path.mkdir(parents=True, exist_ok=True)
        return self._check(self._path / name)


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """The file appears complete or not at all, and what was there before stays until it does."""
    target = Path(os.path.realpath(path))
    if target.exists() and not stat.S_ISREG(target.stat().st_mode):
        raise CommandError(f"{path} is not an ordinary file")
    partial = target.with_name(f".pineon-{secrets.token_hex(6)}.partial")
    try:
        with open(partial, "xb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)
