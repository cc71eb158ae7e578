"""FastestDet: (1, 5 + classes, rows, columns), with objectness, offsets, sizes and a softmax in each cell."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.graph.ends import LAYER
from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import from_centres, in_pixels, sigmoid
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_STRIDE = 16


def match(outline: Outline) -> Decoder | None:
    """A coarse segmenter has the same shape, but not these three parts."""
    if [y.ending.parts for y in outline.outputs] != [("Sigmoid", LAYER, "Softmax")]:
        return None
    (shape,) = outline.shapes
    if shape[2:] != tuple(n // _STRIDE for n in outline.size) or shape[0] != 1 or shape[1] < 6:
        return None
    return Decoder("FastestDet", "boxes", _decode, Feeding(NORMALIZATIONS["unit"], "BGR"), shape[1] - 5)


def _decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
    grid = outputs[0][0]
    scores = np.abs(grid[0]) ** 0.6 * np.abs(grid[5:].max(axis=0)) ** 0.4
    y, x = np.nonzero(scores >= least)
    found = grid[:, y, x].T
    centres = (np.stack([x, y], axis=1) + np.tanh(found[:, 1:3])) / grid.shape[:0:-1]
    boxes = in_pixels(from_centres(np.hstack([centres, sigmoid(found[:, 3:5])])), size)
    return Candidates(boxes, scores[y, x], found[:, 5:].argmax(axis=1))
