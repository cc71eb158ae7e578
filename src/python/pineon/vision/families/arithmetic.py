"""What several families compute."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair

_SLACK = 0.02  # for quantised scores
_LARGEST_FRACTION = 4  # of the input's side that a coordinate may be


def are_fractions(values: Array) -> bool:
    return bool(values.min(initial=0) >= -_SLACK and values.max(initial=0) <= 1 + _SLACK)


def add_up_to_one(values: Array, axis: int = -1) -> bool:
    return are_fractions(values) and bool((np.abs(values.sum(axis) - 1) < _SLACK).all())


def are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def are_corners(boxes: Array) -> bool:
    """Of boxes (N, 4) all over a picture. By centres and sizes, many would seem to end before they start."""
    return bool((boxes[:, 2:] < boxes[:, :2]).sum() <= 0.05 * len(boxes))


def are_pixels(coordinates: Array) -> bool:
    """And not fractions. A table's candidates lie all over the input, whatever it shows."""
    return bool((np.abs(coordinates) >= _LARGEST_FRACTION).any())


def sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def as_scores(values: Array, are_logits: bool) -> Array:
    return sigmoid(values.ravel()) if are_logits else values.ravel()


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def in_pixels(fractions: Array, size: Pair) -> Array:
    """Of points (..., 2) or boxes (..., 4), with x first."""
    return np.asarray(fractions * np.array(size[::-1] * (fractions.shape[-1] // 2), np.float32))


def from_centres(centred: Array) -> Array:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def around(points: Array) -> Array:
    """The boxes that hold sets of points (N, K, 2)."""
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def with_scores(points: Array) -> Array:
    """For points (N, K, 2) from a model that does not say how sure it is of each."""
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=2)


def best_classes(scores: Array, least: float) -> tuple[Array, Array, Array]:
    """The rows of (N, classes) whose best score reaches `least`, with that score and its class."""
    best = scores.max(axis=1)
    rows = np.flatnonzero(best >= least)
    return rows, best[rows], scores[rows].argmax(axis=1)


def best_with_objectness(scores: Array, least: float) -> tuple[Array, Array, Array]:
    """The same, where each row starts with a score by which its others, if it has any, are multiplied."""
    likely = np.flatnonzero(scores[:, 0] >= least)
    rows, best, classes = best_classes(scores[likely, :1] * (scores[likely, 1:] if scores.shape[1] > 1 else 1), least)
    return likely[rows], best, classes


def joined(outputs: Sequence[Array], numbers: Sequence[int]) -> Array:
    """Some outputs (1, N, width) as one table."""
    return np.concatenate([outputs[n][0] for n in numbers]) if len(numbers) > 1 else np.asarray(outputs[numbers[0]][0])
