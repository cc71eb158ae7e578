"""Geometry, the layouts of outputs that the corpus lacks, and bad input."""

import concurrent.futures

import numpy as np
import pineon
import pytest
from support import corpus

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")
BLANK = np.zeros((128, 256, 3), np.uint8)
UNIT = {"normalize": "unit"}


@pytest.fixture(scope="module")
def astronaut():
    return np.asarray(Image.open(corpus.photo("astronaut.png")).convert("RGB"))[:400]


@pytest.mark.parametrize("model", ["selfie_segmentation.tflite", "yunet_n_320_320.onnx"])
@pytest.mark.parametrize(("turns", "mirror"), [(1, False), (2, True), (3, True)])
def test_answers_are_in_the_pixels_of_a_turned_frame(astronaut, model, turns, mirror):
    def as_camera_sees(picture):
        return np.rot90(picture[:, :: -1 if mirror else 1], turns)

    upright = pineon.vision.load(corpus.model(model))(astronaut)
    turned = pineon.vision.load(corpus.model(model), rotate=90 * turns, mirror=mirror)(as_camera_sees(astronaut))
    if upright.task == "mask":
        assert np.abs(turned.map - as_camera_sees(upright.map)).mean() < 0.004
        return
    face = np.zeros(astronaut.shape[:2], bool)
    x0, y0, x1, y1 = upright.boxes[0].round().astype(int)
    face[y0:y1, x0:x1] = True
    rows, columns = np.nonzero(as_camera_sees(face))
    np.testing.assert_allclose(turned.boxes, [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], atol=1.5)


def test_a_map_is_empty_outside_the_region(canned):
    result = canned(np.full((1, 1, 64, 64), 99), last="Sigmoid", roi=(10, 20, 30, 40), fit="letterbox", **UNIT)(BLANK)
    assert result.map.sum() == result.map[10:40, 20:60].sum() == 1200


def test_camera_formats_and_changing_sizes(astronaut):
    cv2 = pytest.importorskip("cv2")
    model = pineon.load(corpus.model("yunet_n_320_320.onnx"))
    reader, wanted = pineon.vision.load(model, format="I420"), pineon.vision.load(model)(astronaut).boxes
    frames = [cv2.cvtColor(np.ascontiguousarray(astronaut[:rows]), cv2.COLOR_RGB2YUV_I420) for rows in (400, 400, 240)]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        results = list(pool.map(reader, frames * 3))
    for number, result in enumerate(results):
        np.testing.assert_allclose(result.boxes, wanted, atol=5)
        np.testing.assert_array_equal(result.boxes, results[number % 3].boxes)
    assert np.abs(np.asarray(results[0].frame).astype(int) - astronaut).mean() < 3


def test_masks_from_a_table_without_metadata(canned):
    """As the first YOLOv5 gives them, with TFLite's fractions, and its prototypes first and channels last."""
    table, prototypes = np.zeros((1, 252, 5 + 2 + 4)), np.full((1, 16, 16, 4), -1.0)
    table[0, 9] = [0.5, 0.5, 0.5, 0.25, 0.9, 0, 1, 0, 0, 1, 0]
    prototypes[0, :, :8, 2] = 1
    result = canned(prototypes, table)(BLANK)
    assert (result.task, result.classes.tolist(), result.boxes.tolist()) == ("instances", [1], [[64, 32, 192, 96]])
    assert result.masks.sum() == result.masks[0, 32:96, 64:128].sum() == 64 * 64
    assert result.to_json()["found"][0]["area"] == 64 * 64


def test_nanodet_plus(canned):
    table = np.zeros((1, 256 + 64 + 16 + 4, 3 + 32))
    table[0, 256 + 8 * 3 + 4, [2, 3 + 1, 11 + 2, 19 + 3, 27 + 1]] = [0.8, 50, 50, 50, 50]  # cell (4, 3) at stride 16
    reader = canned(table, side=128)
    result = reader(BLANK[:, :128])
    assert (result.classes.tolist(), reader.notes) == ([2], [])
    np.testing.assert_allclose(result.boxes, [[48, 16, 112, 64]], atol=1e-3)


def test_movenet_for_several_people(canned):
    people = np.zeros((1, 6, 56))
    people[0, 2] = [*[0.5, 0.25, 0.9] * 17, 0.25, 0, 0.75, 0.5, 0.7]
    result = canned(people)(BLANK)
    assert result.boxes.tolist() == [[0, 0, 128, 128]]
    np.testing.assert_allclose(result.keypoints, [[[64, 64, 0.9]] * 17])


def test_mediapipe_anchors_follow_from_the_size(canned):
    offsets, logits = np.zeros((1, 2016, 18)), np.full((1, 2016, 1), -0.4)
    offsets[..., 2:4], logits[0, 24 * 24 * 2 + 6 * (12 * 2 + 5)] = 20, 3  # cell (5, 2) at stride 16
    assert canned(offsets, logits, side=192)(np.zeros((192, 192, 3), np.uint8)).boxes.tolist() == [[78, 30, 98, 50]]
    assert len(canned(offsets, logits, side=192, min_score=0.3)(BLANK).boxes) > 1


def test_depth_is_at_the_frames_size(canned):
    result = canned(np.tile(np.linspace(10, 500, 64), (1, 64, 1)), last="Relu", **UNIT)(BLANK)
    assert (result.task, result.map.shape, result.draw().size) == ("depth", (128, 256), (256, 128))
    np.testing.assert_allclose(result.map[7, 8:-8], np.linspace(7.08, 502.92, 256)[8:-8], atol=0.1)


@pytest.mark.parametrize(
    ("output", "says"),
    [(np.linspace(-9, 9, 64 * 64).reshape(1, 1, 64, 64), "mask's logits, depth"), (np.ones((1, 7, 3)), "1x7x3")],
)
def test_it_asks_for_a_task_where_it_cannot_tell(canned, output, says):
    with pytest.raises(pineon.vision.UnknownTaskError, match=says):
        canned(output)
    assert canned(output, task="raw", **UNIT)(BLANK).outputs["yc0"].shape == output.shape


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_wild_values_are_survived(canned, value):
    table = np.zeros((1, 5 + 51, 168))
    table[0, :, :2] = np.transpose([[32, 32, 9, 9, 0.9, *[value, 5, 1] * 17], [value, 8, 9, 9, 0.8, *[5, 5, 1] * 17]])
    result = canned(table, metadata={"task": "pose", "names": {0: "a\nb"}})(BLANK)
    assert result.draw().size == (256, 128)
    assert "a\\nb" in str(result)
    assert "nan" not in str(result.to_json())


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"task": "pose"}, "keypoints"),
        ({"min_score": 30}, "min_score.*30"),
        ({"labels": [1, 2]}, "labels"),
        ({"confidence": 0.5}, "confidence"),
        ({"fit": "pad"}, "fit"),
        ({"normalize": "tf"}, "normalize.*'imagenet'.*'tf'"),
        ({"max_objects": 0}, "max_objects.*0"),
        ({"max_objects": 2.5}, "max_objects.*2.5"),
        ({"output_range": (1, 0)}, r"output_range.*\(1, 0\)"),
        ({"output_range": 255}, "output_range.*255"),
        ({"output_range": (0, np.inf)}, "output_range.*inf"),
        ({"format": "YUV420"}, "for_camera"),
    ],
)
def test_bad_options(canned, options, says):
    with pytest.raises(pineon.ArgumentError, match=says):
        canned([[0.2, 0.8]], **options)


@pytest.mark.parametrize(
    ("frame", "says"), [("a.png", "Pillow image"), (BLANK / 255, "uint8"), (BLANK[..., 0], "GRAY")]
)
def test_bad_frames(canned, frame, says):
    with pytest.raises(pineon.Error, match=says):
        canned([[0.2, 0.8]], last="Softmax", **UNIT)(frame)
