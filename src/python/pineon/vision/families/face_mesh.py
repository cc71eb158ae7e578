"""MediaPipe's face mesh, for a picture that is cropped to one face: x, y and z of each point, and a logit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import around, sigmoid, with_scores
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_LENGTHS = (3 * 468, 3 * 478)


def match(outline: Outline) -> Decoder | None:
    lengths = [math.prod(shape) for shape in outline.shapes]
    meshes = [number for number, length in enumerate(lengths) if length in _LENGTHS]
    if len(meshes) != 1 or lengths.count(1) != len(lengths) - 1 or 1 not in lengths:
        return None

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        points, score = outputs[meshes[0]].reshape(1, -1, 3)[..., :2], sigmoid(outputs[lengths.index(1)].ravel())
        return Candidates(around(points), score, np.zeros(1), keypoints=with_scores(points))

    feeding = Feeding(NORMALIZATIONS["unit"], border="replicate")
    return Decoder("MediaPipe's face mesh", "keypoints", decode, feeding, 1, {0: "face"}, merging="none")
