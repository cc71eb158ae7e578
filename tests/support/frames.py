"""Camera frames of noise, in each format."""

import numpy as np
from pineon.image import prepare

from support import guard

YUV = ("I420", "NV12", "YV12", "NV21", "YUYV", "UYVY", "YVYU", "VYUY")
PACKED = {"RGB": [0, 1, 2], "BGR": [2, 1, 0], "RGBX": [0, 1, 2, 0], "BGRX": [2, 1, 0, 1]}


def picture(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def yuv_frame(format, height, width, padding=0, matrix="bt601", full_range=False):
    """Noise, much of it out of gamut, and the RGB that the standards give for it."""
    rng = np.random.default_rng(width)
    stride, tall = width + padding, 1 if format.isalpha() else 2
    y = rng.integers(0, 256, (height, stride), np.uint8)
    u, v = rng.integers(0, 256, (2, height // tall, stride // 2), np.uint8)
    chroma = [v, u] if format in ("NV21", "YV12", "YVYU", "VYUY") else [u, v]
    pairs = np.stack(chroma, axis=-1).reshape(-1, stride)
    if format.isalpha():
        frame = np.stack([y, pairs] if format[0] == "Y" else [pairs, y], axis=-1)
    else:
        frame = np.concatenate([y, pairs if format[0] == "N" else np.stack(chroma).reshape(-1, stride)])
    kr, kb = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}[matrix]
    luma = y * 1.0 if full_range else np.maximum(y - 16.0, 0) * 255 / 219
    cb, cr = ((c.repeat(tall, 0).repeat(2, 1) - 128.0) * (1 if full_range else 255 / 224) for c in (u, v))
    red, blue = luma + 2 * (1 - kr) * cr, luma + 2 * (1 - kb) * cb
    green = (luma - kr * red - kb * blue) / (1 - kr - kb)
    return frame, np.stack([red, green, blue], axis=-1).clip(0, 255)[:, :width]


def guarded_prepare(frame, size, **options):
    expected, placement = prepare(frame, size, **options)
    for side in guard.SIDES:
        out = guard.empty(expected.shape, expected.dtype, side)
        prepare(guard.guarded(frame, side), size, out=out, **options)
        np.testing.assert_array_equal(out, expected)
    return expected[0], placement
