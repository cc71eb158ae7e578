"""Outputs that are images: mattes, class maps, depth and pictures."""

from __future__ import annotations

import numpy as np

from pineon.native.base import Array
from pineon.ops.resize import resize
from pineon.vision.errors import AmbiguousTaskError
from pineon.vision.families.base import Dense, Family, Question, add_up_to_one, are_fractions, sigmoid
from pineon.vision.scene import Map

_COARSEST = 16  # input pixels to one of a map's


def as_image(question: Question) -> Array | None:
    """The first output as (height, width, channels), if two of its axes have the proportions of the input."""
    y, (height, width) = question.outputs[0], question.size
    if y.ndim not in (3, 4) or len(y) != 1:
        return None
    candidates = [y[0, :, :, None]] if y.ndim == 3 else [y[0], y[0].transpose(1, 2, 0)]
    best = min(candidates, key=lambda m: (abs(m.shape[0] * width - m.shape[1] * height), m.shape[2]))
    fits = abs(best.shape[0] * width - best.shape[1] * height) <= max(height, width)
    return best if question.task != "auto" or (fits and best.shape[0] * _COARSEST >= height) else None


def read_mask(question: Question) -> Dense | None:
    if (values := as_image(question)) is None:
        return None
    channels, insists = values.shape[2], question.task != "auto"
    is_enlarged = len(values) > question.size[0]
    if not insists and (is_enlarged or (channels == 3 and not add_up_to_one(values))):
        return None
    if channels == 1 and values.dtype.kind != "f":
        return Dense("mask", Map(values[..., 0].astype(np.int64)))
    if channels == 1:
        if not (are_fractions(values) or insists):
            return None
        return Dense(
            "mask", Map(np.nan_to_num(values if are_fractions(values) else sigmoid(values))[..., 0].clip(0, 1))
        )
    if not insists and len(question.outputs) > 1:
        return None
    if len(values) < question.size[0] and values.dtype == np.float32:  # so that the classes' edges are smooth
        values = resize(values, question.size)
    return Dense("mask", Map(values.argmax(axis=2)), channels)


def read_depth(question: Question) -> Dense | None:
    if (values := as_image(question)) is None or values.shape[2] != 1:
        return None
    if question.task == "auto":
        if question.is_grey or len(values) > question.size[0]:
            return None
        if values.min() < -abs(values.max()) / 4:
            raise AmbiguousTaskError(
                f"the model gives one value for each pixel, from {values.min():.3g} to {values.max():.3g}, which could "
                "be a mask's logits, depth or a grey picture; choose mask, depth or picture"
            )
    return Dense("depth", Map(values[..., 0].astype(np.float32, copy=False)))


def read_picture(question: Question) -> Dense | None:
    if (values := as_image(question)) is None or values.shape[2] not in (1, 3):
        return None
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = np.percentile(finite, [1, 99])
    black, white = (0.0, 255.0) if high > 4 else (-1.0, 1.0) if low < -0.25 else (0.0, 1.0)
    # One channel is a grey picture only if it keeps to a picture's range, and uses it.
    is_grey = low > -0.05 * white and white / 4 < high <= 1.02 * white and finite.max() <= 1.2 * white
    if values.shape[2] == 1 and not is_grey and finite.min() < finite.max():
        black, white = float(finite.min()), float(finite.max())
    levels = np.rint((np.nan_to_num(values).clip(black, white) - black) * (255 / (white - black))).astype(np.uint8)
    return Dense("picture", Map(levels[..., 0] if values.shape[2] == 1 else levels))


MASKS, DEPTHS, PICTURES = (
    Family(("mask",), read_mask),
    Family(("depth",), read_depth),
    Family(("picture",), read_picture),
)
