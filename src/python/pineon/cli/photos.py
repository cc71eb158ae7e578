"""Photos as people save them. Importing this needs Pillow."""

from __future__ import annotations

import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from pineon.cli.console import CommandError
from pineon.cli.files import MARK, PICTURES
from pineon.cli.writing import write_whole
from pineon.native.base import Array

_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error, Image.DecompressionBombError)
# Pillow hands these to outside programs, or knows only their headers.
_SHUNNED = {"EPS", "IPTC", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_OTHER_BYTE_ORDER = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}
_BRIGHTEST_FRACTION = 4  # floats from 0 to 1 may overshoot


class Photo(NamedTuple):
    pixels: Array  # RGB, upright, with anything transparent on white
    extent: tuple[int, int]  # its height and width at full size


def _formats() -> list[str]:
    Image.init()
    return [format for format in Image.ID if format not in _SHUNNED]


def suffixes() -> set[str]:
    formats = _formats()
    return {suffix for suffix, format in Image.registered_extensions().items() if format in formats}


def _on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _in_eight_bits(levels: Array) -> Array:
    """A deep file seldom says how many of its bits a sensor filled, so white is the least usual one that holds them."""
    levels = np.where(np.isfinite(levels), levels, 0)
    black, brightest = min(float(levels.min()), 0), float(levels.max())
    if black < -brightest / 8:  # signed, and not merely noisy
        white = max(brightest, black + 1e-6)
    elif levels.dtype.kind == "f" and brightest < _BRIGHTEST_FRACTION:
        black, white = 0, 1
    elif brightest <= _WHITES[-1] and not (levels % 257).any():  # 8 bits, spread over 16
        black, white = 0, _WHITES[-1]
    else:
        black, white = 0, next((white for white in _WHITES if brightest <= white), brightest)
    grey: Array = np.rint((levels.astype(np.float32).clip(black, white) - black) * (255 / (white - black)))
    return grey.astype(np.uint8)


def _upright(image: Image.Image) -> Image.Image:
    # Pillow turns a TIFF as it loads it, and its older releases then leave the tag to be obeyed again.
    return image if image.format == "TIFF" else ImageOps.exif_transpose(image) or image


def _as_rgb(image: Image.Image) -> Image.Image:
    image.load()
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        image = Image.fromarray(_in_eight_bits(np.asarray(image)))
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        return _on_white(image)
    return image.convert("RGB")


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
    pixels = np.asarray(_as_rgb(_upright(image)))
    if reduced != whole:
        return Photo(pixels, whole[::-1] if pixels.shape[1::-1] == reduced else whole)
    if pixels.max() <= _WHITES[-2] >> 8 and _with_low_bytes(again := Image.open(file, formats=_formats())):
        pixels = _in_eight_bits(pixels.astype(np.uint16) << 8 | np.asarray(_upright(again)))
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
        image = _on_white(image)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", MARK)
    try:
        write_whole(path, lambda file: image.save(file, format, quality=92, pnginfo=notes))
    except (KeyError, ValueError, RuntimeError, struct.error) as error:
        raise CommandError(f"cannot write {path} as {format}: {error}") from None
