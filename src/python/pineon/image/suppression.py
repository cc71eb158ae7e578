"""Non-maximum suppression."""

from __future__ import annotations

import math
import sys

import numpy as np
from numpy.typing import ArrayLike

from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.native import detection as native
from pineon.native.base import Array, plan_one
from pineon.native.checks import as_array, dense
from pineon.shapes.arguments import shown

_OP = "nms"
_WORTH_SPLITTING = 1024  # boxes


def _numbers(name: str, value: object) -> Array:
    array = as_array(_OP, name, value)
    if array.dtype.kind not in "fiu":
        raise DTypeError(f"{_OP}: {name} must hold real numbers, not {array.dtype}; convert it with astype")
    return array


def _threshold(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating) or value != value:
        raise ArgumentError(f"{_OP}: {name} must be a number, not {shown(value)}")
    if not low <= value <= high:
        raise ArgumentError(f"{_OP}: {name} must be from {low} to {high}, not {shown(value)}")
    return float(min(max(value, -sys.float_info.max), sys.float_info.max) if isinstance(value, int) else value)


def _class_numbers(classes: object, count: int) -> Array:
    labels = _numbers("classes", classes)
    if labels.shape != (count,):
        raise ShapeError(f"{_OP}: classes must have shape ({count},), one for each box, not {labels.shape}")
    # Detectors often give their class numbers as floats.
    if labels.dtype.kind == "f" and not ((np.abs(labels) < 2.0**63) & (labels == np.floor(labels))).all():
        raise ArgumentError(f"{_OP}: classes must be whole numbers")
    return labels.astype(np.int64)


def nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    iou: float = 0.5,
    min_score: float = 0.0,
    limit: int | None = None,
) -> Array:
    """The indices of the boxes to keep, best first. `boxes` is (N, 4) as x0, y0, x1, y1.

    A box is dropped if its score is below `min_score`, or if it overlaps a better one that was kept, of the same
    class where `classes` is given, by more than `iou`. Of equal scores the earlier comes first.
    """
    corners, values = _numbers("boxes", boxes), _numbers("scores", scores)
    if corners.shape != (0,) and (corners.ndim != 2 or corners.shape[1] != 4):
        raise ShapeError(f"{_OP}: boxes must have shape (N, 4), not {corners.shape}")
    count = len(corners)
    if values.shape != (count,):
        raise ShapeError(f"{_OP}: scores must have shape ({count},), one for each box, not {values.shape}")
    labels = [] if classes is None else [_class_numbers(classes, count)]
    overlap, least = _threshold("iou", iou, 0, 1), _threshold("min_score", min_score, -math.inf, math.inf)
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int | np.integer) or limit < 0):
        raise ArgumentError(f"{_OP}: limit must be None or an integer of at least 0, not {shown(limit)}")
    most = count if limit is None else min(int(limit), count)
    with np.errstate(over="ignore"):
        corners, values = (array.astype(np.float32, copy=False) for array in (corners.reshape(-1, 4), values))
    if not labels or most < _WORTH_SPLITTING:
        return _suppress(corners, values, labels, overlap, least, most)
    # Each box is compared with all that were kept, so many classes go a few at a time.
    order = np.argsort(labels[0], kind="stable")
    cuts = np.unique(np.searchsorted(labels[0][order], labels[0][order[::_WORTH_SPLITTING]]))[1:]
    parts = [
        part[_suppress(corners[part], values[part], [labels[0][part]], overlap, least, most)]
        for part in np.split(order, cuts)
    ]
    kept = np.concatenate(parts).astype(np.int64)
    return kept[np.lexsort((kept, -values[kept]))][:most]


def _suppress(corners: Array, scores: Array, labels: list[Array], iou: float, least: float, most: int) -> Array:
    kept, filled = np.empty(min(most, len(scores)), np.int64), np.zeros(1, np.int64)
    if kept.size:
        operator = native.nms(len(scores), by_class=bool(labels), iou=iou, min_score=least, limit=kept.size)
        plan_one(operator).run(dense(corners), dense(scores), *labels, kept, filled)
    return kept[: filled[0]].copy()
