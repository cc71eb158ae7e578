"""Models that end in TFLite's detection post-process: boxes as y, x fractions, classes, scores and a count."""

from __future__ import annotations

from pineon.vision.families.base import Candidates, Family, Question, are_whole


def read(question: Question) -> Candidates | None:
    outputs = question.outputs
    boxes = next((y for y in outputs if y.ndim == 3 and y.shape[::2] == (1, 4)), None)
    count = next((y for y in outputs if y.shape == (1,) and are_whole(y)), None)
    lists = [y[0] for y in outputs if boxes is not None and y.shape == boxes.shape[:2]]
    if boxes is None or count is None or len(lists) != 2:
        return None
    classes, scores = lists if are_whole(lists[0]) else lists[::-1]  # converters differ in the order
    found, stated = slice(max(int(count[0]), 0)), question.metadata.get("tflite.detection_classes", "")
    pixels = boxes[0, found][:, [1, 0, 3, 2]] * (question.size[::-1] * 2)
    class_count = int(stated) if stated.isdecimal() else None
    return Candidates(pixels, scores[found], classes[found], class_count, "none", post_processed=True)


FAMILY = Family(("boxes",), read)
