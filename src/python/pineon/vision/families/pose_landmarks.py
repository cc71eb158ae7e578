"""MediaPipe's pose landmarks, for a picture that is cropped to one person.

Each of 39 points has x, y, z and logits for being visible and in the picture. The last 6 only guide the next crop.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import around, as_scores, sigmoid
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline
from pineon.vision.skeletons import FAINTEST_POINT

_ALL_POINTS, _BODY_POINTS = 39, 33
_REACH, _LEAST_HEAT = 3, 0.5


def match(outline: Outline) -> Decoder | None:
    lengths = [math.prod(shape) for shape in outline.shapes]
    if lengths.count(5 * _ALL_POINTS) != 1 or lengths.count(1) != 1:
        return None
    table, presence = lengths.index(5 * _ALL_POINTS), lengths.index(1)
    heat = next((n for n, shape in enumerate(outline.shapes) if shape[3:] == (_ALL_POINTS,)), None)
    is_logit = not outline.outputs[presence].holds_fractions

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        values = outputs[table].reshape(_ALL_POINTS, 5)[:_BODY_POINTS]
        places = values[:, :2] if heat is None else _refined(values[:, :2], outputs[heat][0], size)
        visibility = sigmoid(values[:, 3])
        seen = places[visibility >= np.fmin(FAINTEST_POINT, np.sort(visibility)[-2])]
        box = around((seen if len(seen) else places)[None])
        return Candidates(
            box, as_scores(outputs[presence], is_logit), np.zeros(1), np.column_stack([places, visibility])[None]
        )

    feeding = Feeding(NORMALIZATIONS["unit"], fit="letterbox", border="replicate")
    return Decoder(
        "MediaPipe's pose landmarks", "keypoints", decode, feeding, 1, {0: "person"}, min_score=0.5, merging="none"
    )


def _refined(places: Array, heat: Array, size: Pair) -> Array:
    """Where a point's heat map is sure of a cell near it, it moves to the middle of the heat there."""
    cells = np.array(heat.shape[1::-1])
    scale = cells / size[::-1]
    middles = np.nan_to_num(places * scale).clip(-2, cells + 1).astype(np.intp)
    near = middles[:, None] + np.indices((2 * _REACH + 1,) * 2).reshape(2, -1).T - _REACH
    x, y = near.clip(0, cells - 1).transpose(2, 0, 1)
    weights = sigmoid(heat[y, x, np.arange(len(places))[:, None]]) * ((near >= 0) & (near < cells)).all(axis=2)
    is_sure = (weights.max(axis=1) >= _LEAST_HEAT) & ((middles >= 0) & (middles < cells)).all(axis=1)
    centres = (weights[..., None] * near).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return np.where(is_sure[:, None], centres / scale, places)
