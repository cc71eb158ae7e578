"""Answers as pictures. Importing this needs Pillow."""

from __future__ import annotations

import colorsys
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pineon.cli.answers import Answer, Scene, picture_part
from pineon.errors import escaped
from pineon.native.base import Array
from pineon.ops.resize import resize

Colour = tuple[int, int, int]

_GOLDEN_RATIO = 0.618  # steps of it round the hues never come close to repeating
_TINT = 140  # of 255
_LONGEST_CAPTION = 40
_FARTHEST = 1e5  # pixels; Pillow takes its time over a line to anywhere


def _colour(number: int) -> Colour:
    red, green, blue = (round(255 * c) for c in colorsys.hsv_to_rgb((0.33 + number * _GOLDEN_RATIO) % 1, 0.7, 1))
    return red, green, blue


def _caption(image: Image.Image, finding: dict[str, Any], x: float, bottom: float) -> None:
    """Writes above `bottom`, moved into the picture if need be."""
    try:
        font = ImageFont.load_default(max(11, max(image.size) // 64))
    except (TypeError, ImportError):  # before Pillow 10.1, or without FreeType, there is one size
        font = ImageFont.load_default()
    name = escaped(finding["label"] or f"class {finding['class']}").split(",")[0][:_LONGEST_CAPTION]
    text = f"{name} {finding['score']:.0%}".encode("latin-1", "replace").decode("latin-1")  # all that the font has
    width, height = int(font.getbbox(text)[2]) + 4, int(font.getbbox("Ag")[3]) + 2
    left, top = max(min(x, image.width - width), 0), max(bottom - height, 0)
    pen = ImageDraw.Draw(image)
    pen.rectangle((left, top, left + width, top + height), _colour(finding["class"]))
    pen.text((left + 2, top), text, "black", font)


def _over_photo(values: Array, scene: Scene, mode: str) -> Image.Image:
    """A uint8 map at the photo's size, and 0 where the model saw nothing of the photo."""
    top, left, height, width = scene.placement.region
    x0, y0, x1, y1 = map(round, scene.placement.to_source([left, top, left + width, top + height]).tolist())
    part = resize(picture_part(values, scene), (max(y1 - y0, 1), max(x1 - x0, 1)), mode=mode)
    layer = Image.fromarray(part)
    whole = Image.new(layer.mode, scene.extent[::-1])
    whole.paste(layer, (x0, y0))
    return whole


def _masked(image: Image.Image, mask: Array, scene: Scene) -> Image.Image:
    """A cut-out by fractions, or a tint for each class but 0."""
    if mask.dtype.kind == "f":
        image.putalpha(_over_photo(np.rint(mask * 255).astype(np.uint8), scene, "bilinear"))
        return image
    numbers, places = np.unique(mask, return_inverse=True)
    palette = np.array([(*_colour(n), _TINT if n else 0) for n in numbers.tolist()], np.uint8)
    tints = _over_photo(palette[places.reshape(mask.shape)], scene, "nearest")
    return Image.alpha_composite(image.convert("RGBA"), tints).convert("RGB")


def draw(answer: Answer, scene: Scene, photo: Array) -> Image.Image:
    if answer.task == "picture" and answer.map is not None:
        values = picture_part(answer.map, scene)
        return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    image = Image.fromarray(photo).copy()
    if answer.map is not None:
        return _masked(image, answer.map, scene)
    if answer.task == "classes":
        _caption(image, answer.findings[0], 0, 0)
        return image
    for finding in reversed(answer.findings):  # the best on top
        x0, y0, x1, y1 = finding["box"]
        pen, colour, width = ImageDraw.Draw(image), _colour(finding["class"]), max(2, max(image.size) // 400)
        corners = finding.get("corners") or [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
        outline = [(x, y) for x, y in np.clip(corners, -_FARTHEST, _FARTHEST).tolist()]
        pen.line([*outline, *outline[:2]], colour, width, joint="curve")
        for x, y, *score in finding.get("keypoints", ()):
            if min(score, default=1) > 0.5 and 0 <= x <= image.width and 0 <= y <= image.height:
                pen.ellipse((x - 2 * width, y - 2 * width, x + 2 * width, y + 2 * width), colour)
        _caption(image, finding, x0, y0)
    return image
