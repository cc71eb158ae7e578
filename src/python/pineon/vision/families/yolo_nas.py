"""YOLO-NAS: for each cell, corners in pixels (1, N, 4), and apart from them sigmoids (1, N, classes)."""

from __future__ import annotations

from collections.abc import Sequence

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder
from pineon.vision.families import ssd
from pineon.vision.families.arithmetic import are_corners, are_fractions, are_pixels, best_classes
from pineon.vision.families.grids import strides_for
from pineon.vision.families.yolo_tables import YOLO_FEEDING
from pineon.vision.outline import Outline


def match(outline: Outline) -> Decoder | None:
    pairs = ssd.boxes_and_scores(outline)
    strides = strides_for(outline.size, outline.shapes[0][1]) if pairs else None
    fitting = [pair for pair in pairs if strides and _fits(outline, *pair)]
    if strides is None or len(fitting) != 1:
        return None
    ((boxes, scores),) = fitting

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        rows, best, classes = best_classes(outputs[scores][0], least)
        return Candidates(outputs[boxes][0, rows], best, classes)

    return Decoder("YOLO-NAS", "boxes", decode, YOLO_FEEDING._replace(step=strides[-1]), outline.shapes[scores][2])


def _fits(outline: Outline, boxes: int, scores: int) -> bool:
    if ssd.is_softmax(outline, scores):
        return False
    blank = outline.probe()
    return are_fractions(blank[scores]) and are_pixels(blank[boxes]) and are_corners(blank[boxes][0])
