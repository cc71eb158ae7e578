"""Which keypoints are joined when they are drawn."""

from __future__ import annotations

import itertools

FAINTEST_POINT = 0.2  # the least score of a point that is taken as seen

Colour = tuple[int, int, int]
_LEFT, _RIGHT, _MIDDLE = (0, 200, 255), (255, 140, 40), (255, 255, 255)

_Paths = dict[tuple[int, ...], Colour]

_BODY: _Paths = {(0, 1, 3): _LEFT, (0, 2, 4): _RIGHT, (5, 6): _MIDDLE, (11, 12): _MIDDLE}
_BODY |= {(9, 7, 5, 11, 13, 15): _LEFT, (10, 8, 6, 12, 14, 16): _RIGHT}
_HAND: _Paths = {(0, *range(first, first + 4)): _LEFT for first in range(1, 21, 4)}
_PALM: _Paths = {(0, 1, 2, 3, 4, 0, 5, 6): _LEFT}
_POSE: _Paths = {(0, 2, 7): _LEFT, (0, 5, 8): _RIGHT, (11, 12): _MIDDLE, (23, 24): _MIDDLE}
_POSE |= {(19, 15, 13, 11, 23, 25, 27, 29, 31, 27): _LEFT, (20, 16, 14, 12, 24, 26, 28, 30, 32, 28): _RIGHT}
_PATHS = {17: _BODY, 33: _POSE, 21: _HAND, 7: _PALM}


def limbs(points: int) -> list[tuple[int, int, Colour]]:
    """For COCO's 17 points of a body and MediaPipe's 33, and for a hand's 21 and a palm's 7."""
    return [(*ends, colour) for path, colour in _PATHS.get(points, {}).items() for ends in itertools.pairwise(path)]
