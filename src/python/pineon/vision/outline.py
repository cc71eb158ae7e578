"""All that is known of a model before it sees a frame."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

from pineon.errors import ShapeError
from pineon.graph.ends import Ending, Interval, Start
from pineon.model import Model
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.vision.configs import Config
from pineon.vision.errors import UnknownTaskError
from pineon.vision.feeding import PictureInput
from pineon.vision.labels import Labels
from pineon.vision.reading import Wishes
from pineon.vision.runner import Runner

Shape = tuple[int, ...]
_MOST_DESCRIBED = 6  # outputs
# With its normalisation folded in, a first layer that was trained on 0 to 255 has filters of about 0.01 to 0.03,
# and any other, of 0.3 to 10.
_LONGEST_FILTER_FOR_PIXELS = 0.1


class Output(NamedTuple):
    name: str
    shape: Shape  # for one picture, of the outline's size
    is_whole: bool  # it holds integers that stand for themselves
    ending: Ending

    @property
    def holds_fractions(self) -> bool:
        """For every input."""
        low, high = self.ending.bounds
        return low >= 0 and high <= 1 and not self.is_whole

    def follows(self, *operators: str) -> bool:
        """Whether any of them comes between the last layers and this output."""
        return any(operator in self.ending.operators for operator in operators)


class Outline(NamedTuple):
    outputs: Sequence[Output]
    metadata: Mapping[str, str]
    format: str  # of the file
    labels: Labels
    is_multi_label: bool  # so that logits stand each for itself
    task: str  # as the user gave it, or "auto"
    output_range: Interval | None  # as the user gave it
    # The outputs for a blank input. They show how a table is laid out, but never what range its values keep to.
    probe: Callable[[], Sequence[Array]] = list
    size: Pair = (0, 0)  # of the input, or one that it takes
    layout: str = ""
    channels: int = 0
    start: Start = Start()

    @property
    def shapes(self) -> list[Shape]:
        return [output.shape for output in self.outputs]

    @property
    def takes_pixels(self) -> bool:
        """Whether its first layer's weights show that it was trained on 0 to 255."""
        return 0 < self.start.filter_norm < _LONGEST_FILTER_FOR_PIXELS

    def described(self) -> str:
        """For a message."""
        shown = ["x".join(map(str, y.shape)) or "a scalar" for y in self.outputs[:_MOST_DESCRIBED]]
        shapes = ", ".join(shown) + ", ..." * (len(self.outputs) > _MOST_DESCRIBED)
        parts = self.outputs[0].ending.parts if len(self.outputs) == 1 else ()
        last = f" from a {parts[0]}" if parts in (("Softmax",), ("Sigmoid",), ("Tanh",)) else ""
        picture = f" for a picture of {self.size[0]}x{self.size[1]}" if self.layout else ""
        return f"the model gives {shapes or 'nothing'}{last}{picture}"


def picture_outline(
    runner: Runner, picture: PictureInput, size: Pair, wishes: Wishes, labels: Labels, config: Config
) -> Outline:
    model, shape = runner.model, picture.shape_for(size)

    @functools.cache
    def probe() -> list[Array]:
        return runner.reals(runner.run(picture.spec.name, picture.blank(size)), picture.batch)

    try:
        types = model.output_types(runner.other_shapes(picture.spec.name, shape) | {picture.spec.name: shape})
    except ShapeError as error:
        raise UnknownTaskError(
            f"the model's input has free sizes, but it refuses a picture of {size[0]}x{size[1]} ({error}); "
            "give a size that it takes"
        ) from error
    outputs = []
    for number, (spec, ending) in enumerate(zip(model.outputs, model._ends.endings, strict=True)):
        if spec.name in types:
            sizes, dtype = types[spec.name]
            sizes = (1, *sizes[1:]) if sizes[:1] == (picture.batch,) else sizes
        else:  # its size depends on values
            sizes, dtype = probe()[number].shape, probe()[number].dtype
        outputs.append(Output(spec.name, sizes, dtype.kind in "iu" and spec.quantization is None, ending))
    return _outline(model, outputs, wishes, labels, config)._replace(
        probe=probe,
        size=size,
        layout=picture.layout,
        channels=picture.channels,
        start=model._ends.starts[picture.number],
    )


def array_outline(runner: Runner, results: Mapping[str, Array], wishes: Wishes, labels: Labels) -> Outline:
    """For an input that is no picture. Only the shapes of its results count."""
    model = runner.model
    outputs = [
        Output(spec.name, y.shape, y.dtype.kind in "iu", ending)
        for spec, y, ending in zip(model.outputs, runner.reals(results), model._ends.endings, strict=True)
    ]
    return _outline(model, outputs, wishes, labels, Config())


def _outline(model: Model, outputs: list[Output], wishes: Wishes, labels: Labels, config: Config) -> Outline:
    labels, task, output_range = labels or dict(config.labels), wishes.task, wishes.output_range
    return Outline(outputs, model.metadata, model.format, labels, config.is_multi_label, task, output_range)
