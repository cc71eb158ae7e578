"""One vector that stands for the whole picture. Nothing tells it from logits, so it is read so only when asked."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Decoder, Vector
from pineon.vision.outline import Outline

_FAMILY = "a model that gives an embedding"


def match(outline: Outline) -> Decoder | None:
    vectors = [n for n, shape in enumerate(outline.shapes) if math.prod(shape) == max(shape, default=1) > 1]
    if outline.task != "embedding" or not vectors:
        return None
    if len(vectors) > 1:
        names = ", ".join(repr(outline.outputs[n].name) for n in vectors)
        return Decoder(
            _FAMILY, "embedding", None, doubt=f"any of {names} could be the embedding; keep one with outputs="
        )

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Vector:
        return Vector(outputs[vectors[0]].ravel().astype(np.float32))

    return Decoder(_FAMILY, "embedding", decode)
