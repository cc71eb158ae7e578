"""NanoDet: for each cell, class scores and a distribution of the distance to each side of its box.

The first models give two outputs for each grid. NanoDet-Plus gives one table, and measures from a cell's corner.
"""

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
    are_fractions,
    best_classes,
    cell_count,
    cells,
    softmax,
    widths_of,
)
from pineon.vision.names import NORMALIZATIONS

_STRIDES: tuple[int, ...] = (8, 16, 32, 64)
_BINS = 8  # in a table, whose width does not show them


def recipe(outline: Outline) -> Recipe | None:
    widths, (height, width) = widths_of(outline.shapes), outline.size
    if len(widths) == 1 and height and width:
        fits = widths[0] > 4 * _BINS and outline.shapes[0][1] == cell_count((height, width), _STRIDES)
    else:
        fits = len(widths) in (6, 8) and len({*widths}) <= 2 and any(n >= 4 * _BINS and n % 4 == 0 for n in widths)
    mean, std = NORMALIZATIONS["imagenet"]
    return Recipe(mean[::-1], std[::-1], "BGR", "letterbox") if fits else None


def _by_grid(outputs: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """Scores and distances, the finest grid first. Only the scores are fractions."""
    tables = [(y[0], are_fractions(y[0, :64])) for y in sorted(outputs, key=lambda y: -y.shape[1])]
    return [y for y, is_scores in tables if is_scores], [y for y, is_scores in tables if not is_scores]


def read(question: Question) -> Candidates | None:
    outputs, size = question.outputs, question.size
    if any(y.ndim != 3 or len(y) != 1 for y in outputs) or len(outputs) not in (1, 6, 8):
        return None
    if len(outputs) == 1:
        scores, bins, strides, middle = outputs[0][0, :, : -4 * _BINS], outputs[0][0, :, -4 * _BINS :], _STRIDES, 0.0
        if len(scores) != cell_count(size, strides) or not scores.size or not are_fractions(scores[:64]):
            return None
    else:
        strides, middle, parts = _STRIDES[: len(outputs) // 2], 0.5, _by_grid(outputs)
        counts = [cell_count(size, [stride]) for stride in strides]
        if any(
            [y.shape for y in part] != [(n, *part[0].shape[1:]) for n in counts if part] or not part for part in parts
        ):
            return None
        scores, bins = map(np.concatenate, parts)
    if bins.shape[1] % 4 or bins.shape[1] < 4 * _BINS:
        return None
    rows, best, classes = best_classes(scores, question.min_score)
    places, steps = cells(size, strides, rows)
    reach = softmax(bins[rows].reshape(len(rows), 4, bins.shape[1] // 4)) @ np.arange(bins.shape[1] // 4)
    boxes = np.hstack([places + middle - reach[:, :2], places + middle + reach[:, 2:]]) * steps
    return Candidates(boxes, best, classes, scores.shape[1])


FAMILY = Family(("boxes",), read, recipe)
