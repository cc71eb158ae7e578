"""What a family of models is asked, what it answers, and the arithmetic that several share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair, ceil_div
from pineon.vision.names import Levels
from pineon.vision.scene import Map

Shape = tuple[int | None, ...]
_SLACK = 0.02  # for quantised scores


class Outline(NamedTuple):
    """What is known of a model before it sees a frame."""

    shapes: Sequence[Shape]  # of its outputs
    size: tuple[int | None, int | None]  # of its input
    metadata: Mapping[str, str]
    probe: Callable[[], Sequence[Array]]  # its outputs for a blank picture, where shapes do not settle a question


class Recipe(NamedTuple):
    """How a family's models take a picture."""

    mean: Levels
    std: Levels
    to: str = "RGB"
    fit: str = "stretch"
    fill: int = 0
    is_stated: bool = False  # by the model's metadata


class Question(NamedTuple):
    outputs: Sequence[Array]  # in real numbers
    size: Pair
    is_grey: bool  # the input
    task: str  # or "auto"
    min_score: float
    may_raise_min_score: bool  # since the user gave none
    metadata: Mapping[str, str]
    label_count: int


class Candidates(NamedTuple):
    """Objects in the input's pixels, in any order. Those below the least score may be left out."""

    boxes: Array  # (N, 4): x0, y0, x1, y1
    scores: Array
    classes: Array
    class_count: int | None = None
    merging: str = "suppress"  # overlapping boxes; or "blend" them, or "none" if the model has seen to that
    post_processed: bool = False  # by TFLite's operator
    names: Mapping[int, str] = {}  # for when there are no labels
    keypoints: Array | None = None  # (N, K, 3): x, y and a score
    corners: Array | None = None  # (N, 4, 2), for rotated boxes
    coefficients: Array | None = None  # (N, M), by which the prototypes add up to each object's mask
    prototypes: Array | None = None  # (M, height, width)


class Scores(NamedTuple):
    values: Array  # for each class


class Dense(NamedTuple):
    task: str
    map: Map
    class_count: int | None = None


Answer = Candidates | Scores | Dense


class Family(NamedTuple):
    """Each function gives None for a model that is not of the family."""

    tasks: tuple[str, ...]
    read: Callable[[Question], Answer | None]
    recipe: Callable[[Outline], Recipe | None] = lambda _: None


def are_fractions(values: Array) -> bool:
    return bool(values.min(initial=0) >= -_SLACK and values.max(initial=0) <= 1 + _SLACK)


def add_up_to_one(values: Array, axis: int = -1) -> bool:
    return are_fractions(values) and bool((np.abs(values.sum(axis) - 1) < _SLACK).all())


def are_whole(values: Array) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def from_centres(centred: Array) -> Array:
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def around(points: Array) -> Array:
    """The boxes that hold sets of points (N, K, 2)."""
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def with_scores(points: Array) -> Array:
    """For points (N, K, 2) from a model that does not say how sure it is of each."""
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=2)


def best_classes(scores: Array, least: float) -> tuple[Array, Array, Array]:
    """The rows of (N, classes) whose best score reaches `least`, with that score and its class."""
    best = scores.max(axis=1)
    rows = np.flatnonzero(best >= least)
    return rows, best[rows], scores[rows].argmax(axis=1)


def cell_count(size: Pair, strides: Iterable[int]) -> int:
    return sum(ceil_div(size[0], stride) * ceil_div(size[1], stride) for stride in strides)


def cells(size: Pair, strides: Sequence[int], numbers: Array) -> tuple[Array, Array]:
    """The x, y and the stride of some cells, which are numbered row by row through one grid after another."""
    starts = np.cumsum([0, *(cell_count(size, [stride]) for stride in strides)])
    grids = np.searchsorted(starts, numbers, side="right") - 1
    own = np.array(strides)[grids]
    y, x = np.divmod(numbers - starts[grids], -(-size[1] // own))
    return np.stack([x, y], axis=1), own[:, None]


def joined_by_width(outputs: Sequence[Array]) -> dict[int, Array]:
    """Outputs (1, N, width), one for each grid, as one table for each width, with the finest grid first."""
    if not all(y.ndim == 3 and len(y) == 1 for y in outputs):
        return {}
    ranked = sorted((y[0] for y in outputs), key=len, reverse=True)
    return {width: np.concatenate([y for y in ranked if y.shape[1] == width]) for width in {y.shape[1] for y in ranked}}


def widths_of(shapes: Iterable[Shape]) -> list[int]:
    """The sorted last sizes of outputs that all have three axes, or nothing."""
    widths = [shape[2] if len(shape) == 3 else None for shape in shapes]
    return [] if None in widths else sorted(filter(None, widths))
