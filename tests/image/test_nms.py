import numpy as np
import pineon
import pytest
from pineon.image import nms


def overlap(a, b):
    inner = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return inner / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - inner)


@pytest.mark.parametrize("by_class", [False, True])
def test_it_is_greedy_and_stable(by_class):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 20, (60, 2))
    boxes = np.hstack([corners, corners + rng.integers(5, 15, (60, 2))])
    scores, classes = rng.integers(0, 16, 60) / 16, rng.integers(0, 3, 60) * by_class
    kept = []
    for n in np.argsort(-scores, kind="stable"):
        if scores[n] >= 0.25 and all(classes[k] != classes[n] or overlap(boxes[k], boxes[n]) <= 0.25 for k in kept):
            kept.append(n)
    options = {"classes": classes.astype(np.float32) if by_class else None, "iou": 0.25, "min_score": 0.25}
    assert nms(boxes, scores, **options).tolist() == kept
    assert nms(boxes, scores, limit=3, **options).tolist() == kept[:3]


@pytest.mark.filterwarnings("error")
def test_numbers_beyond_float32():
    assert nms([[0, 0, 1, 1]] * 2, [1, 1e300], min_score=-(10**400)).tolist() == [1]


def test_nothing_in_gives_nothing_out():
    for result in (nms([], []), nms(np.zeros((0, 4)), [], classes=[]), nms([[0, 0, 1, 1]], [1], limit=0)):
        assert result.shape == (0,)
        assert result.dtype == np.int64


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"boxes": [0, 0, 1, 1]}, pineon.ShapeError),
        ({"scores": [1, 2]}, pineon.ShapeError),
        ({"scores": ["high"]}, pineon.DTypeError),
        ({"classes": [0.5]}, pineon.ArgumentError),
        ({"iou": 50}, pineon.ArgumentError),
        ({"min_score": np.nan}, pineon.ArgumentError),
        ({"limit": -1}, pineon.ArgumentError),
    ],
)
def test_bad_input(options, error):
    with pytest.raises(error, match=next(iter(options))):
        nms(**{"boxes": [[0, 0, 1, 1]], "scores": [1], **options})
