"""The fast Fourier transform at any length. A complex tensor has a last axis of two.

float32 has a kernel for lengths with small factors. Otherwise Cooley and Tukey's split takes off one factor at a time,
as a matrix product. A length with a large prime factor becomes a convolution of a smooth length, by Bluestein's chirp.
"""

from __future__ import annotations

import math

import numpy as np

from pineon.definitions._maths import compute
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.native import fourier as native
from pineon.native.base import Array

LONGEST_DIRECT = 256
_LARGEST_RADIX = 64


def _turns(numerators: Array, denominator: int) -> Array:
    turns: Array = np.exp(-2j * np.pi / denominator * (numerators % denominator))
    return turns


def _as_matrix(b: Builder, waves: Array, like: Tensor) -> Tensor:
    """Complex (..., inputs, outputs) as the real matrix for inputs of as many parts as `like` has."""
    blocks = np.stack([np.stack([waves.real, waves.imag], -1), np.stack([-waves.imag, waves.real], -1)], -3)
    matrix = blocks[..., : like.shape[-1], :, :].reshape(*waves.shape[:-2], -1, 2 * waves.shape[-1])
    return b.constant(matrix.astype(like.dtype))


def _times(b: Builder, x: Tensor, factors: Array) -> Tensor:
    """By complex constants."""
    pairs = np.stack([factors.real, factors.imag], -1).astype(x.dtype)
    if x.shape[-1] == 1:
        return b.apply("Mul", x, b.constant(pairs))
    swapped = b.apply(
        "Mul",
        b.apply("Gather", x, b.sizes([1, 0]), axis=-1),
        b.constant(pairs[..., [1, 1]] * np.array([-1, 1], x.dtype)),
    )
    return compute(b, "multiply_add", x, b.constant(pairs[..., [0, 0]]), swapped)


def _radix(length: int) -> int:
    """The factor to take off next, or 0 if there is only a large prime left."""
    stages = max(math.ceil(math.log(length, _LARGEST_RADIX) - 1e-9), 1)
    factors = [n for n in range(2, min(length, LONGEST_DIRECT) + 1) if not length % n]
    return min(factors, key=lambda n: abs(math.log(n) - math.log(length) / stages), default=0)


def _is_smooth(length: int) -> bool:
    while length > 1 and (radix := _radix(length)):
        length //= radix
    return length == 1


def _forward(b: Builder, x: Tensor, bins: int | None = None) -> Tensor:
    """Of (rows, length, parts), where the length is smooth. It may give more than the first `bins`."""
    rows, length, parts = x.shape[0], int(x.shape[1]), int(x.shape[2])
    if x.dtype == np.float32 and native.has_small_factors(length):
        x = b.apply("Pad", x, b.sizes([0, 0, 0, 0, 0, 1])) if parts == 1 and length % 2 else x
        turns = b.constant(_turns(np.arange(length), length).astype(np.complex64).view(np.float32))
        spectra = TensorType((rows, bins or length, 2), x.dtype)
        return b.emit(lambda: native.fourier(x.type, turns.type, spectra), [x, turns], spectra)
    radix = _radix(length)
    rest, steps = length // radix, np.arange(radix)
    columns = b.apply("Transpose", b.reshape(x, (rows, radix, rest, parts)), perm=(0, 2, 1, 3))
    waves = _as_matrix(b, _turns(np.outer(steps, steps), radix), x)
    y = b.reshape(b.apply("MatMul", b.reshape(columns, (rows * rest, radix * parts)), waves), (rows, rest, radix, 2))
    if rest > 1:
        y = b.apply("Transpose", _times(b, y, _turns(np.outer(np.arange(rest), steps), length)), perm=(0, 2, 1, 3))
        y = b.reshape(_forward(b, b.reshape(y, (rows * radix, rest, 2))), (rows, radix, rest, 2))
        y = b.apply("Transpose", y, perm=(0, 2, 1, 3))
    return b.reshape(y, (rows, length, 2))


def _with_length(b: Builder, x: Tensor, length: int) -> Tensor:
    return b.apply("Pad", x, b.sizes([0, 0, 0, 0, length - x.shape[1], 0]))


def _conjugate(b: Builder, x: Tensor, scale: float = 1) -> Tensor:
    return b.apply("Mul", x, b.constant(np.array([scale, -scale][: x.shape[-1]], x.dtype)))


def _by_chirp(b: Builder, x: Tensor) -> Tensor:
    length = x.shape[1]
    padded = 1 << (2 * length - 2).bit_length()
    b.reserve(TensorType((16, padded), x.dtype))
    chirp = _turns(np.arange(length, dtype=np.int64) ** 2, 2 * length)
    kernel = np.zeros(padded, complex)
    kernel[:length], kernel[padded - length + 1 :] = chirp.conj(), chirp[:0:-1].conj()
    spectrum = _times(b, _forward(b, _with_length(b, _times(b, x, chirp), padded)), np.fft.fft(kernel) / padded)
    convolved = _conjugate(b, b.slice(_forward(b, _conjugate(b, spectrum)), 1, 0, length))
    return _times(b, convolved, chirp)


@define("FFT")
def fft(b: Builder, x: Tensor, *, length: int, inverse: bool, onesided: bool) -> Tensor:
    """Along the last axis but one, which is cut or padded to `length`. The one-sided inverse gives real numbers."""
    b.reserve(TensorType((16, length), x.dtype))
    outer, half = x.shape[:-2], length // 2 + 1
    y = b.reshape(x, (math.prod(outer), *x.shape[-2:]))
    if inverse and onesided:  # each bin but the first and the middle one stands for its mirror image too
        counts = np.where(2 * np.arange(half) % length, 2, 1).astype(x.dtype)
        y = b.apply("Mul", _with_length(b, y, half), b.constant(counts[:, None]))
    y = _with_length(b, _conjugate(b, y) if inverse else y, length)
    y = _forward(b, y, half if onesided and not inverse else None) if _is_smooth(length) else _by_chirp(b, y)
    if onesided:
        y = b.slice(y, 2, 0, 1) if inverse else b.slice(y, 1, 0, half)
    return b.reshape(_conjugate(b, y, 1 / length) if inverse else y, (*outer, *y.shape[1:]))
