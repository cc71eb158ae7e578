"""Detectors whose own suppression leaves boxes (1, N, 4), their classes and scores (1, N), and a count.

TensorFlow's count is (1,), and its boxes are fractions with y first. YOLOv6's and YOLO-NAS's is (1, 1), with corners in
pixels.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder
from pineon.vision.families.arithmetic import are_fractions, are_whole, in_pixels
from pineon.vision.families.yolo_tables import YOLO_FEEDING
from pineon.vision.outline import Outline


def match(outline: Outline) -> Decoder | None:
    shapes = outline.shapes
    boxes = next((n for n, shape in enumerate(shapes) if len(shape) == 3 and shape[::2] == (1, 4)), None)
    if boxes is None:
        return None
    is_tensorflows = (1,) in shapes
    count = shapes.index((1,)) if is_tensorflows else 0
    lists = [n for n, shape in enumerate(shapes) if shape == shapes[boxes][:2] and n != count]
    if len(lists) != 2 or not (is_tensorflows or (shapes[0] == (1, 1) and len(shapes) == 4)):
        return None
    usual_order = lists if is_tensorflows else lists[::-1]
    classes, scores = sorted(usual_order, key=lambda number: -_likeness_to_classes(outline, number))

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        kept = np.arange(outputs[boxes].shape[1]) < outputs[count].item()
        corners = outputs[boxes][0, kept]
        corners = in_pixels(corners[:, [1, 0, 3, 2]], size) if is_tensorflows else corners
        return Candidates(corners, outputs[scores][0, kept], outputs[classes][0, kept])

    if not is_tensorflows:
        return Decoder("a YOLO with its own suppression", "boxes", decode, YOLO_FEEDING, merging="none")
    stated = outline.metadata.get("tflite.detection_classes", "")
    class_count = int(stated) if stated.isdecimal() and len(stated) < 10 else None
    # The object detection API's exporter, unlike TFLite's post-process, counts from 1 as its label maps do.
    counts_from_one = not stated and outline.outputs[classes].name.startswith("detection_classes")
    decoder = Decoder("TensorFlow's detectors", "boxes", decode, class_count=class_count, merging="none")
    return decoder._replace(skips_background=not counts_from_one, may_skip_numbers=class_count is None)


def _likeness_to_classes(outline: Outline, number: int) -> int:
    """Converters differ in the order of the two lists."""
    output = outline.outputs[number]
    if output.is_whole or output.ending.parts == ("DetectionPostProcess:1",):
        return 4
    if output.holds_fractions or output.ending.parts == ("DetectionPostProcess:2",):
        return -4
    blank = outline.probe()[number]
    by_values = (0 if are_fractions(blank) else 2) - (0 if are_whole(blank) else 2)
    return by_values + (1 if "class" in output.name.lower() else 0)
