"""Inputs from, and outputs to, NumPy's files."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

from pineon.cli.console import CommandError
from pineon.cli.files import MARK
from pineon.cli.writing import write_whole
from pineon.native.base import Array

# What NumPy lets through for a damaged file.
_DAMAGE = (ValueError, EOFError, RuntimeError, OverflowError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def read_arrays(path: Path, first_input: str) -> dict[str, Array]:
    """A .npy file is the model's first input, and a .npz file holds inputs by name."""
    try:
        with open(path, "rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {first_input: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except _DAMAGE:
        raise CommandError("this is not a whole NumPy file of numbers") from None


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    def write_archive(file: BinaryIO) -> None:
        # numpy.savez takes names as keywords, and would trip over an output called "file".
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = MARK.encode()
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)

    if path.suffix.lower() == ".npz":
        write_whole(path, write_archive)
    elif len(arrays) == 1:
        write_whole(path, lambda file: np.save(file, next(iter(arrays.values()))))
    else:
        raise CommandError(f"the model has {len(arrays)} outputs and a .npy file holds one; end -o in .npz")
