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
    suppressed: bool = False  # the model has done its own non-max suppression


def are_fractions(values: Array) -> bool:
    return bool(((values >= -_SLACK) & (values <= 1 + _SLACK)).all())


def add_up_to_one(values: Array, axis: int = -1) -> bool:
    return are_fractions(values) and bool((np.abs(values.sum(axis) - 1) < _SLACK).all())


def _are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def _in_pixels(boxes: Array, size: tuple[int, int]) -> Array:
    """Some exports give fractions of the input's size."""
    return boxes * (size[::-1] * 2) if np.abs(boxes).max(initial=0) < 4 else boxes


def _corners(centred: Array) -> Array:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def _best_class(boxes: Array, scores: Array) -> Detections:
    return Detections(boxes, scores.max(axis=1), scores.argmax(axis=1))


def _post_processed_ssd(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """TFLite_Detection_PostProcess: boxes as y, x fractions, classes, scores and a count, in any order."""
    boxes = next((y for y in outputs if y.ndim == 3 and y.shape[::2] == (1, 4)), None)
    count = next((y for y in outputs if y.shape == (1,) and _are_whole(y)), None)
    lists = [y[0] for y in outputs if boxes is not None and y.shape == boxes.shape[:2]]
    if boxes is None or count is None or len(lists) != 2:
        return None
    classes, scores = lists if _are_whole(lists[0]) else lists[::-1]
    found = slice(max(int(count[0]), 0))
    return Detections(boxes[0, found][:, [1, 0, 3, 2]] * (size[::-1] * 2), scores[found], classes[found], True)


def _decoded_ssd(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """Corners (1, N, 4), and scores (1, N, classes) whose first class is the background."""
    if len(outputs) != 2 or any(y.ndim != 3 or y.shape[:2] != (1, outputs[0].shape[1]) for y in outputs):
        return None
    for boxes, scores in ((outputs[0][0], outputs[1][0]), (outputs[1][0], outputs[0][0])):
        if boxes.shape[1] == 4 and (boxes[:, 2:] >= boxes[:, :2]).all() and add_up_to_one(scores):
            return _best_class(_in_pixels(boxes, size), scores * (np.arange(scores.shape[1]) > 0))
    return None


def are_yolo_shapes(shapes: Sequence[Sequence[int | None]]) -> bool:
    """One table, first, with a row or a column for each of many candidates."""
    if not shapes or len(shapes[0]) != 3 or shapes[0][0] not in (1, None) or 3 in map(len, shapes[1:]):
        return False
    sides = sorted(1 << 30 if n is None else n for n in shapes[0][1:])
    return 5 <= sides[0] < sides[1] and sides[1] >= 100


def _yolo(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    if not are_yolo_shapes([y.shape for y in outputs]):
        return None
    table = outputs[0][0]
    if len(table) < table.shape[1]:  # from v8: a column is a centred box and its classes' scores
        boxes, scores = table[:4].T, table[4:].T
    elif table.shape[1] == 6 and len(table) <= 1000 and _are_whole(table[:, 5]):  # end to end: corners, score, class
        return Detections(_in_pixels(table[:, :4], size), table[:, 4], table[:, 5], True)
    else:  # up to v7: a row also has an objectness
        boxes, scores = table[:, :4], table[:, 4:5] * (table[:, 5:] if table.shape[1] > 5 else 1)
    if not are_fractions(scores) or (boxes[:, 2:] < 0).any():
        return None
    return _best_class(_corners(_in_pixels(boxes, size)), scores)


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
    return _best_class(_corners(np.hstack([centres, sides])) * (size[::-1] * 2), scores)


def read_detections(outputs: Sequence[Array], size: tuple[int, int]) -> Detections | None:
    """`outputs` are floats, and `size` is the input's height and width."""
    readers = _post_processed_ssd, _decoded_ssd, _yolo, _single_grid
    return next(filter(None, (read(outputs, size) for read in readers)), None)
