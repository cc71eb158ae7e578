"""FastestDet: (1, 5 + classes, rows, columns), with objectness, offsets, sizes and a softmax in each cell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.vision.families.base import (
    Candidates,
    Family,
    Outline,
    Question,
    Recipe,
    add_up_to_one,
    are_fractions,
    from_centres,
    sigmoid,
)
from pineon.vision.names import NORMALIZATIONS

_STRIDE = 16


def _is_grid(outputs: Sequence[Array]) -> bool:
    grid = outputs[0]
    if len(outputs) != 1 or grid.ndim != 4 or grid.shape[0] != 1 or grid.shape[1] < 6:
        return False
    return are_fractions(grid[0, 0]) and add_up_to_one(grid[0, 5:], axis=0) and not are_fractions(grid[0, 1:5])


def recipe(outline: Outline) -> Recipe | None:
    """A coarse segmenter has the same shape, so the values decide."""
    fits = [shape[2:] for shape in outline.shapes] == [tuple(n and n // _STRIDE for n in outline.size)]
    return Recipe(*NORMALIZATIONS["unit"], "BGR") if fits and all(outline.size) and _is_grid(outline.probe()) else None


def read(question: Question) -> Candidates | None:
    if not _is_grid(question.outputs):
        return None
    grid = question.outputs[0][0]
    scores = np.abs(grid[0]) ** 0.6 * np.abs(grid[5:].max(axis=0)) ** 0.4
    y, x = np.nonzero(scores >= question.min_score)
    found = grid[:, y, x].T
    centres = (np.stack([x, y], axis=1) + np.tanh(found[:, 1:3])) / grid.shape[:0:-1]
    boxes = from_centres(np.hstack([centres, sigmoid(found[:, 3:5])])) * (question.size[::-1] * 2)
    return Candidates(boxes, scores[y, x], found[:, 5:].argmax(axis=1), len(grid) - 5)


FAMILY = Family(("boxes",), read, recipe)
