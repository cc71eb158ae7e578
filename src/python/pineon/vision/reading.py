"""From a model's outputs to a `Result`, by its decoder."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pineon.errors import ArgumentError
from pineon.graph.ends import Interval
from pineon.model import Model
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import integer, option, shown
from pineon.vision import coco, wanted
from pineon.vision.decoder import Candidates, Decoder, Scores, Vector
from pineon.vision.frames import Frame
from pineon.vision.instances import Instances
from pineon.vision.label_files import embedded_labels, read_labels
from pineon.vision.labels import Labels, aligned
from pineon.vision.merging import merged, taken
from pineon.vision.names import OBJECT_TASKS, RANGES, TASKS
from pineon.vision.results import Result
from pineon.vision.scene import Map, Scene

_OP = "vision.load"

LabelSource = str | os.PathLike[str] | Sequence[str] | Mapping[int, str] | None


class Wishes(NamedTuple):
    """The options that say how outputs are read."""

    task: str
    min_score: float | None
    iou: float
    top: int
    max_objects: int | None
    output_range: Interval | None
    classes: wanted.Wanted | None

    @classmethod
    def checked(
        cls, task: Any, min_score: Any, iou: Any, top: Any, max_objects: Any, output_range: Any, classes: Any
    ) -> Wishes:
        return cls(
            option(_OP, "task", task or "auto", TASKS),
            None if min_score is None else _fraction("min_score", min_score),
            _fraction("iou", iou),
            integer(_OP, "top", top),
            None if max_objects is None else _count("max_objects", max_objects),
            None if output_range is None else _range(output_range),
            None if classes is None else wanted.checked(classes),
        )


def labels_from(source: LabelSource, model: Model, note: Callable[[str], None]) -> Labels:
    if source is None:
        return embedded_labels(model.labels, model.metadata)
    if isinstance(source, str | os.PathLike):
        return read_labels(os.fspath(source), note)
    is_list = isinstance(source, Sequence | np.ndarray)
    pairs = [*source.items()] if isinstance(source, Mapping) else [*enumerate(source)] if is_list else []
    if not pairs or not all(isinstance(n, int | np.integer) and isinstance(name, str) for n, name in pairs):
        raise ArgumentError(f"{_OP}: labels must be a file, a list of names or names by class, not {shown(source)}")
    return {int(number): str(name) for number, name in pairs}


class Reading:
    def __init__(self, decoder: Decoder, wishes: Wishes, labels: Labels, note: Callable[[str], None]) -> None:
        self._decoder, self._wishes = decoder, wishes
        self._min_score = decoder.min_score if wishes.min_score is None else wishes.min_score
        self._names = _names(decoder, labels, note)
        is_unnamed = decoder.task in OBJECT_TASKS and not self._names
        self.may_be_coco = is_unnamed and bool(coco.names_for(decoder.class_count))
        self._kept = None if wishes.classes is None else wanted.numbers_of(wishes.classes, decoder, self._names)

    def result(
        self, outputs: dict[str, Array], reals: Sequence[Array], scene: Scene | None, frame: Frame | None
    ) -> Result:
        """With no scene, the input was no picture."""
        decoder, top = self._decoder, self._wishes.top
        result = Result(decoder.task, outputs, self._names, frame=frame, _scene=scene, _top=top)
        if decoder.decode is None:
            return result
        with np.errstate(all="ignore"):  # a model may give NaN
            answer = decoder.decode(reals, scene.size if scene else (0, 0), self._min_score)
            if isinstance(answer, Scores):
                ranked = np.argsort(-answer.values, kind="stable")
                result.classes = (ranked if self._kept is None else ranked[np.isin(ranked, self._kept)])[:top]
                result.scores = answer.values[result.classes]
            elif isinstance(answer, Candidates):
                assert scene
                self._add_objects(result, answer, scene)
            elif isinstance(answer, Vector):
                result.vector = answer.values
            elif self._kept is not None:
                result._map = answer._replace(values=answer.values * np.isin(answer.values, self._kept))
            else:
                result._map = Map(_pixels(answer.values, decoder)) if decoder.task == "picture" else answer
        return result

    def _add_objects(self, result: Result, found: Candidates, scene: Scene) -> None:
        decoder, most = self._decoder, self._wishes.max_objects
        if self._kept is not None:
            found = taken(found, np.flatnonzero(np.isin(found.classes, self._kept)))
        has_masks = result.task == "instances"  # those that turn out empty must not count towards the most
        found = merged(found, decoder.merging, self._min_score, self._wishes.iou, None if has_masks else most)
        if decoder.after_merging:
            found = decoder.after_merging(found)
        if has_masks and found.coefficients is not None and found.prototypes is not None:
            instances = Instances.of(scene, scene.boxes(found.boxes), found.coefficients, found.prototypes)
            rows = instances.with_pixels(found.boxes)[:most]
            found = taken(found, rows)
            result._instances = Instances(scene, instances.boxes[rows], instances.logits[rows])
        result.scores, result.classes = found.scores.astype(np.float32), found.classes
        result.boxes = scene.boxes(found.boxes)
        if found.corners is not None:
            result.corners = scene.points(found.corners)
        if found.keypoints is not None:
            result.keypoints = found.keypoints.astype(np.float32)
            result.keypoints[..., :2] = scene.points(found.keypoints[..., :2])


def _pixels(values: Array, decoder: Decoder) -> Array:
    """A picture (height, width, channels) in uint8, as RGB or as grey."""
    assert decoder.feeding.levels
    mean, std = (np.asarray(each, np.float32).ravel() for each in decoder.feeding.levels)
    if decoder.picture_range:
        low, high = decoder.picture_range
        levels = (values - np.float32(low)) * np.float32(255 / (high - low))
    else:
        levels = values * std + mean if values.shape[2] == 3 else values * std.mean() + mean.mean()
    pixels: Array = np.rint(np.nan_to_num(levels).clip(0, 255)).astype(np.uint8)
    return pixels[..., 0] if values.shape[2] == 1 else pixels[..., :: -1 if decoder.feeding.to == "BGR" else 1]


def _names(decoder: Decoder, labels: Labels, note: Callable[[str], None]) -> Mapping[int, str]:
    if decoder.task in ("raw", "depth", "picture", "embedding"):
        return {}
    if decoder.task == "mask" and decoder.class_count == 1:  # a matte
        return {1: labels[max(labels)] if 0 < len(labels) <= 2 else "foreground"}
    if (*labels.values(),) == coco.COCO and min(labels) == 0:
        if decoder.may_skip_numbers:
            raise ArgumentError(
                f"{_OP}: TensorFlow's detectors number COCO's classes in several ways, and this file does not say "
                "which; give the labels that came with it"
            )
        if names := coco.names_for(decoder.class_count):
            return names
    return aligned(labels, decoder.class_count, note, decoder.skips_background) or decoder.names


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and isinstance(value, int | float | np.integer | np.floating)


def _fraction(name: str, value: Any) -> float:
    if not _is_number(value) or not 0 <= value <= 1:
        raise ArgumentError(f"{_OP}: {name} must be a number from 0 to 1, not {shown(value)}")
    return float(value)


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ArgumentError(f"{_OP}: {name} must be a whole number of at least 1, not {shown(value)}")
    return int(value)


def _range(value: Any) -> Interval:
    if isinstance(value, str):
        return RANGES[option(_OP, "output_range", value, tuple(RANGES))]
    is_list = isinstance(value, Sequence) or (isinstance(value, np.ndarray) and value.ndim == 1)
    ends = [*value] if is_list else []
    if len(ends) != 2 or not all(map(_is_number, ends)) or not -1e30 < ends[0] < ends[1] < 1e30:
        raise ArgumentError(f"{_OP}: output_range must be a number and a greater one, as (0, 255), not {shown(value)}")
    return float(ends[0]), float(ends[1])
