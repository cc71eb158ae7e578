"""Which of a detector's overlapping candidates stay."""

from __future__ import annotations

import numpy as np

from pineon.image import nms
from pineon.native.base import Array
from pineon.vision.decoder import Candidates

_AT_ONCE = 300  # rotated boxes that are compared with all the better ones


def merged(found: Candidates, merging: str, min_score: float, iou: float, most: int | None) -> Candidates:
    """The objects, best first."""
    is_usable = np.isfinite(found.boxes).all(axis=1) & (np.abs(found.classes) < 2**31)
    if not is_usable.all():
        found = taken(found, np.flatnonzero(is_usable))
    found = found._replace(classes=found.classes.astype(np.int64))
    if merging == "none":
        return taken(found, _ranked(found.scores, min_score)[:most])
    if found.corners is not None:
        kept = _suppress_rotated(found.corners, _ranked(found.scores, min_score), found.classes, iou)
        return taken(found, kept[:most])
    kept = nms(found.boxes, found.scores, classes=found.classes, iou=iou, min_score=min_score, limit=most)
    return _blended(found, kept, iou) if merging == "blend" else taken(found, kept)


def taken(found: Candidates, rows: Array) -> Candidates:
    fields = ("boxes", "scores", "classes", "keypoints", "corners", "coefficients")
    return found._replace(**{name: values[rows] for name in fields if (values := getattr(found, name)) is not None})


def _ranked(scores: Array, least: float) -> Array:
    rows = np.flatnonzero(scores >= least)
    return np.asarray(rows[np.argsort(-scores[rows], kind="stable")])


def _blended(found: Candidates, kept: Array, iou: float) -> Candidates:
    """Each object becomes the mean, by score, of the candidates that it suppressed. That steadies it between frames."""
    a, b = found.boxes[kept, None], found.boxes[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=2)
    areas = (found.boxes[:, 2:] - found.boxes[:, :2]).prod(axis=1)
    is_near = (shared > iou * (areas[kept, None] + areas - shared)) | (kept[:, None] == np.arange(len(areas)))
    weights = (is_near & (is_near.cumsum(axis=0) == 1)) * (found.scores + 1e-9)
    weights[np.arange(len(kept)), kept] = found.scores[kept] + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    points = None if found.keypoints is None else np.tensordot(weights, found.keypoints, 1)
    return taken(found, kept)._replace(boxes=weights @ found.boxes, keypoints=points)


def _suppress_rotated(corners: Array, order: Array, classes: Array, iou: float) -> Array:
    """Those of `order` that no better one overlaps, whether or not that one stays, as in Ultralytics' own results.

    Overlap is one less the Hellinger distance of the boxes' Gaussians.
    """
    centres = corners[order].mean(axis=1, dtype=np.float64)
    x, y = (corners[order] - centres[:, None]).transpose(2, 0, 1)
    spreads = np.stack([x * x + 1e-4, y * y + 1e-4, x * y]).sum(axis=2) / 12  # a box may have no width
    roots = np.sqrt(np.abs(spreads[0] * spreads[1] - spreads[2] ** 2))
    stays = np.ones(len(order), bool)
    for first in range(0, len(order), _AT_ONCE):
        own = np.arange(first, min(first + _AT_ONCE, len(order)))
        is_better, is_same_class = np.arange(len(order))[:, None] < own, classes[order, None] == classes[order[own]]
        better, worse = np.nonzero(is_better & is_same_class)
        worse += first
        (xx, yy, xy), (dx, dy) = (spreads[:, better] + spreads[:, worse]) / 2, (centres[better] - centres[worse]).T
        spread = xx * yy - xy**2
        distance = (yy * dx**2 + xx * dy**2 - 2 * xy * dx * dy) / spread / 8
        distance += np.log(spread / (roots[better] * roots[worse])) / 2
        stays[worse[1 - np.sqrt(np.abs(1 - np.exp(-distance))) > iou]] = False
    return np.asarray(order[stays])
