"""The front end of audio models: Fourier transforms, windows and mel filters.

A short transform is a product with a matrix of waves, and a long one an FFT made of such products.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.definitions._arguments import scalar
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.definitions.sequence.fourier import LONGEST_DIRECT
from pineon.errors import ShapeError
from pineon.native.movement import Loop, remap
from pineon.native.types import FLOAT32, FLOAT64, Array
from pineon.weights.weight import derived


def _positive(b: Builder, name: str, x: Tensor) -> int:
    value = int(scalar(b, name, x))
    if value < 1:
        raise ShapeError(f"{name} must be positive, not {value}")
    return value


def _parts(x: Tensor) -> int:
    if x.rank < 2 or x.shape[-1] not in (1, 2):
        raise ShapeError(f"a signal's last axis is 1 if it is real and 2 if it is complex, but its shape is {x.shape}")
    return x.shape[-1]


def _waves(b: Builder, samples: int, parts: int, bins: int, length: int, sign: int) -> Array:
    """(samples, parts, bins, 2): what each part of each sample adds to each bin."""
    b.reserve(TensorType((samples * bins * 6 + 4 * length,), FLOAT32))
    turn = sign * 2 * np.pi / length * np.arange(length)
    cos, sin = np.cos(turn), np.sin(turn)
    for wave in (cos, sin):
        wave[np.abs(wave) < 1e-14] = 0
    table = np.array([[cos, sin], [-sin, cos]], FLOAT32)[:parts].transpose(2, 0, 1)
    waves: Array = table[np.outer(np.arange(samples), np.arange(bins)) % length].transpose(0, 2, 1, 3)
    return waves


def _transform(b: Builder, x: Tensor, waves: Array) -> Tensor:
    """Along the last axis but one."""
    samples, parts, *results = waves.shape
    rows = b.reshape(b.slice(x, -2, 0, samples), (math.prod(x.shape[:-2]), samples * parts))
    matrix = b.constant(waves.reshape(samples * parts, math.prod(results)).astype(x.dtype))
    return b.reshape(b.apply("MatMul", rows, matrix), (*x.shape[:-2], *results))


@define("DFT", inline=True, growth="sum")
def dft(
    b: Builder,
    x: Tensor,
    dft_length: Tensor | None = None,
    axis: Tensor | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    parts, last = _parts(x), x.rank - 2
    along = last if axis is None else x.axis(scalar(b, "axis", axis))
    if along > last:
        raise ShapeError(f"axis {along} of shape {x.shape} holds the parts of complex numbers")
    size, to_real = x.shape[along], inverse and onesided
    length = (2 * size - 2 if to_real else size) if dft_length is None else _positive(b, "dft_length", dft_length)
    if length < 1:
        raise ShapeError(f"axis {along} of shape {x.shape} is too short to transform")
    if length == size == 1 and parts == 2 and not to_real:
        return x
    half = length // 2 + 1
    order = list(range(x.rank))
    order[along], order[last] = last, along
    x, length = b.apply("Transpose", x, perm=tuple(order)), int(length)
    if length > LONGEST_DIRECT:
        y = b.apply("FFT", x, length=length, inverse=bool(inverse), onesided=bool(onesided))
        return b.apply("Transpose", y, perm=tuple(order))
    size, half = int(size), int(half)
    if to_real:  # each bin but the first and the middle one stands for its mirror image too
        samples = min(size, half)
        counts = np.where(2 * np.arange(samples) % length, 2, 1).astype(FLOAT32)
        waves = _waves(b, samples, parts, length, length, 1)[..., :1] * counts[:, None, None, None]
    else:
        waves = _waves(b, min(size, length), parts, half if onesided else length, length, 1 if inverse else -1)
    y = _transform(b, x, waves / length if inverse else waves)
    return b.apply("Transpose", y, perm=tuple(order))


@define("Frames")
def frames_of(b: Builder, x: Tensor, *, length: int, step: int) -> Tensor:
    """From (batch, samples, parts) to (batch, frames, length, parts)."""
    batch, samples, parts = x.shape
    y = TensorType((batch, (samples - length) // step + 1, length, parts), x.dtype)
    loops = [Loop(batch, 0), Loop(y.shape[1], 1, step), Loop(length, 1), Loop(parts, 2)]
    return b.emit(lambda: remap(x.type, y, x.shape, loops), [x], y)


@define("STFT", inline=True, growth="sum")
def stft(
    b: Builder,
    x: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    """For short frames a strided convolution, with a wave for each output channel."""
    x = b.reshape(x, (*x.shape, 1)) if x.rank == 2 else x
    parts, step = _parts(x), _positive(b, "frame_step", frame_step)
    length = _positive(b, "frame_length", frame_length) if frame_length else window.size if window else x.shape[1]
    if x.rank != 3 or not 1 <= length <= x.shape[1] or (window and window.shape != (length,)):
        raise ShapeError(f"frames of {length} samples do not fit the window, or a signal of shape {x.shape}")
    length = int(length)
    if length > LONGEST_DIRECT or (window and not window.known):
        frames = b.apply("Frames", x, length=length, step=step)
        frames = b.apply("Mul", frames, b.reshape(window, (length, 1))) if window else frames
        return b.apply("DFT", frames, onesided=onesided)
    bins = length // 2 + 1 if onesided else length
    waves = _waves(b, length, parts, bins, length, -1)
    if window:
        waves = waves * b.value(window)[:, None, None, None]
    filters = waves.transpose(2, 3, 0, 1).reshape(2 * bins, 1, length, parts).astype(x.dtype)
    weights = b.constant(derived(filters, "waves", filters.shape, x.dtype, window and b.weight(window)))
    y = b.apply("Conv", b.reshape(x, (x.shape[0], 1, *x.shape[1:])), weights, strides=(1, step), layout="NHWC")
    return b.reshape(y, (x.shape[0], y.shape[2], bins, 2))


@define("HannWindow", "BlackmanWindow")
def cosine_window(b: Builder, size: Tensor, *, periodic: int = 1, output_datatype: np.dtype[Any] = FLOAT32) -> Tensor:
    terms = (0.5, -0.5) if b.op == "HannWindow" else (0.42, -0.5, 0.08)
    return _sum_of_cosines(b, size, periodic, output_datatype, terms)


@define("HammingWindow")
def hamming_window(
    b: Builder,
    size: Tensor,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    periodic: int = 1,
    output_datatype: np.dtype[Any] = FLOAT32,
) -> Tensor:
    return _sum_of_cosines(b, size, periodic, output_datatype, (alpha, -beta))


def _sum_of_cosines(b: Builder, size: Tensor, periodic: int, dtype: np.dtype[Any], terms: tuple[float, ...]) -> Tensor:
    count = _positive(b, "size", size)
    b.reserve(TensorType((4, count), FLOAT64))
    angles = 2 * np.pi / max(count - (not periodic), 1) * np.arange(count)
    with np.errstate(all="ignore"):
        return b.constant(np.asarray(sum(term * np.cos(n * angles) for n, term in enumerate(terms))).astype(dtype))


@define("MelWeightMatrix")
def mel_weight_matrix(
    b: Builder,
    num_mel_bins: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    lower_edge_hertz: Tensor,
    upper_edge_hertz: Tensor,
    *,
    output_datatype: np.dtype[Any] = FLOAT32,
) -> Tensor:
    """Triangles whose corners are evenly spaced in mels, and rounded down to whole bins."""
    filters, length = _positive(b, "num_mel_bins", num_mel_bins), _positive(b, "dft_length", dft_length)
    rate = _positive(b, "sample_rate", sample_rate)
    edges = scalar(b, "lower_edge_hertz", lower_edge_hertz), scalar(b, "upper_edge_hertz", upper_edge_hertz)
    if not 0 <= edges[0] < edges[1] <= rate:
        raise ShapeError(f"the edges {edges} must rise, from 0 to at most the sample rate, {rate}")
    b.reserve(TensorType((4, length // 2 + 1, filters + 2), FLOAT64))
    low, high = (math.log10(1 + hertz / 700) for hertz in edges)
    corners = (length + 1) * 700 * (10 ** (low + (high - low) / (filters + 2) * np.arange(filters + 2)) - 1) // rate
    left, peak, right, bins = corners[:-2], corners[1:-1], corners[2:], np.arange(length // 2 + 1)[:, None]
    slopes = np.where(
        bins < peak, (bins - left) / np.maximum(peak - left, 1), (right - bins) / np.maximum(right - peak, 1)
    )
    return b.constant(np.where(bins == peak, 1, np.maximum(slopes, 0)).astype(output_datatype))
