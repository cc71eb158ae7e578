"""The same file and photo give that package's own results.

Seeded weights make a change of one grey level matter, so the photos are ones that both libraries resample alike.
They also saturate on most photos, and rounding then decides which of two scores of 1 suppresses the other.
"""

import numpy as np
import pineon
import pytest
from support import corpus, yolo

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")

EXPORTS = {
    "yolo26n": "boxes",
    "yolo26n-e2e": "boxes",
    "yolo11n-pose": "keypoints",
    "yolo11n-seg": "instances",
    "yolo11n-obb": "rotated_boxes",
    "yolo26n-cls": "classes",
    "yolo26n-sem": "mask",
    "yolo26n-depth": "depth",
}
SLOW_EXPORTS = {
    "yolov5n": "boxes",
    "yolov8n-free": "boxes",
    "yolov10n-e2e": "boxes",
    "yolo11n": "boxes",
    "yolo26n-pose-e2e": "keypoints",
    "yolo26n-seg-e2e": "instances",
    "yolo26n-obb-e2e": "rotated_boxes",
}


def photos_for(task, folder):
    """Doubled pixels halve exactly, so results are scaled and shifted, and both libraries still see one tensor."""
    sizes = [(320, 320)] * 2 if task in ("classes", "depth") else [(320, 214), (320, 320)]
    paths = [folder / f"{n}.png" for n in range(2)]
    for size, path in zip(sizes, paths, strict=True):
        factor = 1 if task == "classes" else 2
        small = np.asarray(Image.open(corpus.photo("coffee.png")).convert("RGB").resize(size))
        doubled = small.repeat(factor, 0).repeat(factor, 1)
        Image.fromarray(doubled).save(path)
    return paths


def check(ours, theirs):
    if ours.task == "classes":
        assert ours.classes.tolist() == np.argsort(-theirs["scores"])[:5].tolist()
        np.testing.assert_allclose(ours.scores, theirs["scores"][ours.classes], atol=1e-4)
    elif ours.task == "mask":
        assert len(np.unique(theirs["map"])) > 1
        assert (ours.map == theirs["map"]).mean() > 0.99
    elif ours.task == "depth":
        np.testing.assert_allclose(ours.map, theirs["map"], atol=1e-3 * np.ptp(theirs["map"]))
    else:
        check_objects(ours, theirs)


def check_objects(ours, theirs):
    assert len(ours.scores) == len(theirs.get("scores", ()))
    if not theirs:
        return
    np.testing.assert_allclose(ours.scores, theirs["scores"], atol=1e-3)
    places = "corners" if "corners" in theirs else "boxes"
    own, wanted = (np.sort(x.reshape(len(x), -1, 2), axis=1) for x in (getattr(ours, places), theirs[places]))
    apart = np.abs(own[:, None] - wanted).max(axis=(2, 3)) + 1e4 * np.abs(ours.scores[:, None] - theirs["scores"]) // 10
    apart += ours.classes[:, None] != theirs["classes"]
    order = apart.argmin(axis=0)  # equal scores may come in either order
    assert apart.min(axis=0).max() < 0.5
    if "keypoints" in theirs:
        inside = ours.keypoints[order].clip(0, (*ours.frame.shape[1::-1], 1))
        np.testing.assert_allclose(inside, theirs["keypoints"], atol=0.5)
    if "masks" in theirs:
        mine, masks = ours.masks[order], theirs["masks"] > 0
        assert ((mine & masks).sum(axis=(1, 2)) / (mine | masks).sum(axis=(1, 2))).min() >= 0.98


@pytest.mark.parametrize(
    ("name", "task"),
    [*EXPORTS.items(), *(pytest.param(*each, marks=pytest.mark.slow) for each in SLOW_EXPORTS.items())],
)
def test_results_match(name, task, tmp_path):
    model, photos = yolo.exported(f"{name}.onnx"), photos_for(task, tmp_path)
    reader = pineon.vision.load(model)
    predictions = yolo.predictions(model, photos, tmp_path)
    assert any(predictions)
    for photo, theirs in zip(photos, predictions, strict=True):
        result = reader(Image.open(photo))
        assert result.task == task
        check(result, theirs)
        assert result.draw().size == Image.open(photo).size
