"""MediaPipe's face mesh, for a picture that is cropped to one face: x, y and z of each point, and a logit."""

from __future__ import annotations

import numpy as np

from pineon.vision.families.base import Candidates, Family, Question, around, sigmoid, with_scores

_POINTS = (468, 478)


def read(question: Question) -> Candidates | None:
    mesh, *others = question.outputs
    if not others or mesh.size not in [3 * n for n in _POINTS] or any(y.size != 1 for y in others):
        return None
    points, score = mesh.reshape(1, -1, 3)[..., :2], sigmoid(others[0].ravel())
    return Candidates(around(points), score, np.zeros(1), 1, "none", names={0: "face"}, keypoints=with_scores(points))


FAMILY = Family(("boxes", "keypoints"), read)
