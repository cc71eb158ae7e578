"""SSD: boxes (1, N, 4), and scores (1, N, classes) from a softmax whose first class is the background.

The boxes are corners or, in the Ultra-Light face detector without its last layers, offsets from its priors.
"""

from __future__ import annotations

import functools

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair, ceil_div
from pineon.vision.families.base import (
    Candidates,
    Family,
    Outline,
    Question,
    Recipe,
    add_up_to_one,
    best_classes,
    from_centres,
    widths_of,
)

_FACE_PRIORS = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}  # their sides, by stride
_CENTRE_VARIANCE, _SIDE_VARIANCE = 0.1, 0.2
_LARGEST_FRACTION = 4


@functools.lru_cache(maxsize=4)
def _face_priors(size: Pair) -> Array:
    """x, y and side."""
    grids = []
    for stride, sides in _FACE_PRIORS.items():
        rows, columns = ((np.arange(ceil_div(n, stride)) + 0.5) * stride for n in size)
        y, x, side = np.meshgrid(rows, columns, sides, indexing="ij")
        grids.append(np.stack([x, y, side], axis=-1).reshape(-1, 3))
    return np.concatenate(grids)


def recipe(outline: Outline) -> Recipe | None:
    return Recipe((127,), (128,)) if widths_of(outline.shapes) == [2, 4] else None


def read(question: Question) -> Candidates | None:
    outputs = question.outputs
    if len(outputs) != 2 or any(y.ndim != 3 or y.shape[:2] != (1, outputs[0].shape[1]) for y in outputs):
        return None
    for boxes, scores in ((outputs[0][0], outputs[1][0]), (outputs[1][0], outputs[0][0])):
        if boxes.shape[1] != 4 or scores.shape[1] < 2 or not add_up_to_one(scores):
            continue
        priors = _face_priors(question.size)
        are_faces = scores.shape == (len(priors), 2)
        rows, best, classes = best_classes(scores[:, 1:], question.min_score)
        if (boxes[:, 2:] >= boxes[:, :2]).all():
            corners = boxes[rows] * (question.size[::-1] * 2 if np.abs(boxes).max() < _LARGEST_FRACTION else 1)
        elif are_faces:
            centres = priors[rows, :2] + boxes[rows, :2] * _CENTRE_VARIANCE * priors[rows, 2:]
            corners = from_centres(np.hstack([centres, np.exp(boxes[rows, 2:] * _SIDE_VARIANCE) * priors[rows, 2:]]))
        else:
            continue
        return Candidates(corners, best, classes + 1, scores.shape[1], names={1: "face"} if are_faces else {})
    return None


FAMILY = Family(("boxes",), read, recipe)
