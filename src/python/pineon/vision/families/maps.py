"""Outputs that are images: mattes, class maps, depth and pictures."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from pineon.graph.ends import LAYER, Interval
from pineon.native.base import Array
from pineon.ops.resize import resize
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Decoder, Feeding, in_doubt
from pineon.vision.families import paddle_ocr
from pineon.vision.families.arithmetic import sigmoid
from pineon.vision.labels import fits
from pineon.vision.names import NORMALIZATIONS, RANGES
from pineon.vision.outline import Outline
from pineon.vision.scene import Map

_FAMILY = "a model that gives an image"
_TASKS = ("mask", "depth", "picture")
_COARSEST = 16  # input pixels to one of a map's
_DEEPLAB_STRIDE = 16
# An output's name, as in "disp_0" or "predicted_depth", but not the operators that exporters name tensors after.
_DEPTH_NAME = re.compile(r"(?<![a-z])(depth(?!_?to_?space)|disp|disparity)(?![a-z])", re.IGNORECASE)


class Image(NamedTuple):
    """How the first output holds one."""

    height: int
    width: int
    channels: int
    axes: str

    def of(self, outputs: Sequence[Array]) -> Array:
        """As (height, width, channels)."""
        values = outputs[0] if self.axes == "HW" else outputs[0][0]
        if self.axes == "NCHW":
            return values.transpose(1, 2, 0)
        return values if self.axes == "NHWC" else values[..., None]


def match(outline: Outline) -> Decoder | None:
    if outline.task not in ("auto", *_TASKS) or (image := image_of(outline)) is None:
        return None
    tasks = [outline.task] if outline.task != "auto" else _possible_tasks(outline, image)
    if len(tasks) > 1:
        what = "a mask's logits, depth or a grey picture" if image.channels == 1 else "three classes or a picture"
        return in_doubt(_FAMILY, f"its values for each pixel could be {what}", tasks)
    if tasks == ["mask"]:
        return _with_makers_feeding(mask(outline, image), outline)
    if tasks == ["depth"]:
        return depth(image)
    return _picture(outline, image) if tasks else None


def image_of(outline: Outline) -> Image | None:
    """The way to read the first output whose proportions are nearest to the input's."""
    shape, (height, width) = outline.shapes[0] if outline.outputs else (), outline.size
    if len(shape) == 2 and shape == outline.size:
        return Image(height, width, 1, "HW")
    if len(shape) not in (3, 4) or shape[0] != 1 or 0 in shape:
        return None
    if len(shape) == 3:
        return Image(shape[1], shape[2], 1, "NHW")
    ways = Image(shape[1], shape[2], shape[3], "NHWC"), Image(shape[2], shape[3], shape[1], "NCHW")
    return min(ways, key=lambda way: (abs(way.height * width - way.width * height), way.channels))


def _possible_tasks(outline: Outline, image: Image) -> list[str]:
    output, height = outline.outputs[0], outline.size[0]
    if not _covers(image, outline.size) or len(output.ending.parts) > 2:  # a detector joins parts of several kinds
        return []
    if image.height > height:
        return ["picture"] if image.channels in (1, 3) else []
    if image.channels == 1:
        return _tasks_of_one_channel(outline)
    if len(outline.outputs) > 1 and image.channels != 3:
        return []
    if image.channels != 3 or output.ending.parts == ("Softmax",) or fits(outline.labels, 3):
        return ["mask"]
    # A network that mends a picture mostly works it into its result, and one that bounds its colours says so.
    are_logits = output.ending.parts == (LAYER,) and not (outline.start.is_reused or outline.output_range)
    return ["mask", "picture"] if are_logits and not output.is_whole else ["picture"]


def _covers(image: Image, size: Pair) -> bool:
    """Whether it has the input's proportions, but for rounding. A table, with three axes, may have them by chance."""
    across, down = image.width * size[0], image.height * size[1]
    if abs(across - down) > max(*size, 0.05 * across) or image.height * _COARSEST < size[0] or min(image[:2]) < 2:
        return False
    return image.axes != "NHW" or image.height <= size[0] or image.height % size[0] == 0


def _tasks_of_one_channel(outline: Outline) -> list[str]:
    output, is_grey = outline.outputs[0], outline.channels == 1
    if output.is_whole or output.ending.parts == ("ArgMax",):
        return ["mask"] if output.follows("ArgMax") or not is_grey else ["mask", "picture"]
    if output.holds_fractions and (not is_grey or output.follows("Sigmoid", "Softmax")):
        return ["depth" if _is_disparity(outline) else "mask"]
    if is_grey:
        return ["mask", "picture"] if output.ending.parts == (LAYER,) and not outline.output_range else ["picture"]
    if outline.output_range:
        return ["mask", "picture"]
    return ["depth"] if output.ending.bounds[0] >= 0 and _named_range(output.ending.bounds) is None else [*_TASKS]


def _is_disparity(outline: Outline) -> bool:
    """Monodepth and its heirs end in a sigmoid, as a matte does. Only the output's name tells them apart."""
    return _DEPTH_NAME.search(outline.outputs[0].name.replace("space_to_depth", "")) is not None


def mask(outline: Outline, image: Image, aligned: str = "centres") -> Decoder:
    output = outline.outputs[0]
    given = outline.output_range or (RANGES["unit"] if output.holds_fractions else _named_range(output.ending.bounds))

    def class_numbers(outputs: Sequence[Array], size: Pair, least: float) -> Map:
        return Map(image.of(outputs)[..., 0].astype(np.int64), aligned)

    def matte(outputs: Sequence[Array], size: Pair, least: float) -> Map:
        values = image.of(outputs)[..., 0].astype(np.float32, copy=False)
        fractions = (values - given[0]) / (given[1] - given[0]) if given else sigmoid(values)
        return Map(np.nan_to_num(fractions).clip(0, 1), aligned)

    def best_classes(outputs: Sequence[Array], size: Pair, least: float) -> Map:
        values = image.of(outputs)
        if len(values) < size[0] and values.dtype == np.float32:  # so that the classes' edges are smooth
            values = resize(values, size)
        return Map(values.argmax(axis=2), aligned)

    if image.channels > 1:
        return Decoder(_FAMILY, "mask", best_classes, class_count=image.channels)
    is_a_matte_in_bytes = given == RANGES["none"]
    if (output.is_whole or output.ending.parts == ("ArgMax",)) and not (outline.output_range or is_a_matte_in_bytes):
        return Decoder(_FAMILY, "mask", class_numbers)
    return Decoder(_FAMILY, "mask", matte, class_count=1)


def depth(image: Image, aligned: str = "centres") -> Decoder | None:
    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Map:
        return Map(image.of(outputs)[..., 0].astype(np.float32, copy=False), aligned)

    return Decoder(_FAMILY, "depth", decode) if image.channels == 1 else None


def _picture(outline: Outline, image: Image) -> Decoder | None:
    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Map:
        return Map(image.of(outputs))

    output = outline.outputs[0]
    own = RANGES["none"] if output.is_whole else _named_range(output.ending.bounds)
    decoder = Decoder(_FAMILY, "picture", decode, picture_range=outline.output_range or own)
    return decoder if image.channels in (1, 3) else None


def _named_range(bounds: Interval) -> Interval | None:
    """A final tanh is often stretched a little, so that it can reach black and white."""
    near = (each for each in RANGES.values() if math.dist(bounds, each) < 0.2 * (each[1] - each[0]))
    return next(near, None)


def _with_makers_feeding(decoder: Decoder, outline: Outline) -> Decoder:
    if paddle_ocr.is_detector(outline):
        return decoder._replace(family=paddle_ocr.FAMILY, feeding=paddle_ocr.DETECTOR_FEEDING)
    # TensorFlow's DeepLab puts its grid on the corner pixels, so its sides are one more than a multiple of its stride.
    has_odd_sides = outline.layout == "NHWC" and all(n % _DEEPLAB_STRIDE == 1 for n in outline.size)
    if has_odd_sides and decoder.class_count != 1 and outline.outputs[0].follows("Resize"):
        return decoder._replace(family="DeepLab", feeding=Feeding(NORMALIZATIONS["signed"]))
    return decoder
