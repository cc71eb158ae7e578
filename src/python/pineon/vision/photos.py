"""Pillow's images of every kind as RGB pixels. Importing this needs Pillow."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageOps

from pineon.native.base import Array

WHITES = (1, 255, 1023, 4095, 16383, 65535)
_BRIGHTEST_FRACTION = 4  # floats from 0 to 1 may overshoot


def on_white(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def in_eight_bits(levels: Array) -> Array:
    """A deep file seldom says how many of its bits a sensor filled, so white is the least usual one that holds them."""
    levels = np.where(np.isfinite(levels), levels, 0)
    black, brightest = min(float(levels.min()), 0), float(levels.max())
    if black < -brightest / 8:  # signed, and not merely noisy
        white = max(brightest, black + 1e-6)
    elif levels.dtype.kind == "f" and brightest < _BRIGHTEST_FRACTION:
        black, white = 0, 1
    elif brightest <= WHITES[-1] and not (levels % 257).any():  # 8 bits, spread over 16
        black, white = 0, WHITES[-1]
    else:
        black, white = 0, next((white for white in WHITES if brightest <= white), brightest)
    grey: Array = np.rint((levels.astype(np.float32).clip(black, white) - black) * (255 / (white - black)))
    return grey.astype(np.uint8)


def upright(image: Image.Image) -> Image.Image:
    # Pillow turns a TIFF as it loads it, and its older releases then leave the tag to be obeyed again.
    return image if image.format == "TIFF" else ImageOps.exif_transpose(image) or image


def _as_rgb(image: Image.Image) -> Image.Image:
    image.load()
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        image = Image.fromarray(in_eight_bits(np.asarray(image)))
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        return on_white(image)
    return image.convert("RGB")


def pixels_of(image: Image.Image) -> Array:
    """Upright, with anything transparent on white."""
    return np.asarray(_as_rgb(upright(image)))
