"""The fast Fourier transform in float32."""

from __future__ import annotations

from pineon.native.base import Operator, TensorType, make


def has_small_factors(length: int) -> bool:
    for factor in (2, 3, 5, 7, 11, 13):
        while length and not length % factor:
            length //= factor
    return length == 1


def fourier(x: TensorType, turns: TensorType, y: TensorType) -> Operator:
    """The first bins of (rows, length, parts), as (rows, bins, 2). Real numbers need an even length.

    The second input is `exp(-2j * pi * n / length)`, as pairs.
    """
    return make("fourier", [x, turns], [y])
