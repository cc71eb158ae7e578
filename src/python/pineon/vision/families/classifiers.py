"""One vector of probabilities, or of logits."""

from __future__ import annotations

import numpy as np

from pineon.vision.families.base import Family, Question, Scores, are_fractions, softmax


def read(question: Question) -> Scores | None:
    outputs = question.outputs
    if outputs[0].size != max(outputs[0].shape, default=1) or not np.isfinite(scores := outputs[0].ravel()).all():
        return None
    if question.task == "auto" and (len(outputs) > 1 or scores.size < 2):
        return None
    # Rounding to 8 bits loses the many small probabilities, so they need not add up to one.
    return Scores(scores if are_fractions(scores) else softmax(scores))


FAMILY = Family(("classes",), read)
