"""MoveNet: y, x and a score for each of a person's 17 points, as fractions. For several, a box and its score follow."""

from __future__ import annotations

import numpy as np

from pineon.vision.families.base import Candidates, Family, Outline, Question, Recipe, around
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.skeletons import FAINTEST_POINT

_ONE, _SEVERAL = (1, 17, 3), (6, 56)
_SUREST = 9  # the points that score a lone person, half of whom may be out of the picture


def recipe(outline: Outline) -> Recipe | None:
    fits = [shape[1:] for shape in outline.shapes] in ([_ONE], [_SEVERAL])
    return Recipe(*NORMALIZATIONS["none"], fit="letterbox") if fits else None


def read(question: Question) -> Candidates | None:
    if [y.shape for y in question.outputs] not in ([(1, *_ONE)], [(1, *_SEVERAL)]):
        return None
    (height, width), people = question.size, question.outputs[0][0]
    points = people.reshape(len(people), -1)[:, :51].reshape(-1, 17, 3)[..., [1, 0, 2]] * (width, height, 1)
    if people.shape == _SEVERAL:
        boxes, scores = people[:, [52, 51, 54, 53]] * (width, height, width, height), people[:, 55]
    else:
        ranked = points[:, np.argsort(-points[0, :, 2])]
        boxes = around(ranked[:, : max(np.count_nonzero(ranked[..., 2] >= FAINTEST_POINT), 2), :2])
        scores = ranked[:, :_SUREST, 2].mean(axis=1)
    return Candidates(boxes, scores, np.zeros(len(people)), 1, "none", names={0: "person"}, keypoints=points)


FAMILY = Family(("boxes", "keypoints"), read, recipe)
