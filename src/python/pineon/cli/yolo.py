"""YOLO's table of candidates. What follows the class scores depends on a task that its shape does not tell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pineon.cli.detections import Detections, are_fractions, are_whole, best_class, from_centres, in_pixels
from pineon.cli.label_files import embedded_labels, literal
from pineon.native.base import Array

_TASKS = {"detect": "boxes", "segment": "boxes", "pose": "keypoints", "obb": "rotated_boxes", "classify": "classes"}
_MOST_RANKED = 1000  # rows of an end-to-end table
_FAINT = 0.1  # most candidates hold nothing, so the median of a class's scores is below this


class Export(NamedTuple):
    """What Ultralytics' exporter says of a model."""

    task: str = ""  # as `--task` names it
    classes: int = 0
    keypoint_values: int = 3


class Ambiguous(Exception):
    pass


def export_of(metadata: Mapping[str, str]) -> Export:
    shape = literal(metadata.get("kpt_shape", ""))
    values = 2 if isinstance(shape, list | tuple) and list(shape[1:]) == [2] else 3
    return Export(_TASKS.get(metadata.get("task", ""), ""), len(embedded_labels([], metadata)), values)


def are_yolo_shapes(shapes: Sequence[Sequence[int | None]]) -> bool:
    """One table, first, with a row or a column for each of many candidates."""
    if not shapes or len(shapes[0]) != 3 or shapes[0][0] not in (1, None) or 3 in map(len, shapes[1:]):
        return False
    sides = sorted(1 << 30 if n is None else n for n in shapes[0][1:])
    return 5 <= sides[0] < sides[1] and sides[1] >= 100


def read_yolo(outputs: Sequence[Array], size: tuple[int, int], export: Export) -> Detections | None:
    """With no task in `export`, it raises `Ambiguous` for a table that seems to hold more than boxes."""
    is_stated = bool(export.task) and outputs[0].ndim == 3 and len(outputs[0]) == 1 and min(outputs[0].shape[1:]) >= 5
    if not (is_stated or are_yolo_shapes([y.shape for y in outputs])):
        return None
    table = outputs[0][0]
    by_column = len(table) < table.shape[1]  # from v8, but for end-to-end exports
    table = table.T if by_column else table
    is_ranked = not by_column and table.shape[1] >= 6 and len(table) <= _MOST_RANKED and are_whole(table[:, 5])
    if is_ranked and (table.shape[1] == 6 or export.task or table[:, 5].max() > 1):  # corners, score and class
        if table.shape[1] > 6 and not export.task:
            raise Ambiguous(_doubt(table.shape[1] - 6))
        found = Detections(table[:, :4], table[:, 4], table[:, 5], export.classes or None, suppressed=True)
        return _placed(found, table[:, 6:], size, export, centred=export.task == "rotated_boxes")
    start = 4 if by_column else 5  # up to v7, a row also has an objectness
    count = _class_count(table[:, start:], outputs, export, by_column)
    scores = table[:, start : start + count]
    if not by_column:
        scores = table[:, 4:5] * (scores if count else 1)
    if not scores.size or not are_fractions(scores) or (table[:, 2:4] < 0).any():
        return None
    return _placed(best_class(table[:, :4], scores), table[:, start + count :], size, export, centred=True)


def _class_count(values: Array, outputs: Sequence[Array], export: Export, by_column: bool) -> int:
    width: int = values.shape[1]
    if export.task == "rotated_boxes":
        return width - 1
    if export.task and 0 < export.classes <= width and (export.task == "keypoints" or len(outputs) > 1):
        return export.classes
    if export.task == "keypoints":
        return 1
    if not export.task and by_column:
        are_scores = [are_fractions(column) and np.median(column) < _FAINT for column in values.T]
        if are_scores[0] and not all(are_scores):
            raise Ambiguous(_doubt(width - are_scores.index(False)))
    return width


def _doubt(extra: int) -> str:
    return (
        f"each candidate in this YOLO table ends in {extra} value{'s' * (extra > 1)} that could be class scores, "
        "keypoints or an angle, and the model does not say; choose --task boxes, keypoints or rotated_boxes"
    )


def _placed(found: Detections, extra: Array, size: tuple[int, int], export: Export, centred: bool) -> Detections | None:
    boxes = in_pixels(found.boxes, size)
    if export.task == "rotated_boxes":
        if extra.shape[1] != 1:
            return None
        along = np.hstack([np.cos(extra), np.sin(extra)])
        sides = np.stack([along * boxes[:, 2:3], along[:, ::-1] * (-1, 1) * boxes[:, 3:]], axis=1) / 2
        corners = boxes[:, None, :2] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ sides
        return found._replace(boxes=np.hstack([corners.min(axis=1), corners.max(axis=1)]), corners=corners)
    found = found._replace(boxes=from_centres(boxes) if centred else boxes)
    if export.task != "keypoints":
        return found
    if not extra.size or extra.shape[1] % export.keypoint_values:
        return None
    points = extra.reshape(len(extra), -1, export.keypoint_values).copy()
    points[..., :2] = in_pixels(points[..., [0, 1, 0, 1]], size)[..., :2]
    return found._replace(keypoints=points)


def suppress_rotated(corners: Array, order: Array, classes: Array, iou: float) -> Array:
    """Those of `order` that stay. Overlap is one less the Hellinger distance of the boxes' Gaussians."""
    centres = corners.mean(axis=1, dtype=np.float64)
    offsets = corners - centres[:, None]
    spreads = offsets.transpose(0, 2, 1) @ offsets / 12 + 1e-3 * np.eye(2)  # a box may have no width
    kept = []
    while order.size:
        best, order = order[0], order[1:]
        kept.append(best)
        mean, apart = (spreads[best] + spreads[order]) / 2, (centres[order] - centres[best])[..., None]
        distance = (apart * np.linalg.solve(mean, apart)).sum(axis=(1, 2)) / 8
        distance += (
            np.log(np.linalg.det(mean) / np.sqrt(np.linalg.det(spreads[best]) * np.linalg.det(spreads[order]))) / 2
        )
        overlap = 1 - np.sqrt(np.abs(1 - np.exp(-distance)))
        order = order[~(overlap > iou) | (classes[order] != classes[best])]
    return np.array(kept, np.int64)
