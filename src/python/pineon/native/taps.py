"""Every way of resampling one axis, as a table of which inputs each output takes and how much of each."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pineon.native.base import Array


class Taps(NamedTuple):
    indices: Array  # int32 (outputs, taps)
    weights: Array  # float32 (outputs, taps)

    def part(self, outputs: slice) -> Taps:
        return Taps(self.indices[outputs], self.weights[outputs])

    def shifted(self, by: int) -> Taps:
        return Taps(self.indices + np.int32(by), self.weights)

    def paired(self) -> Taps:
        """One tap as two, the second of no weight."""
        if self.indices.shape[1] != 1:
            return self
        return Taps(self.indices.repeat(2, axis=1), self.weights * np.array([1, 0], np.float32))

    def is_bilinear(self) -> bool:
        """Whether each output lies between two neighbours."""
        if self.indices.shape[1] > 2:
            return False
        gaps = self.indices[:, -1] - self.indices[:, 0]
        return bool(gaps.min() >= 0 and gaps.max() <= 1 and self.weights.min() >= 0)


def positions(inputs: int, outputs: int, coordinates: str) -> Array:
    """Where each output samples. Each is one division of exact integers, so ties come out as exact halves."""
    steps = np.arange(outputs, dtype=np.float64)
    if coordinates == "align_corners":
        return steps * (inputs - 1) / max(outputs - 1, 1)
    start = inputs - outputs if coordinates == "half_pixel" else 0
    return (steps * (2 * inputs) + start) / (2 * outputs)


def picked(inputs: int, indices: Array) -> Taps:
    """One tap at each index, or at the edge nearest to it."""
    column = np.minimum(np.maximum(indices, 0), inputs - 1).astype(np.int32).reshape(-1, 1)
    return Taps(column, np.ones(column.shape, np.float32))


def identity(size: int) -> Taps:
    return picked(size, np.arange(size))


def _table(inputs: int, indices: Array, weights: Array) -> Taps:
    """Replicates the edges. A tap of no weight is pointed at the heaviest, so that it cannot bring in a NaN."""
    indices = np.minimum(np.maximum(indices, 0), inputs - 1).astype(np.int32)
    used = weights != 0
    if not used.all():
        heaviest = indices[np.arange(len(indices)), np.abs(weights).argmax(axis=1)]
        wanted = used.any(axis=0)
        indices, weights = np.where(used, indices, heaviest[:, None])[:, wanted], weights[:, wanted]
    return Taps(np.ascontiguousarray(indices), np.ascontiguousarray(weights, np.float32))


def linear(inputs: int, at: Array) -> Taps:
    """`filtered` with a triangle, in fewer steps: this one is on the path of every new camera region."""
    at = np.minimum(np.maximum(at, 0), inputs - 1)
    indices, weights = np.empty((len(at), 2), np.int32), np.empty((len(at), 2), np.float32)
    indices[:, 0], indices[:, 1] = at, np.ceil(at)
    weights[:, 1] = fractions = at - indices[:, 0]
    weights[:, 0] = 1 - fractions
    return Taps(indices, weights) if fractions.any() else picked(inputs, at)


def triangle(distance: Array) -> Array:
    return np.asarray(np.maximum(1 - distance, 0))


def cubic(a: float) -> Callable[[Array], Array]:
    """Keys' kernel, factored so that it is exactly 0 at whole distances."""

    def weigh(d: Array) -> Array:
        return np.where(d <= 1, (d - 1) * ((a + 2) * d * d - d - 1), np.where(d < 2, a * (d - 1) * (d - 2) ** 2, 0))

    return weigh


def filtered(
    inputs: int, at: Array, kernel: Callable[[Array], Array], radius: int, *, widen: float = 1, inside: bool = False
) -> Taps:
    """A kernel of the distance, stretched by `widen`. With `inside`, taps beyond the edges count for nothing."""
    reach = math.ceil(radius * widen)
    indices = np.floor(at)[:, None] + np.arange(1 - reach, reach + 1)
    weights = kernel(np.abs(indices - at[:, None]) / widen)
    if inside:
        kept = np.where((indices >= 0) & (indices < inputs), weights, 0)
        weights = np.where(kept.sum(axis=1, keepdims=True) != 0, kept, weights)
    return _table(inputs, indices, weights / weights.sum(axis=1, keepdims=True))


def area(inputs: int, outputs: int, *, first_two: bool) -> Taps:
    """The share of each output's cell that each input covers.

    With `first_two`, the second input stands in for all later ones: OpenCV does that if either axis is enlarged.
    """
    starts = np.arange(outputs, dtype=np.int64)[:, None] * inputs  # in units of 1 / outputs of an input
    indices = starts // outputs + np.arange(2 if first_two else -(-inputs // outputs) + 1)
    ends = np.minimum((indices + 1) * outputs, starts + inputs)
    if first_two:
        ends[:, 1:] = starts + inputs
    return _table(inputs, indices, np.diff(ends, axis=1, prepend=starts) / inputs)
