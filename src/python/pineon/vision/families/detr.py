"""DETR and its heirs: for each query, its classes' logits, and a box's middle and size as fractions, from a sigmoid.

DETR's own classes share a softmax with a last one for no object. Its heirs give each a sigmoid.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families import ssd, yolo_nas
from pineon.vision.families.arithmetic import are_fractions, best_classes, from_centres, in_pixels, sigmoid, softmax
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_FEEDING = Feeding(NORMALIZATIONS["imagenet"], size=(800, 800), longest=1333)
_MOST_QUERIES = 900


def match(outline: Outline) -> Decoder | None:
    names = [output.name for output in outline.outputs]
    is_named = {"logits", "pred_boxes"} <= {*names} and len(names) > 2  # transformers' hidden states may follow
    pairs = [(names.index("pred_boxes"), names.index("logits"))] if is_named else ssd.boxes_and_scores(outline)
    pairs = [pair for pair in pairs if _fits(outline, *pair)]
    if len(pairs) != 1 or yolo_nas.match(outline):  # whose scores for four classes would pass for boxes
        return None
    ((boxes, logits),) = pairs
    width, has_softmax = outline.shapes[logits][2], _has_no_object_class(outline, logits)

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        if has_softmax:
            rows, scores, classes = best_classes(softmax(outputs[logits][0])[:, :-1], least)
        else:  # one query may stand for several classes
            chances = sigmoid(outputs[logits][0])
            rows, classes = np.nonzero(chances >= least)
            scores = chances[rows, classes]
        return Candidates(in_pixels(from_centres(outputs[boxes][0, rows]), size), scores, classes)

    feeding = _FEEDING if has_softmax else Feeding()  # its heirs differ in their levels
    return Decoder("DETR", "boxes", decode, feeding, width - has_softmax, min_score=0.5, merging="none")


def _fits(outline: Outline, boxes: int, logits: int) -> bool:
    shape, scores = outline.shapes[boxes], outline.outputs[logits]
    if len(shape) != 3 or shape[2] != 4 or scores.shape[:-1] != shape[:2] or not 0 < shape[1] <= _MOST_QUERIES:
        return False
    return outline.outputs[boxes].holds_fractions and not scores.is_whole and not are_fractions(outline.probe()[logits])


def _has_no_object_class(outline: Outline, logits: int) -> bool:
    """A blank picture holds none, so that class would win nearly every query."""
    table = outline.probe()[logits][0]
    return table.shape[1] > 1 and bool(((table.argmax(axis=1) == table.shape[1] - 1) & (table[:, -1] > 0)).mean() > 0.8)
