"""`load` and `Reader`."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from pineon import model as models
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.graph.specs import TensorSpec
from pineon.image import Preparer
from pineon.native.base import Array
from pineon.ops.quantization import dequantize
from pineon.shapes.arguments import Pair, integer, option, shown
from pineon.vision import feeding
from pineon.vision.errors import UnknownTaskError
from pineon.vision.families import FAMILIES, classifiers
from pineon.vision.families.base import Answer, Candidates, Dense, Question, Scores, are_fractions
from pineon.vision.frames import Encoding, Frame
from pineon.vision.instances import Instances
from pineon.vision.label_files import embedded_labels, read_labels
from pineon.vision.labels import Labels, aligned
from pineon.vision.merging import merged, taken
from pineon.vision.names import TASKS
from pineon.vision.results import Result
from pineon.vision.scene import Scene

_OP = "vision.load"
_USUAL_MIN_SCORE = 0.3
_LOAD_OPTIONS = ("threads", "precision", "limits", "outputs", "seed")

LabelSource = str | os.PathLike[str] | Sequence[str] | Mapping[int, str] | None


def load(
    source: Any,
    *,
    task: str | None = None,
    labels: LabelSource = None,
    min_score: float | None = None,
    iou: float = 0.45,
    top: int = 5,
    **options: Any,
) -> Reader:
    """A reader for a model: a `Model`, or anything that `pineon.load` takes.

    `min_score` is 0.3 by default, and 0.5 for MediaPipe's detectors.
    `options` are those of `pineon.load`, and those of `prepare` that describe the frame or override how it is fed.
    """
    known = (*_LOAD_OPTIONS, *Encoding._fields, *feeding.OPTIONS)
    if unknown := [name for name in options if name not in known]:
        raise ArgumentError(f"{_OP}: there is no option {unknown[0]!r}; it takes {', '.join(known)}")
    for_model = {name: options.pop(name) for name in _LOAD_OPTIONS if name in options}
    if isinstance(source, models.Model) and for_model:
        raise ArgumentError(f"{_OP}: the model is already loaded, so give {', '.join(for_model)} to pineon.load")
    model = source if isinstance(source, models.Model) else models.load(source, **for_model)
    reader = Reader(model, task=task, labels=labels, min_score=min_score, iou=iou, top=top, **options)
    reader.feeder()
    return reader


class Reader:
    """Gives a model frames, and reads its outputs. Threads may share it.

    `notes` lists what it has had to assume.
    """

    def __init__(
        self,
        model: models.Model,
        *,
        task: str | None,
        labels: LabelSource,
        min_score: float | None,
        iou: float,
        top: int,
        **options: Any,
    ) -> None:
        self.model, self.notes = model, list[str]()
        self._task = option(_OP, "task", task or "auto", TASKS)
        self._min_score = _USUAL_MIN_SCORE if min_score is None else _fraction("min_score", min_score)
        self._has_usual_min_score, self._iou = min_score is None, _fraction("iou", iou)
        self._top = integer(_OP, "top", top)
        self._labels = self._labels_from(labels)
        self._options = {name: value for name, value in options.items() if value is not None}
        encoding = {name: self._options.pop(name) for name in Encoding._fields if name in self._options}
        Preparer(1, **encoding)  # checks them
        self._encoding = Encoding(**encoding) if encoding else None
        self._feeder: feeding.Feeder | None = None
        self._zeros: dict[str, Array] = {}
        self._aligned: dict[tuple[int | None, bool], Labels] = {}

    def __call__(self, frame: Any) -> Result:
        """`frame` is an array in the reader's `format`, RGB by default, a Pillow image, or a frame of a stream."""
        frame = self._as_frame(frame)
        outputs, scene = self.feeder().feed(frame, self.run)
        return self.read(outputs, scene, frame)

    def stream(self, source: Any, stream: str = "main") -> Generator[tuple[Frame, Result], None, None]:
        """Each frame, with its result, of a video file, a V4L2 device by path or number, or a `Picamera2`'s `stream`.

        The next frame is read while the network runs. A camera's frames are dropped when they grow stale.
        """
        from pineon.vision.sources import frames_of

        frames = frames_of(source, stream)

        def results() -> Generator[tuple[Frame, Result], None, None]:
            try:
                for frame in frames:
                    yield frame, self(frame)
            finally:
                frames.close()

        return results()

    def __repr__(self) -> str:
        return f"<pineon.vision.Reader of {self.model!r}>"

    def feeder(self) -> feeding.Feeder:
        if self._feeder is None:
            self._feeder = feeding.Feeder(self.model, self._options, lambda *x: self._reals(self.run(*x)))
            if self._feeder.source == "assumed":
                self.note(f"the model does not say how to prepare a photo; assuming {self._feeder}")
        return self._feeder

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)

    def run(self, name: str, tensor: Array) -> dict[str, Array]:
        """The model's outputs for one input, with zeros for any others."""
        others = [spec for spec in self.model.inputs if spec.name != name]
        if missing := [spec for spec in others if spec.name not in self._zeros]:
            self._zeros |= {spec.name: _zeros(spec) for spec in missing}
            self.note(f"assuming zeros for {', '.join(spec.name for spec in missing)}")
        return self.model.run(self._zeros | {name: tensor})

    def read(self, outputs: dict[str, Array], scene: Scene | None = None, frame: Frame | None = None) -> Result:
        """With no scene, the input was no picture, and the outputs can only be classes."""
        result = Result("raw", outputs, frame=frame, _scene=scene, _top=self._top)
        if self._task == "raw":
            return result
        with np.errstate(all="ignore"):  # a model may give NaN
            answer = self._answer(self._reals(outputs), scene.size if scene else None)
            if isinstance(answer, Scores):
                result.task, result.names = "classes", self._names(len(answer.values))
                result.classes = np.argsort(-answer.values, kind="stable")[: self._top]
                result.scores = answer.values[result.classes]
            elif isinstance(answer, Dense):
                self._add_map(result, answer)
            elif scene:
                self._add_objects(result, merged(answer, self._min_score, self._iou), scene)
        return result

    def _answer(self, outputs: list[Array], size: Pair | None) -> Answer:
        is_grey = bool(size and self.feeder().is_grey)
        settings = self._task, self._min_score, self._has_usual_min_score, self.model.metadata, len(self._labels)
        question = Question(outputs, size or (0, 0), is_grey, *settings)
        if outputs and outputs[0].size:
            are_classes = self._task != "auto" or self._labels or (not size and are_fractions(outputs[0]))
            for family in FAMILIES if size else [classifiers.FAMILY] * bool(are_classes):
                is_wanted = self._task == "auto" or self._task in family.tasks
                if is_wanted and (answer := family.read(question)) and self._gives(answer):
                    return answer
        shapes = ", ".join("x".join(map(str, y.shape)) or "scalar" for y in outputs)
        if self._task != "auto":
            raise ArgumentError(f"task {self._task} cannot read outputs of shape {shapes} for this input")
        raise UnknownTaskError(
            f"outputs of shape {shapes} are of no family of models that pineon knows; give a task, or task='raw'"
        )

    def _gives(self, answer: Answer) -> bool:
        return not isinstance(answer, Candidates) or self._task in ("auto", "boxes", _task_of(answer))

    def _add_objects(self, result: Result, found: Candidates, scene: Scene) -> None:
        result.task = _task_of(found) if self._task == "auto" else self._task
        result.names = self._names(found.class_count, found.post_processed) or found.names
        if result.task == "instances" and found.coefficients is not None and found.prototypes is not None:
            instances = Instances.of(scene, scene.boxes(found.boxes), found.coefficients, found.prototypes)
            rows = instances.with_pixels(found.boxes)
            found, result._instances = (
                taken(found, rows),
                Instances(scene, instances.boxes[rows], instances.logits[rows]),
            )
        result.scores, result.classes = found.scores.astype(np.float32), found.classes
        result.boxes = scene.boxes(found.boxes)
        if found.corners is not None:
            result.corners = scene.points(found.corners)
        if found.keypoints is not None:
            result.keypoints = found.keypoints.astype(np.float32)
            result.keypoints[..., :2] = scene.points(found.keypoints[..., :2])

    def _add_map(self, result: Result, found: Dense) -> None:
        result.task, result._map, values = found.task, found.map, found.map.values
        if found.task == "mask" and values.dtype.kind == "f":
            result.names = {1: self._labels[max(self._labels)] if 0 < len(self._labels) <= 2 else "foreground"}
        elif found.task == "mask":
            result.names = self._names(found.class_count)
        elif values.ndim == 3 and self.feeder().options["to"] == "BGR":
            result._map = found.map._replace(values=values[..., ::-1])

    def _names(self, class_count: int | None, post_processed: bool = False) -> Labels:
        if (key := (class_count, post_processed)) not in self._aligned:
            self._aligned[key] = aligned(self._labels, class_count, self.note, post_processed)
        return self._aligned[key]

    def _reals(self, outputs: Mapping[str, Array]) -> list[Array]:
        return [_real(spec, outputs[spec.name]) for spec in self.model.outputs]

    def _labels_from(self, labels: LabelSource) -> Labels:
        if labels is None:
            return embedded_labels(self.model.labels, self.model.metadata)
        if isinstance(labels, str | os.PathLike):
            return read_labels(os.fspath(labels), self.note)
        is_list = isinstance(labels, Sequence | np.ndarray)
        pairs = [*labels.items()] if isinstance(labels, Mapping) else [*enumerate(labels)] if is_list else []
        if not pairs or not all(isinstance(n, int | np.integer) and isinstance(name, str) for n, name in pairs):
            raise ArgumentError(f"{_OP}: labels must be a file, a list of names or names by class, not {shown(labels)}")
        return {int(number): str(name) for number, name in pairs}

    def _as_frame(self, frame: Any) -> Frame:
        if isinstance(frame, Frame):
            return frame
        if isinstance(frame, np.ndarray):
            if frame.dtype != np.uint8:
                raise DTypeError(f"vision: a frame must be uint8, not {frame.dtype}")
            return Frame(frame, self._encoding or Encoding())
        if (pillow := sys.modules.get("PIL.Image")) and isinstance(frame, pillow.Image):
            from pineon.vision.photos import pixels_of

            return Frame(pixels_of(frame))
        raise DTypeError(f"vision: a frame must be an array or a Pillow image, not {shown(frame)}")


def _task_of(found: Candidates) -> str:
    if found.prototypes is not None:
        return "instances"
    return "rotated_boxes" if found.corners is not None else "boxes" if found.keypoints is None else "keypoints"


def _fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.floating) or not 0 <= value <= 1:
        raise ArgumentError(f"{_OP}: {name} must be a number from 0 to 1, not {shown(value)}")
    return float(value)


def _real(spec: TensorSpec, array: Array) -> Array:
    if spec.quantization is not None and array.dtype.kind in "iu":
        return dequantize(array, spec.quantization)
    return array.astype(np.float32, copy=False) if array.dtype.kind in "fb" else array


def _zeros(spec: TensorSpec) -> Array:
    if spec.shape is None or None in spec.shape[1:]:
        raise ShapeError(f"the model has another input, {spec.name!r}, whose size is free, so it cannot be zeros")
    return feeding.zeros(spec, tuple(1 if n is None else n for n in spec.shape))
