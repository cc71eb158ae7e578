"""MediaPipe's face, palm and person detectors: a logit, and offsets of a box and some points, for each anchor."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import from_centres, joined, sigmoid, with_scores
from pineon.vision.families.grids import by_width, cell_count, spread_centres
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_NAMES = {16: "face", 18: "palm", 12: "person"}  # by the values of a box and its points
# The stride of each grid, and the anchors in each of its cells. For one size of input, no two make the same number.
_Layout = tuple[tuple[int, int], ...]
_LAYOUTS: tuple[_Layout, ...] = (((8, 2), (16, 6)), ((16, 2), (32, 6)), ((8, 2), (16, 2), (32, 6)), ((4, 1),))
# They are trained so that the background scores nearly a half, and MediaPipe keeps only what is above that.
_MIN_SCORE = float(np.nextafter(np.float32(0.5), np.float32(1)))
_BODY_MARGIN = 1.25  # by which MediaPipe widens a body's circle


def match(outline: Outline) -> Decoder | None:
    shapes, numbers = outline.shapes, by_width(outline.shapes)
    width = max(numbers, default=0)
    if width not in _NAMES or numbers.keys() != {1, width}:
        return None
    counts = {sum(shapes[n][1] for n in each) for each in numbers.values()}
    fitting = [each for each in _LAYOUTS if counts == {sum(n * cell_count(outline.size, [s]) for s, n in each)}]
    if not fitting:
        return None

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        scores = sigmoid(joined(outputs, numbers[1])[:, 0])
        rows = np.flatnonzero(scores >= least)
        offsets, centres = joined(outputs, numbers[width])[rows], _anchors(size, fitting[0])[rows]
        boxes = from_centres(np.hstack([centres + offsets[:, :2], offsets[:, 2:4]]))
        points = centres[:, None] + offsets[:, 4:].reshape(len(rows), width // 2 - 2, 2)
        return Candidates(boxes, scores[rows], np.zeros_like(rows), keypoints=with_scores(points))

    name = _NAMES[width]
    is_later_palm = name == "palm" and outline.size == (192, 192)
    return Decoder(
        f"MediaPipe's {name} detector",
        "keypoints",
        decode,
        Feeding(NORMALIZATIONS["unit" if is_later_palm else "signed"], fit="letterbox"),
        class_count=1,
        names={0: name},
        min_score=_MIN_SCORE,
        merging="blend",
        after_merging=_bodies if name == "person" else None,
    )


@functools.lru_cache(maxsize=4)
def _anchors(size: Pair, layout: _Layout) -> Array:
    """Their centres, as x and y."""
    return np.concatenate([spread_centres(size, stride).repeat(count, axis=0) for stride, count in layout])


def _bodies(found: Candidates) -> Candidates:
    """Its own box is the face's. Its first two points are the middle and the edge of a circle round the body."""
    assert found.keypoints is not None
    hips, edge = found.keypoints[:, 0, :2], found.keypoints[:, 1, :2]
    radius = _BODY_MARGIN * np.nan_to_num(np.linalg.norm(edge - hips, axis=1, keepdims=True))
    return found._replace(boxes=np.nan_to_num(np.hstack([hips - radius, hips + radius])))
