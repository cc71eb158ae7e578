"""SSD: boxes (1, N, 4), and scores (1, N, classes) from a softmax whose first class is the background.

The boxes are corners or, in the Ultra-Light face detector without its last layers, offsets from its priors.
"""

from __future__ import annotations

from collections.abc import Sequence

from pineon.graph.ends import LAYER
from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families import priors
from pineon.vision.families.arithmetic import (
    add_up_to_one,
    are_corners,
    are_pixels,
    best_classes,
    in_pixels,
)
from pineon.vision.outline import Outline


def match(outline: Outline) -> Decoder | None:
    pairs = [pair for pair in boxes_and_scores(outline) if is_softmax(outline, pair[1])]
    if len(pairs) != 1:
        return None
    ((boxes, scores),) = pairs
    _, count, class_count = outline.shapes[scores]
    # Only its priors tell the Ultra-Light detector from any other SSD, whose levels may be anything.
    is_ultra_light = count == priors.count(outline.size, priors.ULTRA_LIGHT)
    are_offsets = outline.outputs[boxes].ending.parts == (LAYER,) and is_ultra_light
    are_offsets = are_offsets or not are_corners(outline.probe()[boxes][0])
    if are_offsets and not is_ultra_light:
        return None
    are_fractions = not (are_offsets or are_pixels(outline.probe()[boxes]))

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        rows, best, classes = best_classes(outputs[scores][0, :, 1:], least)
        found = outputs[boxes][0, rows]
        if are_offsets:
            found = priors.boxes(found, priors.listed(size, priors.ULTRA_LIGHT, is_spread=True)[rows])
        return Candidates(in_pixels(found, size) if are_fractions else found, best, classes + 1)

    if not is_ultra_light:
        return Decoder("an SSD", "boxes", decode, class_count=class_count)
    names = {1: "face"} if class_count == 2 else {}
    return Decoder("the Ultra-Light face detector", "boxes", decode, Feeding(((127,), (128,))), class_count, names)


def boxes_and_scores(outline: Outline) -> list[tuple[int, int]]:
    """The numbers that two outputs (1, N, 4) and (1, N, classes) could have. With four classes there are two ways."""
    shapes = outline.shapes
    are_two_tables = [*map(len, shapes)] == [3, 3] and shapes[0][:2] == shapes[1][:2] and shapes[0][0] == 1
    if not are_two_tables or 0 in shapes[0] + shapes[1]:
        return []
    return [(boxes, 1 - boxes) for boxes in (0, 1) if shapes[boxes][2] == 4]


def is_softmax(outline: Outline, number: int) -> bool:
    output = outline.outputs[number]
    if output.shape[2] < 2 or output.ending.parts == ("Sigmoid",):
        return False
    return output.ending.parts == ("Softmax",) or add_up_to_one(outline.probe()[number])
