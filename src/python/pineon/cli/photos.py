"""Photos as people save them. Importing this needs Pillow."""

from __future__ import annotations

import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from pineon.cli.console import CommandError
from pineon.cli.files import MARK, PICTURES
from pineon.cli.writing import write_whole
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.vision.photos import WHITES, in_eight_bits, on_white, pixels_of, upright

_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error, Image.DecompressionBombError)
# Pillow hands these to outside programs, or knows only their headers.
_SHUNNED = {"EPS", "IPTC", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
_OTHER_BYTE_ORDER = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}


class Photo(NamedTuple):
    pixels: Array  # RGB, upright, with anything transparent on white
    extent: tuple[int, int]  # its height and width at full size


def _formats() -> list[str]:
    Image.init()
    return [format for format in Image.ID if format not in _SHUNNED]


def suffixes() -> set[str]:
    formats = _formats()
    return {suffix for suffix, format in Image.registered_extensions().items() if format in formats}


def _with_low_bytes(image: Any) -> bool:
    """Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one instead."""
    tiles = []
    for tile in image.tile:
        layout, *rest = tile[3] if isinstance(tile[3], tuple) else [tile[3]]
        if layout not in _OTHER_BYTE_ORDER:
            return False
        fields = *tile[:3], (_OTHER_BYTE_ORDER[layout], *rest) if rest else _OTHER_BYTE_ORDER[layout]
        tiles.append(getattr(type(tile), "_make", tuple)(fields))
    image.tile = tiles
    return bool(tiles)


def _decoded(file: BinaryIO, least_side: int | None) -> Photo:
    image = Image.open(file, formats=_formats())
    whole = image.size
    if least_side:
        image.draft(image.mode, (least_side, least_side))
    reduced = image.size
    pixels = pixels_of(image)
    if reduced != whole:
        return Photo(pixels, whole[::-1] if pixels.shape[1::-1] == reduced else whole)
    if pixels.max() <= WHITES[-2] >> 8 and _with_low_bytes(again := Image.open(file, formats=_formats())):
        pixels = in_eight_bits(pixels.astype(np.uint16) << 8 | np.asarray(upright(again)))
    return Photo(pixels, (pixels.shape[0], pixels.shape[1]))


def read_photo(path: Path, least_side: int | None = None) -> Photo:
    """A JPEG is decoded at a half, a quarter or an eighth of its size if its sides are then still `least_side`."""
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd metadata and large sizes
        try:
            return _decoded(file, least_side)
        except UnidentifiedImageError:
            raise CommandError("this is not a photo in a format that Pillow reads") from None
        except _DAMAGE as error:
            raise CommandError(f"cannot read this photo: {error}") from None


def save_photo(path: Path, image: Image.Image) -> None:
    format = PICTURES[path.suffix.lower()]
    if image.mode == "RGBA" and format not in ("PNG", "TIFF", "WEBP"):
        image = on_white(image)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", MARK)
    try:
        write_whole(path, lambda file: image.save(file, format, quality=92, pnginfo=notes))
    except (KeyError, ValueError, RuntimeError, struct.error) as error:
        raise CommandError(f"cannot write {path} as {format}: {error}") from None
