"""YuNet: for each of three grids, a class score, an objectness, a box and five points of a face."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import from_centres, joined, with_scores
from pineon.vision.families.grids import by_width, cell_count, cells
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_STRIDES = (8, 16, 32)
_WIDTHS = (1, 1, 4, 10)


def match(outline: Outline) -> Decoder | None:
    wanted = [(1, cell_count(outline.size, [stride]), width) for stride in _STRIDES for width in _WIDTHS]
    if sorted(outline.shapes) != sorted(wanted):
        return None
    numbers = by_width(outline.shapes)

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        first, second = (joined(outputs, numbers[1][n::2])[:, 0].clip(0, 1) for n in (0, 1))
        scores = np.sqrt(first * second)
        rows = np.flatnonzero(scores >= least)
        (places, steps), offsets = cells(size, _STRIDES, rows), joined(outputs, numbers[4])[rows]
        boxes = from_centres(np.hstack([places + offsets[:, :2], np.exp(offsets[:, 2:])]) * steps)
        points = (places[:, None] + joined(outputs, numbers[10])[rows].reshape(-1, 5, 2)) * steps[:, None]
        return Candidates(boxes, scores[rows], np.zeros_like(rows), keypoints=with_scores(points))

    feeding = Feeding(NORMALIZATIONS["none"], "BGR", "letterbox")
    return Decoder("YuNet", "keypoints", decode, feeding, 1, {0: "face"})
