"""PaddleOCR's text detectors and its classifier of upside-down lines, which are read as any matte or classifier is."""

from __future__ import annotations

from pineon.vision.decoder import Feeding
from pineon.vision.names import NORMALIZATIONS
from pineon.vision.outline import Outline

FAMILY = "PaddleOCR"
DETECTOR_FEEDING = Feeding(NORMALIZATIONS["imagenet"], "BGR")  # red's mean is taken from blue, as in its training
LINE_FEEDING = Feeding(NORMALIZATIONS["signed"], "BGR", size=(48, 192))


def is_detector(outline: Outline) -> bool:
    """Its head enlarges one channel to the input's size."""
    is_matte = outline.shapes == [(1, 1, *outline.size)] and outline.outputs[0].ending.parts == ("Sigmoid",)
    return is_matte and outline.outputs[0].follows("ConvTranspose") and _is_from_paddle(outline)


def is_line_classifier(outline: Outline) -> bool:
    """Like all networks for lines of text, it strides further down than across."""
    is_pair = outline.shapes == [(1, 2)] and outline.outputs[0].holds_fractions
    return is_pair and outline.start.has_uneven_strides and _is_from_paddle(outline)


def _is_from_paddle(outline: Outline) -> bool:
    return any("paddle" in outline.metadata.get(key, "").lower() for key in ("onnx.producer_name", "onnx.graph_name"))
