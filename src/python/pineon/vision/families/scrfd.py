"""InsightFace's SCRFD: for each grid, a score, the distances to a box's sides, and perhaps five points of a face."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import with_scores
from pineon.vision.families.grids import Strides, by_width, cell_count, cells
from pineon.vision.outline import Outline

_ANCHORS: dict[Strides, int] = {(8, 16, 32): 2, (8, 16, 32, 64, 128): 1}  # in each cell


def match(outline: Outline) -> Decoder | None:
    shapes = [(1, *shape) if len(shape) == 2 else shape for shape in outline.shapes]  # most exports have no batch
    numbers = by_width(shapes)
    if numbers.keys() not in ({1, 4}, {1, 4, 10}):
        return None
    counts = {tuple(shapes[n][1] for n in each) for each in numbers.values()}
    for strides, anchors in _ANCHORS.items():
        if counts == {tuple(anchors * cell_count(outline.size, [stride]) for stride in strides)}:
            return _decoder(numbers, strides, anchors)
    return None


def _decoder(numbers: dict[int, list[int]], strides: Strides, anchors: int) -> Decoder:
    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        def table(width: int) -> Array:
            return np.concatenate([outputs[n].reshape(-1, width) for n in numbers[width]])

        scores = table(1)[:, 0]
        rows = np.flatnonzero(scores >= least)
        (places, steps), reach = cells(size, strides, rows // anchors), table(4)[rows]
        found = Candidates(np.hstack([places - reach[:, :2], places + reach[:, 2:]]) * steps, scores[rows], 0 * rows)
        if 10 not in numbers:
            return found
        points = (places[:, None] + table(10)[rows].reshape(-1, 5, 2)) * steps[:, None]
        return found._replace(keypoints=with_scores(points))

    feeding = Feeding(((127.5,), (128,)), fit="top_left", size=(640, 640), step=strides[-1])
    return Decoder("SCRFD", "keypoints" if 10 in numbers else "boxes", decode, feeding, 1, {0: "face"}, min_score=0.5)
