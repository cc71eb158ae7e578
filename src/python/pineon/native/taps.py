"""Resampling one axis at given positions, as a table of which inputs each output takes and how much of each."""

from __future__ import annotations

import numpy as np

from pineon import _native
from pineon.native.base import Array
from pineon.records import NamedTuple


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


def picked(inputs: int, indices: Array) -> Taps:
    """One tap at each index, or at the edge nearest to it."""
    return Taps(*_native.taps(inputs, indices, False))


def linear(inputs: int, positions: Array) -> Taps:
    return Taps(*_native.taps(inputs, positions, True))
