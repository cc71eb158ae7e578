"""Resizing by its definition: one axis at a time, with positions as exact fractions."""

import functools
import math
from fractions import Fraction

import numpy as np
from pineon.native import resize
from pineon.native.base import TensorType

HALF = Fraction(1, 2)


def _position(i, n, m, coordinates):
    if coordinates == "align_corners":
        return Fraction(i * (n - 1), m - 1) if m > 1 else Fraction(0)
    offset = HALF if coordinates == "half_pixel" else 0
    return (i + offset) * Fraction(n, m) - offset


def _keys(d, a=-0.75):
    return (a + 2) * d**3 - (a + 3) * d**2 + 1 if d <= 1 else a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a


def _taps(i, n, m, mode, coordinates):
    if mode == "area":
        start, end = Fraction(i * n, m), Fraction((i + 1) * n, m)
        return {j: (min(end, j + 1) - max(start, j)) * m / n for j in range(math.floor(start), math.ceil(end))}
    at = _position(i, n, m, coordinates)
    low = math.floor(at)
    if mode == "nearest":
        return {low if coordinates == "asymmetric" else math.floor(at + HALF): 1}
    if mode == "bilinear":
        return {low: low + 1 - at, low + 1: at - low}
    return {j: _keys(float(abs(j - at))) for j in range(low - 1, low + 3)}


@functools.cache
def _table(n, m, mode, coordinates, border):
    taps = [list(_taps(i, n, m, mode, coordinates).items()) for i in range(m)]
    indices, weights = np.zeros((2, max(map(len, taps)), m))
    for i, pairs in enumerate(taps):
        for tap, (j, weight) in enumerate(pairs):
            if 0 <= j < n or border != "constant":
                indices[tap, i], weights[tap, i] = min(max(j, 0), n - 1), weight
    return indices.astype(int), weights


def resized(x, size, mode="bilinear", coordinates="half_pixel", border="replicate", value=0):
    """(..., H, W, C) in float64, not rounded."""
    y = x.astype(np.float64) - value
    for axis, m in zip((-3, -2), size, strict=True):
        indices, weights = _table(y.shape[axis], m, mode, coordinates, border)
        y = sum(y.take(j, axis) * w.reshape(-1, *[1] * (-1 - axis)) for j, w in zip(indices, weights, strict=True))
    return y + value


def resize_operator(x, size, mode):
    """The native operator that `pineon.resize` would use, for a `TensorType`."""
    y = TensorType((x.shape[0], *size, x.shape[3]), x.dtype)
    mode = {"bilinear": "linear", "bicubic": "cubic"}.get(mode, mode)
    return resize.resize(x, y, mode=mode, coordinates="half_pixel", rounding="round_prefer_ceil")
