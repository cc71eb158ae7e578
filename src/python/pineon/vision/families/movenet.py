"""MoveNet: y, x and a score for each of a person's 17 points, as fractions. For several, a box and its score follow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import around, in_pixels
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline
from pineon.vision.skeletons import FAINTEST_POINT

_ONE, _SEVERAL = (1, 1, 17, 3), (1, 6, 56)
_SUREST = 9  # the points that score a lone person, half of whom may be out of the picture


def match(outline: Outline) -> Decoder | None:
    if outline.shapes not in ([_ONE], [_SEVERAL]):
        return None
    decode, feeding = _one if outline.shapes == [_ONE] else _several, Feeding(NORMALIZATIONS["none"], fit="letterbox")
    return Decoder("MoveNet", "keypoints", decode, feeding, 1, {0: "person"}, merging="none")


def _points(values: Array, size: Pair) -> Array:
    return np.asarray(values.reshape(-1, 17, 3)[..., [1, 0, 2]] * (*size[::-1], 1))


def _one(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
    points = _points(outputs[0], size)
    ranked = points[:, np.argsort(-points[0, :, 2])]
    box = around(ranked[:, : max(np.count_nonzero(ranked[..., 2] >= FAINTEST_POINT), 2), :2])
    return Candidates(box, ranked[:, :_SUREST, 2].mean(axis=1), np.zeros(1), keypoints=points)


def _several(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
    people = outputs[0][0]
    boxes = in_pixels(people[:, [52, 51, 54, 53]], size)
    return Candidates(boxes, people[:, 55], np.zeros(len(people)), keypoints=_points(people[:, :51], size))
