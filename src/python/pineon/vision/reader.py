"""`load` and `Reader`."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from typing import Any

from pineon import model as models
from pineon.errors import ArgumentError
from pineon.image import Preparer
from pineon.image.preparation import Roi, checked_roi
from pineon.native.base import Array
from pineon.shapes.arguments import PairLike
from pineon.vision import feeding, levels
from pineon.vision.configs import config_beside
from pineon.vision.deciding import decoder_for
from pineon.vision.families import ultralytics
from pineon.vision.frames import Encoding, Frame
from pineon.vision.outline import picture_outline
from pineon.vision.reading import LabelSource, Reading, Wishes, labels_from
from pineon.vision.results import Result
from pineon.vision.runner import Runner
from pineon.vision.scene import Scene
from pineon.vision.sources import frames_in
from pineon.vision.sources.modes import Mode
from pineon.vision.sources.values import as_frame

_OP = "vision.load"
_LOAD_OPTIONS = ("threads", "precision", "limits", "outputs", "seed", "cache")
_TRIAL_SIZE = (256, 320)  # at which a model that takes any size is looked at. Every usual stride divides it


def load(
    source: Any,
    *,
    task: str | None = None,
    labels: LabelSource = None,
    min_score: float | None = None,
    iou: float = 0.45,
    top: int = 5,
    max_objects: int | None = None,
    classes: Iterable[str | int] | str | int | None = None,
    normalize: str | None = None,
    output_range: tuple[float, float] | str | None = None,
    **options: Any,
) -> Reader:
    """A reader for a model: a `Model`, or anything that `pineon.load` takes.

    It raises `UnknownTaskError` where the model does not show what its outputs mean, which `task` settles, or what
    levels it takes, which `normalize` does: "none", "unit", "signed" or "imagenet".
    `min_score` is 0.3 by default, or its makers' for some families. `classes` keeps only those, by name or number.
    `output_range` is the black and the white of a picture that the model makes.
    `options` are those of `pineon.load`, and those of `prepare` that describe the frame or override how it is fed.
    """
    known = (*_LOAD_OPTIONS, *Encoding._fields, *feeding.OPTIONS)
    if unknown := [name for name in options if name not in known]:
        raise ArgumentError(f"{_OP}: there is no option {unknown[0]!r}; it takes {', '.join(known)}")
    for_model = {name: options.pop(name) for name in _LOAD_OPTIONS if name in options}
    if isinstance(source, models.Model) and for_model:
        raise ArgumentError(f"{_OP}: the model is already loaded, so give {', '.join(for_model)} to pineon.load")
    wishes = Wishes.checked(task, min_score, iou, top, max_objects, output_range, classes)
    model = source if isinstance(source, models.Model) else models.load(source, **for_model)
    return Reader(model, wishes, labels, normalize=normalize, **options)


class Reader:
    """Gives a model frames, and reads its outputs; get one from `load`. Threads may share it.

    Its `task`, and how it feeds and reads the model, are fixed when it is made. `evidence` says what showed the
    input's levels, and `notes` lists what it has had to assume.
    """

    def __init__(self, model: models.Model, wishes: Wishes, labels: LabelSource, **options: Any) -> None:
        self.model, self.notes = model, list[str]()
        options = {name: value for name, value in options.items() if value is not None}
        encoding = {name: options.pop(name) for name in Encoding._fields if name in options}
        Preparer(1, **encoding)  # checks them
        self._encoding, options = Encoding(**encoding), feeding.checked(options)
        self._runner, self._picture = Runner(model, self.note), feeding.PictureInput.of(model, options.get("layout"))

        names, config = labels_from(labels, model, self.note), config_beside(model._compiled.source.address)
        size = options.get("size") or ultralytics.trained_size(model.metadata) or config.feeding.size or _TRIAL_SIZE
        outline = picture_outline(self._runner, self._picture, self._picture.fitted(size), wishes, names, config)
        decoder = decoder_for(outline)
        how, self.evidence = levels.settled(outline, self._picture.spec, decoder, config, options)
        decoder = decoder._replace(feeding=how)
        if not names and len(config.labels) == decoder.class_count:
            names = dict(config.labels)
        self.task = decoder.task
        self._feeder = feeding.Feeder(self._picture, decoder.feeding, options, model.threads)
        self._reading = Reading(decoder, wishes, names, self.note)

    def __call__(self, frame: Any, *, roi: Roi | None = None) -> Result:
        """`frame` is an array in the reader's `format`, a Pillow image, an `av.VideoFrame` or a frame of a stream.

        `roi` stands in for the reader's own: (top, left, height, width), or four x, y corners, clockwise from what
        the model sees as its top left. Results are in the frame's pixels.
        """
        frame = as_frame(frame, self._encoding)
        outputs, scene = self._feeder.feed(frame, self._runner.run, roi=checked_roi("vision", roi))
        return self.read(outputs, scene, frame)

    def stream(
        self,
        source: Any,
        stream: str = "main",
        *,
        live: bool | None = None,
        size: PairLike | None = None,
        rate: float | None = None,
        format: str | None = None,
    ) -> Generator[tuple[Frame, Result], None, None]:
        """Each of the frames that `frames_of` gives, with its result. The next is read while the network runs."""
        frames = frames_in(self._encoding, source, stream, live, Mode.checked(size, rate, format))

        def results() -> Generator[tuple[Frame, Result], None, None]:
            try:
                # No local holds a frame, since an error that the caller keeps would keep that too.
                yield from map(lambda frame: (frame, self(frame)), frames)
            finally:
                frames.close()

        return results()

    def __repr__(self) -> str:
        return f"<pineon.vision.Reader of {self.model!r}>"

    def feeder(self) -> feeding.Feeder:
        return self._feeder

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)

    def run(self, name: str, tensor: Array) -> dict[str, Array]:
        """The model's outputs for one input, with zeros for any others."""
        return self._runner.run(name, tensor)

    def read(self, outputs: dict[str, Array], scene: Scene | None = None, frame: Frame | None = None) -> Result:
        """Without the scene that the feeder gave, only classes and embeddings are read. Other outputs stay raw."""
        if scene is None and self.task not in ("classes", "embedding"):
            return Result("raw", outputs, frame=frame)
        return self._reading.result(outputs, self._runner.reals(outputs, self._picture.batch), scene, frame)
