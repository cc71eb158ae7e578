"""Results as pictures. Importing this needs Pillow."""

from __future__ import annotations

import colorsys
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pineon.errors import escaped
from pineon.native.base import Array
from pineon.vision.instances import Instances
from pineon.vision.skeletons import FAINTEST_POINT, Colour, limbs

_GOLDEN_RATIO = 0.618  # steps of it round the hues never come close to repeating
_TINT = 128  # of 255
_LONGEST_CAPTION = 40
_FINER = 3  # slanted lines are drawn so much larger and then shrunk, since Pillow does not smooth them
_DEPTH_RAMP = ((20, 10, 60), (110, 25, 130), (205, 65, 100), (250, 150, 60), (252, 250, 190))

Box = tuple[float, float, float, float]
Caption = tuple[int, str, float]  # the number that gives its colour, a name, and a score or a share


def _colour(number: int) -> Colour:
    red, green, blue = (round(255 * c) for c in colorsys.hsv_to_rgb((0.4 + number * _GOLDEN_RATIO) % 1, 0.6, 1))
    return red, green, blue


@functools.lru_cache(maxsize=4)
def _font(size: int) -> tuple[Any, str]:
    """With an encoding that holds the letters that it has."""
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size), "utf-8"
    except (OSError, ImportError):
        pass
    try:
        return ImageFont.load_default(size), "latin-1"
    except (TypeError, ImportError):  # before Pillow 10.1, or without FreeType, there is one size
        return ImageFont.load_default(), "latin-1"


class _Canvas:
    def __init__(self, pixels: Array) -> None:
        self.image = Image.fromarray(pixels).copy()
        self._pen = ImageDraw.Draw(self.image)
        self._unit = max(2, round(max(self.image.size) / 320))  # a line's width
        self._captions: list[tuple[Box, str, Colour]] = []
        self._font, self._encoding = _font(max(12, max(self.image.size) // 42))

    def box(self, box: Box, colour: Colour) -> None:
        x0, y0, x1, y1 = map(round, box)
        self._pen.rounded_rectangle((x0, y0, max(x0, x1), max(y0, y1)), self._unit, None, colour, self._unit)

    def stroke(self, points: Sequence[Sequence[float]], colour: Colour, weight: float = 1) -> None:
        """A line with round ends, or a dot."""
        reach, (width, height) = weight * self._unit / 2, self.image.size
        at = np.nan_to_num(np.array(points, float)).clip(-4 * max(width, height), 5 * max(width, height))
        left, top = np.floor(at.min(axis=0) - reach).clip(0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(at.max(axis=0) + reach), (width, height)).astype(int).tolist()
        if right <= left or bottom <= top:
            return
        mask = Image.new("L", ((right - left) * _FINER, (bottom - top) * _FINER))
        pen, radius = ImageDraw.Draw(mask), reach * _FINER
        path = [(x, y) for x, y in ((at - (left, top)) * _FINER).tolist()]
        pen.line(path, 255, round(2 * radius))
        for x, y in path:
            pen.ellipse((x - radius, y - radius, x + radius - 1, y + radius - 1), 255)
        self.image.paste(colour, (left, top), mask.reduce(_FINER))

    def skeleton(self, points: Array, colour: Colour, side: float) -> None:
        """`side` is the object's size, so that the points do not hide a small one."""
        is_sure = (points[:, 2] >= FAINTEST_POINT) & np.isfinite(points).all(axis=1)
        weight = min(max(side / math.sqrt(len(points)) / 5 / self._unit, 1), 3) if len(points) < 100 else 0.9
        for a, b, shade in limbs(len(points)):
            if is_sure[a] and is_sure[b]:
                self.stroke(points[[a, b], :2].tolist(), shade, max(weight * 0.6, 1))
        for point in points[is_sure, :2].tolist():
            if weight > 1:
                self.stroke([point], (20, 20, 20), weight + 0.8)
            self.stroke([point], colour, weight)

    def tint(self, mask: Array, left: int, top: int, colour: Colour) -> None:
        if mask.size:
            self.image.paste(colour, (left, top), Image.fromarray(mask.view(np.uint8) * np.uint8(_TINT)))

    def caption(self, name: str, amount: float, colour: Colour, box: Box = (0, 0, 0, 0)) -> None:
        """Takes the first free place: above the box, inside it, below it, or further down."""
        text = f"{escaped(name).split(',')[0][:_LONGEST_CAPTION]} {amount:.0%}"
        text = text.encode(self._encoding, "replace").decode(self._encoding)
        width = int(self._font.getbbox(text)[2]) + 3 * self._unit
        height = int(self._font.getbbox("Ag")[3]) + self._unit
        left = max(min(round(box[0]), self.image.width - width), 0)
        tops = [box[1] - height + self._unit, box[1], box[3], *(box[1] + n * height for n in range(1, 8))]
        places = [(left, top, left + width, top + height) for top in map(round, tops)]
        places = [place for place in places if 0 <= place[1] <= self.image.height - height]
        places = places or [(left, 0, left + width, height)]
        free = (p for p in places if not any(_overlap(p, other) for other, _, _ in self._captions))
        self._captions.append((next(free, places[0]), text, colour))

    def finished(self) -> Image.Image:
        """The captions go over all else, the first on top."""
        for place, text, colour in reversed(self._captions):
            self._pen.rounded_rectangle(place, self._unit, colour)
            self._pen.text((place[0] + 1.5 * self._unit, place[1] + self._unit / 4), text, "black", self._font)
        return self.image


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def depth(values: Array) -> Image.Image:
    """From dark for the least to light for the greatest."""
    sample = values[::8, ::8]
    low, high = np.percentile(sample[np.isfinite(sample)], [1, 99]) if np.isfinite(sample).any() else (0, 1)
    levels = (np.nan_to_num(values).clip(low, high) - low) * (255 / max(high - low, 1e-30))
    image, stops = Image.fromarray(levels.astype(np.uint8)), np.linspace(0, 255, len(_DEPTH_RAMP))
    ramp = np.stack([np.interp(np.arange(256), stops, channel) for channel in np.transpose(_DEPTH_RAMP)], axis=1)
    image.putpalette(ramp.astype(np.uint8).tobytes())
    return image.convert("RGB")


def objects(
    pixels: Array,
    found: Sequence[Caption],
    boxes: Array,
    corners: Array | None,
    keypoints: Array | None,
    instances: Instances | None,
) -> Image.Image:
    canvas, colours = _Canvas(pixels), [_colour(number) for number, _, _ in found]
    best_on_top = range(len(boxes))[::-1]
    if instances:
        for n in best_on_top:
            part, mask = instances.patch(n)
            canvas.tint(mask, part.left, part.top, colours[n])
    for n in best_on_top:
        if corners is None:
            canvas.box(boxes[n].tolist(), colours[n])
        else:
            for side in range(4):
                canvas.stroke(corners[n, [side - 1, side]].tolist(), colours[n])
        if keypoints is not None:
            canvas.skeleton(keypoints[n], colours[n], float((boxes[n, 2:] - boxes[n, :2]).max()))
    for (_, label, score), colour, box in zip(found, colours, boxes.tolist(), strict=True):
        canvas.caption(label, score, colour, box)
    return canvas.finished()


def captioned(pixels: Array, captions: Sequence[Caption], classes: Array | None = None) -> Image.Image:
    """With each pixel tinted by its class, if they are given."""
    canvas = _Canvas(pixels)
    if classes is not None:
        for number in filter(None, np.unique(classes).tolist()):
            canvas.tint(classes == number, 0, 0, _colour(number))
    for number, label, amount in captions:
        canvas.caption(label, amount, _colour(number))
    return canvas.finished()


def cut_out(pixels: Array, matte: Array) -> Image.Image:
    return Image.fromarray(np.dstack([pixels, np.rint(matte * 255).astype(np.uint8)]))


def picture(pixels: Array) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(pixels))
