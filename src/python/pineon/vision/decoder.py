"""What a family makes of a model: its task, how it is fed, and how its outputs are read. No frame changes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from pineon.graph.ends import Interval
from pineon.native.base import Array
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair
from pineon.vision.names import Levels
from pineon.vision.scene import Map


class Feeding(NamedTuple):
    """How a model takes a picture."""

    levels: tuple[Levels, Levels] | None = None  # the mean and deviation, in the order of `to`, if they are known
    to: str = "RGB"
    fit: str = "stretch"
    fill: int = 0
    border: str = "constant"  # where a roi leaves the frame, unless the user gives a fill
    size: Pair | None = None  # for an input that takes any. A letterbox is only as much of it as the picture needs
    step: int = 32  # of which free sides are multiples. Most networks halve their input five times
    share: float = 1.0  # of each side of the frame, about its middle, that a crop is taken from
    longest: int | None = None  # a limit on the longer side. With it, `size` is only for the shorter


class Candidates(NamedTuple):
    """Objects in the input's pixels, in any order. Those below the least score may be left out."""

    boxes: Array  # (N, 4): x0, y0, x1, y1
    scores: Array
    classes: Array
    keypoints: Array | None = None  # (N, K, 3): x, y and a score
    corners: Array | None = None  # (N, 4, 2), for rotated boxes
    coefficients: Array | None = None  # (N, M), by which the prototypes add up to each object's mask
    prototypes: Array | None = None  # (M, height, width)


class Scores(NamedTuple):
    values: Array  # a probability for each class


class Vector(NamedTuple):
    values: Array


Answer = Candidates | Scores | Vector | Map
# From one picture's outputs in real numbers, the input's size, and the least score that is wanted.
Decode = Callable[[Sequence[Array], Pair, float], Answer]


class Decoder(NamedTuple):
    family: str  # as messages call it
    task: str
    decode: Decode | None  # None leaves the outputs raw
    feeding: Feeding = Feeding()
    class_count: int | None = None
    names: Mapping[int, str] = {}  # for when there are no labels
    is_stated: bool = False  # the model's metadata names its family, which counts for more than any likeness
    doubt: str = ""  # what the outputs could mean, where only `task` can choose
    min_score: float = 0.3
    merging: str = "suppress"  # overlapping boxes; or "blend" them, or "none" if the model has seen to that
    after_merging: Callable[[Candidates], Candidates] | None = None
    skips_background: bool = False  # its classes are counted from the first that is no background
    may_skip_numbers: bool = False  # as COCO's own do, and it does not say how many it has
    picture_range: Interval | None = None  # the black and the white of what it makes, where they are not its input's


def in_doubt(family: str, doubt: str, tasks: Sequence[str]) -> Decoder:
    choices = " or ".join(f"task={task!r}" for task in tasks)
    return Decoder(family, "raw", None, doubt=f"{doubt}; give {choices}")
