"""MediaPipe's face, palm and person detectors: a logit, and offsets of a box and some points, for each anchor."""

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
    from_centres,
    joined_by_width,
    sigmoid,
    widths_of,
    with_scores,
)
from pineon.vision.names import NORMALIZATIONS

_NAMES = {16: "face", 18: "palm", 12: "person"}  # by the values of a box and its points
# The anchors in each cell, by stride. For one size of input, no two of these make the same number.
_LAYOUTS = ({8: 2, 16: 6}, {16: 2, 32: 6}, {8: 2, 16: 2, 32: 6}, {4: 1})


@functools.lru_cache(maxsize=4)
def _anchors(size: Pair, count: int) -> Array | None:
    """Their centres, as x and y."""
    for layout in _LAYOUTS:
        grids = []
        for stride, repeats in layout.items():
            rows, columns = ((np.arange(ceil_div(n, stride)) + 0.5) * n / ceil_div(n, stride) for n in size)
            grids.append(np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2).repeat(repeats, axis=0))
        if sum(map(len, grids)) == count:
            return np.concatenate(grids)
    return None


def _width(widths: list[int]) -> int:
    is_pairs = len({*widths}) == 2 and widths.count(1) * 2 == len(widths)
    return widths[-1] if is_pairs and widths[-1] in _NAMES else 0


def recipe(outline: Outline) -> Recipe | None:
    if not (width := _width(widths_of(outline.shapes))):
        return None
    is_later_palm = _NAMES[width] == "palm" and outline.size == (192, 192)
    return Recipe(*NORMALIZATIONS["unit" if is_later_palm else "signed"], fit="letterbox")


def read(question: Question) -> Candidates | None:
    width = _width(widths_of(y.shape for y in question.outputs))
    tables = joined_by_width(question.outputs) if width else {}
    if not tables or len(tables[1]) != len(tables[width]):
        return None
    if (anchors := _anchors(question.size, len(tables[1]))) is None:
        return None
    scores = sigmoid(tables[1][:, 0])
    # They are trained so that the background scores nearly a half, and MediaPipe keeps only what is above that.
    rows = np.flatnonzero(scores > 0.5 if question.may_raise_min_score else scores >= question.min_score)
    offsets, centres = tables[width][rows], anchors[rows]
    boxes = from_centres(np.hstack([centres + offsets[:, :2], offsets[:, 2:4]]))
    points = with_scores(centres[:, None] + offsets[:, 4:].reshape(len(rows), width // 2 - 2, 2))
    return Candidates(boxes, scores[rows], np.zeros_like(rows), 1, "blend", names={0: _NAMES[width]}, keypoints=points)


FAMILY = Family(("boxes", "keypoints"), read, recipe)
