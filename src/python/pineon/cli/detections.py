"""The ways in which detectors give their boxes. Each reader recognises its own by shapes and values, or gives None."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pineon.native.base import Array

_SLACK = 0.02  # for quantised scores


class Detections(NamedTuple):
    boxes: Array  # (N, 4): x0, y0, x1, y1 in tensor pixels
    scores: Array
    classes: Array
    class_count: int | None = None
    suppressed: bool = False  # the model has done its own non-max suppression
    post_processed: bool = False  # by TFLite's operator
    keypoints: Array | None = None  # (N, K, 2 or 3): x, y and perhaps a score
    corners: Array | None = None  # (N, 4, 2), for rotated boxes


def are_fractions(values: Array) -> bool:
    return bool(((values >= -_SLACK) & (values <= 1 + _SLACK)).all())


def add_up_to_one(values: Array, axis: int = -1) -> bool:
    return are_fractions(values) and bool((np.abs(values.sum(axis) - 1) < _SLACK).all())


def are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def in_pixels(boxes: Array, size: tuple[int, int]) -> Array:
    """Some exports give fractions of the input's size."""
    return boxes * (size[::-1] * 2) if np.abs(boxes).max(initial=0) < 4 else boxes


def from_centres(centred: Array) -> Array:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def best_class(boxes: Array, scores: Array) -> Detections:
    return Detections(boxes, scores.max(axis=1), scores.argmax(axis=1), scores.shape[1])


def _post_processed_ssd(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """TFLite_Detection_PostProcess: boxes as y, x fractions, classes, scores and a count, in any order."""
    boxes = next((y for y in outputs if y.ndim == 3 and y.shape[::2] == (1, 4)), None)
    count = next((y for y in outputs if y.shape == (1,) and are_whole(y)), None)
    lists = [y[0] for y in outputs if boxes is not None and y.shape == boxes.shape[:2]]
    if boxes is None or count is None or len(lists) != 2:
        return None
    classes, scores = lists if are_whole(lists[0]) else lists[::-1]
    found = slice(max(int(count[0]), 0))
    pixels = boxes[0, found][:, [1, 0, 3, 2]] * (size[::-1] * 2)
    return Detections(pixels, scores[found], classes[found], suppressed=True, post_processed=True)


def _decoded_ssd(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """Corners (1, N, 4), and scores (1, N, classes) whose first class is the background."""
    if len(outputs) != 2 or any(y.ndim != 3 or y.shape[:2] != (1, outputs[0].shape[1]) for y in outputs):
        return None
    for boxes, scores in ((outputs[0][0], outputs[1][0]), (outputs[1][0], outputs[0][0])):
        if boxes.shape[1] == 4 and (boxes[:, 2:] >= boxes[:, :2]).all() and add_up_to_one(scores):
            return best_class(in_pixels(boxes, size), scores * (np.arange(scores.shape[1]) > 0))
    return None


def _single_grid(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """(1, 5 + classes, rows, columns), as from FastestDet: objectness, offsets, sizes and a softmax in each cell."""
    grid = outputs[0]
    if len(outputs) != 1 or grid.ndim != 4 or grid.shape[0] != 1 or grid.shape[1] < 6:
        return None
    cells = grid[0].reshape(grid.shape[1], -1).T
    if not (are_fractions(cells[:, 0]) and add_up_to_one(cells[:, 5:])) or are_fractions(cells[:, 1:5]):
        return None
    places = np.indices(grid.shape[2:])[::-1].reshape(2, -1).T
    centres, sides = (places + np.tanh(cells[:, 1:3])) / grid.shape[:1:-1], (1 + np.tanh(cells[:, 3:5] / 2)) / 2
    scores = np.abs(cells[:, :1]) ** 0.6 * np.abs(cells[:, 5:]) ** 0.4
    return best_class(from_centres(np.hstack([centres, sides])) * (size[::-1] * 2), scores)


def read_detections(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """`outputs` are floats, and `size` is the input's height and width."""
    readers = _post_processed_ssd, _decoded_ssd, _single_grid
    return next(filter(None, (read(outputs, size) for read in readers)), None)
