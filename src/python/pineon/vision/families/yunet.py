"""YuNet: for each of three grids, a class score, an objectness, a box and five points of a face."""

from __future__ import annotations

import numpy as np

from pineon.vision.families.base import (
    Candidates,
    Family,
    Outline,
    Question,
    Recipe,
    cell_count,
    cells,
    from_centres,
    joined_by_width,
    widths_of,
    with_scores,
)
from pineon.vision.names import NORMALIZATIONS

_STRIDES = (8, 16, 32)
_WIDTHS = [1] * 6 + [4] * 3 + [10] * 3


def recipe(outline: Outline) -> Recipe | None:
    return Recipe(*NORMALIZATIONS["none"], "BGR", "letterbox") if widths_of(outline.shapes) == _WIDTHS else None


def read(question: Question) -> Candidates | None:
    if widths_of(y.shape for y in question.outputs) != _WIDTHS:
        return None
    halves = sorted((y for y in question.outputs if y.shape[2] == 1), key=lambda y: -y.size)
    first, second = (np.concatenate(halves[n::2], axis=None) for n in (0, 1))
    tables = joined_by_width([y for y in question.outputs if y.shape[2] > 1])
    if {len(first), len(second), *map(len, tables.values())} != {cell_count(question.size, _STRIDES)} or not tables:
        return None
    scores = np.sqrt(first.clip(0, 1) * second.clip(0, 1))
    rows = np.flatnonzero(scores >= question.min_score)
    places, steps = cells(question.size, _STRIDES, rows)
    boxes = from_centres(np.hstack([places + tables[4][rows, :2], np.exp(tables[4][rows, 2:])]) * steps)
    points = (places[:, None] + tables[10][rows].reshape(-1, 5, 2)) * steps[:, None]
    return Candidates(boxes, scores[rows], np.zeros_like(rows), 1, names={0: "face"}, keypoints=with_scores(points))


FAMILY = Family(("boxes", "keypoints"), read, recipe)
