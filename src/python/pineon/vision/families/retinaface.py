"""RetinaFace for PyTorch: for each prior, a box's offsets, scores for the background and a face, and five points."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families import priors, ssd
from pineon.vision.families.arithmetic import sigmoid, with_scores
from pineon.vision.families.grids import by_width
from pineon.vision.outline import Outline

_LAYOUTS: tuple[priors.Sides, ...] = (((8, (16, 32)), (16, (64, 128)), (32, (256, 512))), priors.ULTRA_LIGHT)
_FEEDING = Feeding(((104, 117, 123), (1,)), "BGR", "top_left")


def match(outline: Outline) -> Decoder | None:
    numbers = by_width(outline.shapes)
    if numbers.keys() != {2, 4, 10} or len(outline.shapes) != 3:
        return None
    counts = {shape[1] for shape in outline.shapes}
    layout = next((each for each in _LAYOUTS if counts == {priors.count(outline.size, each)}), None)
    if layout is None:
        return None
    (scores,), (boxes,), (points,) = numbers[2], numbers[4], numbers[10]
    has_softmax = ssd.is_softmax(outline, scores)

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        background, face = outputs[scores][0].T
        chances = face if has_softmax else sigmoid(face - background)
        rows = np.flatnonzero(chances >= least)
        own = priors.listed(size, layout, is_spread=False)[rows]
        keypoints = with_scores(priors.points(outputs[points][0, rows].reshape(-1, 5, 2), own))
        return Candidates(priors.boxes(outputs[boxes][0, rows], own), chances[rows], 0 * rows, keypoints)

    return Decoder("RetinaFace", "keypoints", decode, _FEEDING, 1, {0: "face"}, min_score=0.6)
