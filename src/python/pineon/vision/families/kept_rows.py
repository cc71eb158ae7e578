"""Detectors whose own suppression leaves rows (N, 7): the picture's number, corners, and a class and a score.

YOLOv7 puts the class first, and YOLO-NAS the score.
"""

from __future__ import annotations

from collections.abc import Sequence

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder
from pineon.vision.families.arithmetic import are_corners, are_fractions, are_whole
from pineon.vision.families.yolo_tables import YOLO_FEEDING
from pineon.vision.outline import Outline

_WIDTH = 7
_GIVE_INDICES = ("ArgMax", "NonMaxSuppression", "NonZero", "TopK:1")


def match(outline: Outline) -> Decoder | None:
    if (class_column := _class_column(outline)) is None:
        return None
    score_column = 6 if class_column == 5 else 5

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        rows = outputs[0][outputs[0][:, 0] == 0]
        return Candidates(rows[:, 1:5], rows[:, score_column], rows[:, class_column])

    return Decoder("a YOLO with its own suppression", "boxes", decode, YOLO_FEEDING, merging="none")


def _class_column(outline: Outline) -> int | None:
    if [shape[1:] for shape in outline.shapes] != [(_WIDTH,)] or outline.outputs[0].holds_fractions:
        return None
    (output,) = outline.outputs
    if output.follows("NonMaxSuppression") and len(output.ending.parts) > 2:
        return 6 if output.ending.parts[-1] in _GIVE_INDICES else 5
    rows = outline.probe()[0]
    if not len(rows):
        return 5
    if not (are_whole(rows[:, 0]) and are_corners(rows[:, 1:5]) and rows[:, 3:5].max() > 1):
        return None
    return next((n for n, other in ((5, 6), (6, 5)) if are_whole(rows[:, n]) and are_fractions(rows[:, other])), None)
