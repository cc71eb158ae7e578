"""What a model's outputs say about a photo."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.cli.arguments import OBJECT_TASKS
from pineon.cli.console import CommandError, shape_text
from pineon.cli.detections import Detections, add_up_to_one, are_fractions, read_detections
from pineon.cli.labels import Labels, aligned
from pineon.cli.yolo import Ambiguous, export_of, read_yolo, suppress_rotated
from pineon.image import Placement, nms
from pineon.native.base import Array

_MOST_BOXES = 300
_COARSEST_MASK = 16  # input pixels to one of a mask's


class Scene(NamedTuple):
    """A photo's height and width, and how it went into the model."""

    extent: tuple[int, int]
    size: tuple[int, int]
    placement: Placement


class Answer(NamedTuple):
    task: str
    findings: list[dict[str, Any]]
    map: Array | None = None  # over the whole tensor: int class numbers, float fractions, or a uint8 picture


class Question(NamedTuple):
    outputs: Sequence[Array]  # in real numbers
    scene: Scene | None  # None where the input was an array
    labels: Labels
    options: argparse.Namespace
    metadata: Mapping[str, str]
    note: Callable[[str], None]

    @property
    def insists(self) -> bool:
        return bool(self.options.task != "auto")


def _finding(labels: Labels, number: float, **facts: object) -> dict[str, Any]:
    return {"class": int(number), "label": labels.get(int(number)), **facts}


def _classes(question: Question) -> Answer | None:
    outputs, scene, labels, options, *_ = question
    scores = outputs[0].ravel()
    if scores.size != max(outputs[0].shape, default=1) or not np.isfinite(scores).all():
        return None
    # Rounding to 8 bits loses the many small probabilities, so they need not add up to one.
    probabilities = are_fractions(scores)
    if not question.insists and (len(outputs) > 1 or scores.size < 2 or not (scene or labels or probabilities)):
        return None
    if not probabilities:
        scores = np.exp(scores - scores.max())
        scores /= scores.sum()
    names, best = aligned(labels, scores.size, question.note), np.argsort(-scores, kind="stable")[: options.top]
    return Answer("classes", [_finding(names, n, score=float(scores[n])) for n in best])


def _detections(question: Question, size: tuple[int, int]) -> Detections | None:
    export, task = export_of(question.metadata), question.options.task
    if task in ("keypoints", "rotated_boxes"):
        return read_yolo(
            question.outputs, size, export._replace(task=task, classes=export.classes or len(question.labels))
        )
    if task == "boxes" and not export.task:
        export = export._replace(task=task)
    return read_detections(question.outputs, size) or read_yolo(question.outputs, size, export)


def _objects(question: Question) -> Answer | None:
    scene, options = question.scene, question.options
    if scene is None or (found := _detections(question, scene.size)) is None:
        return None
    usable = np.flatnonzero(np.isfinite(found.boxes).all(axis=1) & (np.abs(found.classes) < 2**31))
    boxes, scores, classes = found.boxes[usable], found.scores[usable], found.classes[usable].astype(np.int64)
    if found.corners is None or found.suppressed:
        iou = 1 if found.suppressed else options.iou
        kept = nms(boxes, scores, classes=classes, iou=iou, min_score=options.min_score, limit=_MOST_BOXES)
    else:
        ranked = nms(boxes, scores, iou=1, min_score=options.min_score, limit=10 * _MOST_BOXES)
        kept = suppress_rotated(found.corners[usable], ranked, classes, options.iou)[:_MOST_BOXES]
    stated = question.metadata.get("tflite.detection_classes", "")
    count = int(stated) if found.post_processed and stated.isdecimal() else found.class_count
    labels, to_photo = aligned(question.labels, count, question.note, found.post_processed), scene.placement.to_source
    findings = []
    for n in usable[kept]:
        facts = {"box": to_photo(found.boxes[n]).clip(0, scene.extent[::-1] * 2).round(1).tolist()}
        if found.corners is not None:
            facts["corners"] = to_photo(found.corners[n]).round(1).tolist()
        if found.keypoints is not None:
            points = found.keypoints[n]
            facts["keypoints"] = np.hstack([to_photo(points[:, :2]).round(1), points[:, 2:]]).tolist()
        findings.append(_finding(labels, found.classes[n], score=float(found.scores[n]), **facts))
    task = "rotated_boxes" if found.corners is not None else "boxes" if found.keypoints is None else "keypoints"
    return Answer("boxes" if options.task == "boxes" else task, findings)


def _as_map(question: Question) -> Array | None:
    """The first output as (height, width, channels), if two of its axes have the proportions of the input."""
    y, scene = question.outputs[0], question.scene
    if scene is None or y.ndim not in (3, 4) or len(y) != 1:
        return None
    height, width = scene.size
    candidates = [y[0, :, :, None]] if y.ndim == 3 else [y[0], y[0].transpose(1, 2, 0)]
    best = min(candidates, key=lambda m: (abs(m.shape[0] * width - m.shape[1] * height), m.shape[2]))
    fits = abs(best.shape[0] * width - best.shape[1] * height) <= max(height, width)
    return best if question.insists or (fits and best.shape[0] * _COARSEST_MASK >= height) else None


def picture_part(values: Array, scene: Scene) -> Array:
    """A map without what lies over a letterbox's fill."""
    top, left, height, width = scene.placement.region
    for axis, (start, length) in enumerate([(top, height), (left, width)]):
        ratio = values.shape[axis] / scene.size[axis]
        first = min(round(start * ratio), values.shape[axis] - 1)
        values = values.take(range(first, max(round((start + length) * ratio), first + 1)), axis)
    return values


def _mask(question: Question) -> Answer | None:
    values, scene = _as_map(question), question.scene
    if values is None or scene is None:
        return None
    channels, labels = values.shape[2], question.labels
    looks_like_picture = len(values) > scene.size[0] or (channels == 3 and not add_up_to_one(values))
    if not question.insists and (looks_like_picture or (len(question.outputs) > 1 and channels > 1)):
        return None
    if channels == 1 and values.dtype.kind == "f":
        if not (are_fractions(values) or question.insists):
            return None
        fractions = values[..., 0] if are_fractions(values) else (1 + np.tanh(values[..., 0] / 2)) / 2
        share = float((picture_part(fractions, scene) > 0.5).mean())
        name = labels[max(labels)] if 0 < len(labels) <= 2 else "foreground"
        return Answer("mask", [_finding({1: name}, 1, share=share)], np.nan_to_num(fractions).clip(0, 1))
    classes = values[..., 0] if channels == 1 else values.argmax(axis=2)
    labels = labels if channels == 1 else aligned(labels, channels, question.note)
    numbers, counts = np.unique(picture_part(classes, scene), return_counts=True)
    largest = np.argsort(-counts, kind="stable")[: question.options.top]
    shares = [_finding(labels, numbers[n], share=float(counts[n] / counts.sum())) for n in largest]
    return Answer("mask", shares, classes.astype(np.int64))


def _picture(question: Question) -> Answer | None:
    values = _as_map(question)
    if values is None or values.shape[2] not in (1, 3):
        return None
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = np.percentile(finite, [1, 99])
    black, white = (0.0, 255.0) if high > 4 else (-1.0, 1.0) if low < -0.25 else (0.0, 1.0)
    # One channel is a grey picture only if it keeps to a picture's range, and uses it. Otherwise it is such as depth.
    is_grey = low > -0.05 * white and white / 4 < high <= 1.02 * white and finite.max() <= 1.2 * white
    if values.shape[2] == 1 and not is_grey and finite.min() < finite.max():
        black, white = float(finite.min()), float(finite.max())
    values = np.nan_to_num(values[..., :: -1 if question.options.bgr else 1])
    levels = (values.clip(black, white) - black) * (255 / (white - black))
    return Answer("picture", [], np.rint(levels).astype(np.uint8))


_READERS: dict[Callable[[Question], Answer | None], tuple[str, ...]] = {
    _objects: OBJECT_TASKS,
    _classes: ("classes",),
    _mask: ("mask",),
    _picture: ("picture",),
}


def answer(question: Question) -> Answer:
    task = question.options.task
    try:
        for read, tasks in _READERS.items():
            if question.outputs and question.outputs[0].size and task in ("auto", *tasks) and (found := read(question)):
                return found
    except Ambiguous as doubt:
        question.note(str(doubt))
    if task not in ("auto", "raw"):
        shapes = ", ".join(shape_text(y.shape) for y in question.outputs)
        raise CommandError(f"--task {task} cannot read outputs of shape {shapes} for this input")
    return Answer("raw", [])
