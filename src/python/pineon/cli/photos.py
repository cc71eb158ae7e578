"""Photos as people save them. Importing this needs Pillow."""

from __future__ import annotations

import struct
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from pineon.cli.console import CommandError
from pineon.cli.files import PICTURES, write_whole
from pineon.native.base import Array

_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, IndexError, struct.error, Image.DecompressionBombError)
# Pillow would hand some other formats to outside programs.
_FORMATS = {*PICTURES.values(), "AVIF", "JPEG2000", "TGA"}


def _on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        levels = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" or levels.max() > 255 else 255 if levels.max() > 1 else 1
        image = Image.fromarray(np.rint(levels.clip(0, white) * (255 / white)).astype(np.uint8))
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        return _on_white(image)
    return image.convert("RGB")


def read_photo(path: Path) -> Array:
    """RGB, upright, with anything transparent on white."""
    Image.init()
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about odd metadata and large sizes
        try:
            image = Image.open(file, formats=sorted(_FORMATS.intersection(Image.OPEN)))
            return np.asarray(_as_rgb(ImageOps.exif_transpose(image) or image))
        except UnidentifiedImageError:
            raise CommandError("this is not a photo in a format that Pillow reads") from None
        except _DAMAGE as error:
            raise CommandError(f"cannot read this photo: {error}") from None


def save_photo(path: Path, image: Image.Image) -> None:
    format = PICTURES[path.suffix.lower()]
    if image.mode == "RGBA" and format not in ("PNG", "TIFF", "WEBP"):
        image = _on_white(image)
    try:
        write_whole(path, lambda file: image.save(file, format, quality=92))
    except (KeyError, ValueError, RuntimeError, struct.error) as error:
        raise CommandError(f"cannot write {path} as {format}: {error}") from None
