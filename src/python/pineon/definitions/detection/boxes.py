"""Non-maximum suppression, as ONNX and TFLite spell it. Boxes and scores stay float32 in every precision."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pineon.definitions._arguments import numbers, scalar
from pineon.definitions.builder import Builder, Tensor, TensorType, define
from pineon.errors import ArgumentError, DTypeError, ShapeError
from pineon.native import detection as native
from pineon.native.types import FLOAT32, INT64
from pineon.shapes.arguments import integer
from pineon.shapes.dims import maximum, minimum


def _check_float32(**inputs: Tensor) -> None:
    for name, x in inputs.items():
        if x.dtype != FLOAT32:
            raise DTypeError(f"{name} must be float32, not {x.dtype}")


def _checked_overlap(name: str, iou: float) -> float:
    if not 0 <= iou <= 1:
        raise ArgumentError(f"{name} must be from 0 to 1, not {iou}")
    return float(iou)


@define("NonMaxSuppression", choices={"center_point_box": (0, 1)})
def non_max_suppression(
    b: Builder,
    boxes: Tensor,
    scores: Tensor,
    per_class: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
    drop_ties: int = 0,
) -> Tensor:
    """With `drop_ties`, as in TFLite, a box also goes if its overlap equals the threshold."""
    _check_float32(boxes=boxes, scores=scores)
    if scores.rank != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ShapeError(f"boxes must be (N, B, 4) and scores (N, C, B), not {boxes.shape} and {scores.shape}")
    limit = 0 if per_class is None else numbers(b, "max_output_boxes_per_class", per_class, 1)[0]
    limit = minimum(maximum(limit, 0), scores.shape[2])
    iou = 0 if iou_threshold is None else scalar(b, "iou_threshold", iou_threshold)
    if drop_ties and iou <= 0:  # even boxes that lie apart overlap by that much
        iou, limit = 0, min(limit, 1)
    elif drop_ties:
        iou = min(np.nextafter(np.float32(iou), np.float32(0)), 1)
    iou = _checked_overlap("iou_threshold", iou)
    threshold = None if score_threshold is None else float(scalar(b, "score_threshold", score_threshold))
    types = [TensorType((math.prod(scores.shape[:2]) * limit, 3), INT64), TensorType((1,), INT64)]
    if not types[0].size:
        return b.constant(np.zeros(*types[0]))
    rows, count = b.emit_many(
        lambda: native.batched_nms(
            boxes.type, scores.type, limit=limit, iou=iou, threshold=threshold, centred=bool(center_point_box)
        ),
        [boxes, scores],
        types,
    )
    return b.trim(rows, count)


@define("DetectionPostProcess")
def detection_post_process(
    b: Builder,
    boxes: Tensor,
    scores: Tensor,
    anchors: Tensor,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    num_classes: int,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: int = 0,
) -> list[Tensor]:
    _check_float32(boxes=boxes, scores=scores, anchors=anchors)
    options: dict[str, Any] = {
        "max_detections": integer(b.op, "max_detections", max_detections),
        "max_classes_per_detection": integer(b.op, "max_classes_per_detection", max_classes_per_detection),
        "detections_per_class": integer(b.op, "detections_per_class", detections_per_class) if use_regular_nms else 1,
        "use_regular_nms": int(bool(use_regular_nms)),
        "nms_score_threshold": float(nms_score_threshold),
        "nms_iou_threshold": _checked_overlap("nms_iou_threshold", nms_iou_threshold),
        "num_classes": integer(b.op, "num_classes", num_classes),
    }
    scales = float(y_scale), float(x_scale), float(h_scale), float(w_scale)
    if not all(0 < abs(scale) < math.inf for scale in scales):
        raise ArgumentError(f"the scales of y, x, h and w must be finite and not 0, but are {scales}")
    options |= zip(("y_scale", "x_scale", "h_scale", "w_scale"), scales, strict=True)
    count = anchors.size // 4
    columns = [(1, count, num_classes + background) for background in (0, 1)]
    if anchors.shape != (count, 4) or boxes.shape[:-1] != (1, count) or boxes.shape[-1] < 4:
        raise ShapeError(f"boxes must be (1, A, 4 or more) and anchors (A, 4), not {boxes.shape} and {anchors.shape}")
    if scores.shape not in columns:
        raise ShapeError(f"scores must be {columns[0]}, or {columns[1]} with a background, not {scores.shape}")
    rows = max_detections * max_classes_per_detection
    inputs = [boxes, scores, anchors]
    types = [TensorType(shape, FLOAT32) for shape in ((1, rows, 4), (1, rows), (1, rows), (1,))]
    return b.emit_many(lambda: native.post_process([x.type for x in inputs], types, **options), inputs, types)
