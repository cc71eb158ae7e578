"""The grids of cells over which detectors lay their candidates."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair, ceil_div
from pineon.vision.outline import Shape

Strides = tuple[int, ...]
USUAL_STRIDES: tuple[Strides, ...] = ((8, 16, 32), (8, 16, 32, 64))


def cell_count(size: Pair, strides: Iterable[int]) -> int:
    return sum(ceil_div(size[0], stride) * ceil_div(size[1], stride) for stride in strides)


def strides_for(size: Pair, count: int) -> Strides | None:
    """The usual strides that give so many cells."""
    return next((strides for strides in USUAL_STRIDES if cell_count(size, strides) == count), None)


def cells(size: Pair, strides: Sequence[int], numbers: Array) -> tuple[Array, Array]:
    """The x, y and the stride of some cells, which are numbered row by row through one grid after another."""
    starts = np.cumsum([0, *(cell_count(size, [stride]) for stride in strides)])
    grids = np.searchsorted(starts[:-1], numbers, side="right") - 1
    own = np.array(strides)[grids]
    y, x = np.divmod(numbers - starts[grids], -(-size[1] // own))
    return np.stack([x, y], axis=1), own[:, None]


def spread_centres(size: Pair, stride: int) -> Array:
    """The x and y of a grid's cells, where they share the input evenly even if the stride does not divide it."""
    rows, columns = ((np.arange(ceil_div(n, stride)) + 0.5) * n / ceil_div(n, stride) for n in size)
    return np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)


def by_width(shapes: Sequence[Shape]) -> dict[int, list[int]]:
    """The numbers of the outputs of each width, the finest grid's first, if all are (1, N, width)."""
    if not all(len(shape) == 3 and shape[0] == 1 for shape in shapes):
        return {}
    numbers: dict[int, list[int]] = {}
    for number in sorted(range(len(shapes)), key=lambda n: -shapes[n][1]):
        numbers.setdefault(shapes[number][2], []).append(number)
    return numbers
