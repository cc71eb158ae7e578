"""Ultralytics' exports, and other YOLOs that give one table of candidates.

What follows a candidate's class scores depends on a task that the table's shape does not tell, but the metadata does.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.errors import AmbiguousTaskError
from pineon.vision.families import classifiers, maps
from pineon.vision.families.base import (
    Answer,
    Candidates,
    Family,
    Outline,
    Question,
    Recipe,
    Shape,
    are_fractions,
    are_whole,
    around,
    best_classes,
    from_centres,
    with_scores,
)
from pineon.vision.label_files import embedded_labels, literal
from pineon.vision.names import NORMALIZATIONS, OBJECT_TASKS

_TASKS = {"detect": "boxes", "segment": "instances", "pose": "keypoints", "obb": "rotated_boxes"}
_TASKS |= {"classify": "classes", "semantic": "mask", "depth": "depth"}
_GREY = 114
_MOST_RANKED = 1000  # rows of an end-to-end table
_FAINT = 0.1  # most candidates hold nothing, so the median of a class's scores is below this
_SAMPLES = 128  # candidates that are enough to tell what a column holds
_LARGEST_FRACTION = 4


class _Export(NamedTuple):
    task: str
    is_stated: bool
    classes: int
    keypoint_values: int
    is_end_to_end: bool
    is_detr: bool  # which takes a stretched picture, and gives its best boxes by their centres


def _export(metadata: Mapping[str, str]) -> _Export:
    return _parsed(*[metadata.get(key, "") for key in ("task", "names", "kpt_shape", "end2end", "head")])


@functools.lru_cache(maxsize=8)
def _parsed(task: str, names: str, keypoints: str, end_to_end: str, head: str) -> _Export:
    shape = literal(keypoints)
    values = 2 if isinstance(shape, list | tuple) and list(shape[1:]) == [2] else 3
    return _Export(
        _TASKS.get(task, ""),
        task in _TASKS,
        len(embedded_labels([], {"names": names})),
        values,
        end_to_end == "True",
        head == "RTDETRDecoder",
    )


def _is_table(shapes: Sequence[Shape]) -> bool:
    """One table, with a row or a column for each of many candidates, first but for any prototypes of masks."""
    shapes = sorted(shapes, key=len) if sorted(map(len, shapes)) == [3, 4] else shapes
    if not shapes or len(shapes[0]) != 3 or shapes[0][0] not in (1, None) or 3 in map(len, shapes[1:]):
        return False
    sides = sorted(1 << 30 if n is None else n for n in shapes[0][1:])
    return 5 <= sides[0] < sides[1] and sides[1] >= 100


def _stated_recipe(outline: Outline) -> Recipe | None:
    export = _export(outline.metadata)
    fit = "crop" if export.task == "classes" else "stretch" if export.task == "depth" or export.is_detr else "letterbox"
    return Recipe(*NORMALIZATIONS["unit"], "RGB", fit, _GREY, is_stated=True) if export.task else None


def _unstated_recipe(outline: Outline) -> Recipe | None:
    is_map = len(outline.shapes) == 1 and outline.shapes[0][1:] == outline.size
    return (
        Recipe(*NORMALIZATIONS["unit"], "RGB", "letterbox", _GREY) if _is_table(outline.shapes) and not is_map else None
    )


def _read_stated(question: Question) -> Answer | None:
    export = _export(question.metadata)
    if export.task in OBJECT_TASKS and question.task in ("auto", *OBJECT_TASKS):
        return _read_table(
            question, export._replace(task=export.task if question.task in ("auto", "boxes") else question.task)
        )
    if not export.task or question.task not in ("auto", export.task):
        return None
    question = question._replace(task=export.task)
    if export.task == "classes":
        return classifiers.read(question)
    found = maps.read_depth(question) if export.task == "depth" else maps.read_mask(question)
    aligned = "outermost" if export.task == "depth" else "starts" if question.outputs[0].ndim == 3 else "centres"
    return found and found._replace(map=found.map._replace(aligned=aligned))


def _read_unstated(question: Question) -> Candidates | None:
    shapes = [y.shape for y in question.outputs]
    if not _is_table(shapes) or (question.task == "auto" and shapes == [(1, *question.size)]):
        return None
    task = "instances" if question.task in ("auto", "boxes") and sorted(map(len, shapes)) == [3, 4] else question.task
    return _read_table(question, _export(question.metadata)._replace(task=task, classes=question.label_count))


def _read_table(question: Question, export: _Export) -> Candidates | None:
    table = next((y[0] for y in question.outputs if y.ndim == 3 and len(y) == 1 and min(y.shape[1:]) >= 5), None)
    prototypes = next((y[0] for y in question.outputs if y.ndim == 4 and len(y) == 1 and y.size), None)
    if table is None or table.dtype.kind != "f" or (export.task == "instances" and prototypes is None):
        return None
    if prototypes is not None and _are_channels_last(prototypes, question.size):
        prototypes = prototypes.transpose(2, 0, 1)
    is_ranked = _is_ranked(table, export)
    by_column = not is_ranked and len(table) < table.shape[1]  # from v8; before that, a row also has an objectness
    table = table.T if by_column else table
    sample, start = table[:: max(len(table) // _SAMPLES, 1)], 4 if by_column or export.is_detr else 5
    if is_ranked:
        end, count = 6, export.classes or None
        if table.shape[1] > end and export.task == "auto":
            raise _doubt(table.shape[1] - end)
        rows = np.flatnonzero(table[:, 4] >= question.min_score)
        scores, classes = table[rows, 4], table[rows, 5]
    else:
        count = _class_count(sample[:, start:], export, prototypes, by_column)
        end = start + count
        if count < (start == 4) or not (export.is_stated or _are_candidates(sample, end)):
            return None
        rows, scores, classes = _passing(table[:, 4:end], start == 5, question.min_score)
    is_fractions = np.abs(sample[:, :4]).max() < _LARGEST_FRACTION  # as in most TFLite exports
    scale = np.array(question.size[::-1] if is_fractions else (1, 1), np.float32)
    boxes, extra = table[rows, :4] * np.tile(scale, 2), table[rows, end:]
    found = Candidates(boxes, scores, classes, count or None, "none" if is_ranked or export.is_detr else "suppress")
    if export.task == "rotated_boxes":
        return _rotated(found, extra) if extra.shape[1] == 1 else None
    found = found if is_ranked and not export.is_detr else found._replace(boxes=from_centres(boxes))
    if export.task == "keypoints":
        return _with_keypoints(found, extra, export.keypoint_values, scale)
    if export.task == "instances" and prototypes is not None:
        return found._replace(coefficients=extra, prototypes=prototypes) if extra.shape[1] == len(prototypes) else None
    return found


def _are_candidates(rows: Array, scores_end: int) -> bool:
    """Other tables, such as YOLOX's, hold offsets from a grid, and half of their sizes are then negative."""
    return are_fractions(rows[:, 4:scores_end]) and bool((rows[:, 2:4] < 0).mean() < 0.1)


def _are_channels_last(prototypes: Array, size: Pair) -> bool:
    """They are a quarter of the input's size."""
    quarter = (size[0] // 4, size[1] // 4)
    return prototypes.shape[:2] == quarter and prototypes.shape[1:] != quarter


def _is_ranked(table: Array, export: _Export) -> bool:
    """Whether the rows are objects that the model has itself picked, best first, as corners, score and class."""
    count, width = table.shape
    if width < 6 or count > _MOST_RANKED or not (count > width or width == 6 or export.is_end_to_end):
        return False
    if not (are_whole(table[:, 5]) and are_fractions(table[:, 4])):
        return False
    is_sorted = bool((np.diff(table[:, 4]) <= 0).all())
    return width == 6 or bool(table[:, 5].max() > 1) or (is_sorted and export.task != "auto")


def _class_count(values: Array, export: _Export, prototypes: Array | None, by_column: bool) -> int:
    width: int = values.shape[1]
    if export.task == "rotated_boxes":
        return width - 1
    if export.task == "instances" and prototypes is not None:
        return width - len(prototypes)
    if export.task == "keypoints":
        return export.classes if 0 < export.classes <= width else 1
    if export.task == "auto" and by_column:
        are_scores = (
            (values.min(axis=0) > -_FAINT) & (values.max(axis=0) < 1 + _FAINT) & (np.median(values, axis=0) < _FAINT)
        )
        if are_scores[0] and not are_scores.all():
            raise _doubt(width - int(are_scores.argmin()))
    return width


def _passing(scores: Array, has_objectness: bool, least: float) -> tuple[Array, Array, Array]:
    if not has_objectness:
        return best_classes(scores, least)
    likely = np.flatnonzero(scores[:, 0] >= least)
    rows, best, classes = best_classes(scores[likely, :1] * (scores[likely, 1:] if scores.shape[1] > 1 else 1), least)
    return likely[rows], best, classes


def _doubt(extra: int) -> AmbiguousTaskError:
    return AmbiguousTaskError(
        f"each candidate in this YOLO table ends in {extra} value{'s' * (extra > 1)} that could be class scores, "
        "keypoints or an angle, and the model does not say; choose boxes, keypoints or rotated_boxes"
    )


def _rotated(found: Candidates, angles: Array) -> Candidates:
    centred, along = found.boxes, np.hstack([np.cos(angles), np.sin(angles)])
    sides = np.stack([along * centred[:, 2:3], along[:, ::-1] * (-1, 1) * centred[:, 3:]], axis=1) / 2
    corners = centred[:, None, :2] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ sides
    return found._replace(boxes=around(corners), corners=corners)


def _with_keypoints(found: Candidates, values: Array, each: int, scale: Array) -> Candidates | None:
    if not values.shape[1] or values.shape[1] % each:
        return None
    points = values.reshape(len(values), values.shape[1] // each, each)
    return found._replace(keypoints=(points if each == 3 else with_scores(points)) * (*scale, 1))


STATED = Family(tuple(_TASKS.values()), _read_stated, _stated_recipe)
UNSTATED = Family(OBJECT_TASKS, _read_unstated, _unstated_recipe)
