"""MediaPipe's object detectors and Model Maker's: scores, and offsets from anchors that the metadata lists."""

from __future__ import annotations

import binascii
from collections.abc import Sequence

import numpy as np

from pineon.native.base import Array
from pineon.shapes.arguments import Pair
from pineon.vision.decoder import Candidates, Decoder
from pineon.vision.families.arithmetic import best_classes, from_centres, in_pixels, sigmoid
from pineon.vision.outline import Outline


def match(outline: Outline) -> Decoder | None:
    metadata, shapes = outline.metadata, outline.shapes
    try:
        anchors = np.frombuffer(binascii.a2b_base64(metadata["mediapipe.anchors"]), "<f4").reshape(-1, 4)
        scales = np.array(metadata["mediapipe.box_scales"].split(","), np.float32).reshape(4)
    except (KeyError, ValueError):
        return None
    if [shape[:-1] for shape in shapes] != [(1, len(anchors))] * 2 or not scales.all() or 0 in shapes[0] + shapes[1]:
        return None
    says_scores_first = metadata.get("mediapipe.outputs") == "score,location"
    are_scores_first = shapes[0][2] != 4 or (shapes[1][2] == 4 and says_scores_first)
    boxes, scores = (1, 0) if are_scores_first else (0, 1)
    if shapes[boxes][2] != 4:
        return None
    are_logits, has_log_sizes = (metadata.get(f"mediapipe.{key}") == "True" for key in ("logits", "log_sizes"))

    def decode(outputs: Sequence[Array], size: Pair, least: float) -> Candidates:
        table = outputs[scores][0]
        rows, best, classes = best_classes(table, np.log(np.divide(least, 1 - least)) if are_logits else least)
        offsets, own = outputs[boxes][0, rows][:, [1, 0, 3, 2]] / scales, anchors[rows]
        sides = (np.exp(offsets[:, 2:]) if has_log_sizes else offsets[:, 2:]) * own[:, 2:]
        corners = from_centres(np.hstack([own[:, :2] + offsets[:, :2] * own[:, 2:], sides]))
        return Candidates(in_pixels(corners, size), sigmoid(best) if are_logits else best, classes)

    return Decoder("MediaPipe's object detector", "boxes", decode, class_count=shapes[scores][2], is_stated=True)
