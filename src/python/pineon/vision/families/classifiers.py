"""One vector of probabilities, or of logits."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Decoder, Feeding, Scores, in_doubt
from pineon.vision.families import paddle_ocr
from pineon.vision.families.arithmetic import sigmoid, softmax
from pineon.vision.labels import IMAGENET_CLASSES, fits
from pineon.vision.outline import Outline

_FAMILY = "a classifier"


def match(outline: Outline) -> Decoder | None:
    if not (length := vector_length(outline)) or (outline.task != "classes" and len(outline.outputs) > 1):
        return None
    output = outline.outputs[0]
    if output.is_whole and not outline.output_range and outline.task != "classes":
        return None
    ends_in_probabilities = output.holds_fractions or output.ending.parts == ("LogSoftmax",)
    has_labels = fits(outline.labels, length) or (length == 1 and len(outline.labels) == 2)
    if not (outline.task == "classes" or ends_in_probabilities or has_labels or length in IMAGENET_CLASSES):
        doubt = f"with no final softmax or sigmoid and {len(outline.labels) or 'no'} labels, that may be no classes"
        return in_doubt(_FAMILY, doubt, ("classes", "embedding", "raw"))
    if paddle_ocr.is_line_classifier(outline):
        return decoder(outline, True)._replace(family=paddle_ocr.FAMILY, feeding=paddle_ocr.LINE_FEEDING)
    return decoder(outline, output.holds_fractions)


def vector_length(outline: Outline) -> int:
    """Of the first output, or 0 if that is no vector."""
    shape = outline.shapes[0] if outline.outputs else (0,)
    return math.prod(shape) if math.prod(shape) == max(shape, default=1) else 0


def decoder(outline: Outline, are_probabilities: bool) -> Decoder:
    """A lone value is the probability of the second of two classes, unless there is just one label."""
    length, given = vector_length(outline), outline.output_range
    is_binary = length == 1 and len(outline.labels) != 1
    squash = sigmoid if length == 1 or outline.is_multi_label else softmax

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Scores:
        scores = outputs[0].ravel().astype(np.float32, copy=False)
        if given:
            scores = (scores - given[0]) / (given[1] - given[0])
        elif not are_probabilities:
            scores = squash(scores)
        return Scores(np.concatenate([1 - scores, scores]) if is_binary else scores)

    return Decoder(_FAMILY, "classes", decode, Feeding(), class_count=2 if is_binary else length)
