"""Non-maximum suppression. Boxes and scores are float32; of equal scores, the earlier box comes first."""

from __future__ import annotations

import math

from pineon.native.base import Operator, make
from pineon.native.types import FLOAT32, INT64, TensorType

_COUNT = TensorType((1,), INT64)


def nms(count: int, *, by_class: bool, iou: float, min_score: float, limit: int) -> Operator:
    """Takes corners (count, 4), scores (count,) and, if `by_class`, int64 classes (count,).

    Gives int64 indices (min(limit, count),), best first, and how many of them are filled, int64 (1,). A box is a
    candidate if its score is at least `min_score`, and goes if it overlaps a kept one of its class by more than `iou`.
    """
    inputs = [TensorType((count, 4), FLOAT32), TensorType((count,), FLOAT32)]
    inputs += [TensorType((count,), INT64)] if by_class else []
    kept = TensorType((min(limit, count),), INT64)
    return make("nms", inputs, [kept, _COUNT], iou=float(iou), min_score=float(min_score))


def batched_nms(
    boxes: TensorType, scores: TensorType, *, limit: int, iou: float, threshold: float | None, centred: bool
) -> Operator:
    """ONNX's: boxes (N, B, 4) and scores (N, C, B) give int64 (N * C * limit, 3) and the count of rows filled.

    `limit` is at most B, and a candidate's score is above `threshold`.
    """
    rows = TensorType((math.prod(scores.shape[:2]) * limit, 3), INT64)
    return make(
        "batched_nms", [boxes, scores], [rows, _COUNT], limit=limit, iou=iou, threshold=threshold, centred=int(centred)
    )


def post_process(inputs: list[TensorType], outputs: list[TensorType], **options: float) -> Operator:
    """Box encodings, class scores and anchors give boxes, classes, scores and their count; unused rows are zero."""
    return make("detection_post_process", inputs, outputs, **options)
