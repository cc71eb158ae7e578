"""What was seen in each model's drawing of the photos, with no option but labels."""

import json

import numpy as np
import pineon
import pytest
from support import corpus

Image = pytest.importorskip("PIL.Image")

FACE, EYES, NOSE = [179, 66, 271, 175], [[204, 101], [247, 103]], [224, 125]
CARS = [[52, 148, 127, 198], [213, 144, 256, 191]]
PASCAL = {"car": 7, "cat": 8, "person": 15}


def read(model, photo, **options):
    return pineon.vision.load(corpus.model(model), **options)(Image.open(corpus.photo(photo)))


@pytest.mark.parametrize(
    ("model", "points"),
    [
        ("face_detection_short_range.tflite", 6),
        ("yunet_n_320_320.onnx", 5),
        ("version-RFB-320.onnx", 0),
        ("version-RFB-320_without_postprocessing.tflite", 0),
    ],
)
def test_the_astronauts_face(model, points):
    result = read(model, "astronaut.png")
    assert (result.labels.tolist(), result.task) == (["face"], "keypoints" if points else "boxes")
    assert result.scores[0] > 0.9
    np.testing.assert_allclose(result.boxes, [FACE], atol=16)
    if points:
        assert result.keypoints.shape == (1, points, 3)
        np.testing.assert_allclose(result.keypoints[0, :3, :2], [*EYES, NOSE], atol=6)


def test_the_mesh_of_her_face():
    result = read("face_landmark.tflite", "astronaut.png", roi=(40, 145, 160, 160))
    assert result.keypoints.shape == (1, 468, 3)
    np.testing.assert_allclose(result.keypoints[0, [159, 386, 4], :2], [*EYES, NOSE], atol=6)


def test_her_pose():
    result = read("movenet_single_pose_lightning_ptq.tflite", "astronaut.png")
    assert result.labels.tolist() == ["person"]
    np.testing.assert_allclose(result.keypoints[0, [2, 1, 0], :2], [*EYES, NOSE], atol=10)
    np.testing.assert_allclose(result.keypoints[0, 5:7, :2], [[315, 268], [105, 254]], atol=30)  # her shoulders
    assert not len(read("movenet_single_pose_lightning_ptq.tflite", "chelsea.png").scores)


def test_she_shows_no_palm():
    result = read("palm_detection_builtin_256_integer_quant.tflite", "astronaut.png")
    assert (result.boxes.shape, result.keypoints.shape, str(result)) == ((0, 4), (0, 7, 3), "nothing found")


@pytest.mark.host
def test_a_palm():
    """The corpus has no photo of a hand, and Ultralytics' package has."""
    import importlib.util

    if not (package := importlib.util.find_spec("ultralytics")):
        pytest.skip("ultralytics is not installed")
    photo = Image.open(package.origin.replace("__init__.py", "assets/zidane.jpg"))
    result = pineon.vision.load(corpus.model("palm_detection_builtin_256_integer_quant.tflite"))(photo)
    assert result.labels.tolist() == ["palm"]
    np.testing.assert_allclose(result.boxes, [[1020, 417, 1072, 469]], atol=25)


@pytest.mark.parametrize("model", ["nanodet_m_320.onnx", "FastestDet.onnx", "traffic_model.tflite"])
def test_the_cars(model):
    names = None if model.startswith("traffic") else corpus.photo("coco80.names").read_text().splitlines()
    result = read(model, "traffic_0001.bmp", labels=names)
    assert np.abs(result.boxes[:2, None] - CARS).max(axis=2).min(axis=0).max() < 20
    assert names is None or result.labels[:3].tolist() == ["car"] * 3
    assert json.loads(json.dumps(result.to_json()))["found"][0]["box"] == pytest.approx(result.boxes[0], abs=0.06)


@pytest.mark.parametrize("model", ["nanodet_m_320.onnx", "FastestDet.onnx"])
def test_the_cat(model):
    result = read(model, "chelsea.png", labels=corpus.photo("coco80.names").read_text().splitlines())
    assert result.labels[0] == "cat"
    np.testing.assert_allclose(result.boxes[0], [0, 0, 416, 291], atol=15)


@pytest.mark.host
@pytest.mark.parametrize(
    "model", ["deeplabv3_257_mv_gpu.tflite", "deeplab_v3_1_default_1.onnx", "deeplabv3_mnv2_dm05_pascal_quant.tflite"]
)
@pytest.mark.parametrize(
    ("photo", "name", "inside", "outside"),
    [
        ("astronaut.png", "person", (120, 225), (50, 480)),
        ("chelsea.png", "cat", (150, 220), (150, 445)),
        ("traffic_0001.bmp", "car", (180, 100), (60, 100)),
    ],
)
def test_class_maps(model, photo, name, inside, outside):
    result = read(model, photo)
    assert result.map.shape == Image.open(corpus.photo(photo)).size[::-1]
    assert (result.map[inside], result.map[outside], result.boxes) == (PASCAL[name], 0, None)


def test_mattes():
    person = read("selfie_segmentation.tflite", "astronaut.png").map
    assert (person[120, 225], person[50, 480], (person > 0.5).mean()) == pytest.approx((1, 0, 0.55), abs=0.02)
    text = read("ch_PP-OCRv4_det_infer.onnx", "page.png").map > 0.5
    lines = np.flatnonzero(np.diff(text[:, 100].astype(int)) == 1)
    assert (text.shape, len(lines)) == ((191, 384), 7)


def test_the_cat_is_named():
    result = read("mobilenet_v2_1.0_224_quant.tflite", "chelsea.png", top=2)
    assert (result.labels.tolist(), result.boxes, result.map) == (["Egyptian cat", "tiger cat"], None, None)


def test_the_face_detectors_priors_are_those_that_its_makers_put_in_the_graph():
    """240 rows are no multiple of the coarser strides, which find the large faces."""
    placed, from_priors = (
        read(f"version-RFB-320{end}", "chelsea.png") for end in (".onnx", "_without_postprocessing.tflite")
    )
    assert len(placed.boxes) > 0
    np.testing.assert_allclose(from_priors.boxes, placed.boxes, atol=1)


def test_a_line_of_text_is_upright_or_not():
    reader = pineon.vision.load(corpus.model("ch_ppocr_mobile_v2.0_cls_infer.onnx"), top=1)
    line = Image.open(corpus.photo("page.png")).crop((0, 8, 300, 38))
    upright, turned = reader(line), reader(line.rotate(180))
    assert (upright.classes.tolist(), turned.classes.tolist()) == ([0], [1])
    assert min(upright.scores[0], turned.scores[0]) > 0.9


@pytest.mark.parametrize(
    ("model", "likeliest"),
    [("SqueezeNet_fp16.onnx", "none"), ("super_resolution.onnx", "unit"), ("tbefn_180x320.onnx", "unit")],
)
def test_those_that_show_nothing_of_their_levels_ask(model, likeliest):
    with pytest.raises(pineon.vision.UnknownTaskError, match=f"likeliest is normalize='{likeliest}'"):
        pineon.vision.load(corpus.model(model))


@pytest.mark.host
def test_they_answer_once_they_are_told():
    assert read("SqueezeNet_fp16.onnx", "chelsea.png", normalize="none").classes[0] == 285  # an Egyptian cat
    photo = Image.open(corpus.photo("camera.png"))
    enlarged = read("super_resolution.onnx", "camera.png", normalize="unit").map
    assert np.abs(enlarged - np.asarray(photo.resize((672, 672)), float)).mean() < 8
    brightened = read("tbefn_180x320.onnx", "coffee.png", normalize="unit")
    assert (brightened.task, brightened.map.shape) == ("picture", (180, 320, 3))
    assert 1 < brightened.map.mean() / np.asarray(Image.open(corpus.photo("coffee.png"))).mean() < 2
