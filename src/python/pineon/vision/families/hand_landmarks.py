"""MediaPipe's hand landmarks, for a picture that is cropped to one hand: x, y and z of 21 points, and its presence.

Later models add which hand it is, and the same points in metres.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder, Feeding
from pineon.vision.families.arithmetic import are_pixels, around, as_scores, with_scores
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

_LENGTH = 3 * 21


def match(outline: Outline) -> Decoder | None:
    lengths = [math.prod(shape) for shape in outline.shapes]
    if sorted(lengths) not in ([1, _LENGTH], [1, 1, _LENGTH], [1, 1, _LENGTH, _LENGTH]):
        return None
    in_pixels = [n for n, length in enumerate(lengths) if length == _LENGTH and are_pixels(outline.probe()[n])]
    if len(in_pixels) != 1:
        return None
    # Converters change the order. A blank picture shows no hand, and is as likely a left one as a right.
    presence = min((n for n, length in enumerate(lengths) if length == 1), key=lambda n: outline.probe()[n].item())
    is_logit = not outline.outputs[presence].holds_fractions

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        points = outputs[in_pixels[0]].reshape(1, -1, 3)[..., :2]
        return Candidates(around(points), as_scores(outputs[presence], is_logit), np.zeros(1), with_scores(points))

    feeding = Feeding(NORMALIZATIONS["unit"], fit="letterbox", border="replicate")
    return Decoder(
        "MediaPipe's hand landmarks", "keypoints", decode, feeding, 1, {0: "hand"}, min_score=0.5, merging="none"
    )
