"""What a model's outputs say about a photo."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pineon.cli.console import CommandError, shape_text
from pineon.cli.detections import add_up_to_one, are_fractions, read_detections
from pineon.cli.labels import Labels, aligned
from pineon.image import Placement, nms
from pineon.native.base import Array

_MOST_BOXES = 300
_COARSEST_MASK = 16  # input pixels to one of a mask's


class Scene(NamedTuple):
    """A photo, and how it went into the model."""

    photo: Array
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

    @property
    def insists(self) -> bool:
        return bool(self.options.task != "auto")


def _finding(labels: Labels, number: float, **facts: object) -> dict[str, Any]:
    return {"class": int(number), "label": labels.get(int(number)), **facts}


def _classes(question: Question) -> Answer | None:
    outputs, scene, labels, options = question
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
    names, best = aligned(labels, scores.size), np.argsort(-scores, kind="stable")[: options.top]
    return Answer("classes", [_finding(names, n, score=float(scores[n])) for n in best])


def _boxes(question: Question) -> Answer | None:
    outputs, scene, labels, options = question
    if scene is None or (found := read_detections(outputs, scene.size)) is None:
        return None
    usable = np.isfinite(found.boxes).all(axis=1) & (np.abs(found.classes) < 2**31)
    boxes, scores, classes = found.boxes[usable], found.scores[usable], found.classes[usable].astype(np.int64)
    iou = 1 if found.suppressed else options.iou
    kept = nms(boxes, scores, classes=classes, iou=iou, min_score=options.min_score, limit=_MOST_BOXES)
    corners = scene.placement.to_source(boxes[kept]).clip(0, scene.photo.shape[1::-1] * 2).round(1).tolist()
    pairs = zip(kept, corners, strict=True)
    return Answer("boxes", [_finding(labels, classes[n], score=float(scores[n]), box=box) for n, box in pairs])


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
    labels = labels if channels == 1 else aligned(labels, channels)
    numbers, counts = np.unique(picture_part(classes, scene), return_counts=True)
    largest = np.argsort(-counts, kind="stable")[: question.options.top]
    shares = [_finding(labels, numbers[n], share=float(counts[n] / counts.sum())) for n in largest]
    return Answer("mask", shares, classes.astype(np.int64))


def _picture(question: Question) -> Answer | None:
    values = _as_map(question)
    if values is None or values.shape[2] not in (1, 3):
        return None
    values = np.nan_to_num(values[..., :: -1 if question.options.bgr else 1])
    low, high = np.percentile(values, [1, 99])
    black, white = (0, 255) if high > 4 else (-1, 1) if low < -0.25 else (0, 1)
    if values.shape[2] == 1 and (low < black - 1 or high > 2 * white or black < 0):  # such as depth
        black, white = low, max(high, low + 1e-6)
    levels = (values.clip(black, white) - black) * (255 / (white - black))
    return Answer("picture", [], np.rint(levels).astype(np.uint8))


_READERS: dict[str, Callable[[Question], Answer | None]] = {
    "boxes": _boxes,
    "classes": _classes,
    "mask": _mask,
    "picture": _picture,
}


def answer(question: Question) -> Answer:
    task = question.options.task
    if question.outputs and question.outputs[0].size:
        for name, read in _READERS.items():
            if task in ("auto", name) and (found := read(question)):
                return found
    if task not in ("auto", "raw"):
        shapes = ", ".join(shape_text(y.shape) for y in question.outputs)
        raise CommandError(f"--task {task} cannot read outputs of shape {shapes} for this input")
    return Answer("raw", [])
