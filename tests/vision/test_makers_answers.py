"""Every family against its makers' own feeding and decoding.

Where that is no package that the tests can have, its answers are kept in makers_answers.json. They are what this code
gave for the samples of `support.family_samples`, under ONNX Runtime or LiteRT:

    fastestdet    dog-qiuqiu/FastestDet 50473cd, example/onnx-runtime/runtime.py
    kept_lists    google-coral/pycoral 46f06c8, adapters/detect.py; super-gradients 3.7.1, iterate_over_predictions.py
    kept_rows     the latter
    movenet       tensorflow/examples 608f7db8, pose_estimation/raspberry_pi/ml/movenet.py
    nanodet       RangiLyu/nanodet be9b4a9, both heads' get_bboxes
    retinaface    biubug6/Pytorch_Retinaface b984b4b, PriorBox, decode and decode_landm
    scrfd         deepinsight/insightface 7fadd420, model_zoo/scrfd.py
    ssd           Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB dffdddd, detect_imgs_onnx.py
    yolo          yolov5 7.0.14, non_max_suppression
    yolo_nas      super-gradients 3.7.1, PPYoloEPostPredictionCallback
    yolox         Megvii-BaseDetection/YOLOX 6ddff48, preproc and demo_utils.py
"""

import json
from pathlib import Path
from pkgutil import iter_modules

import numpy as np
import pineon
import pytest
from pineon.vision import deciding, families
from support import corpus

pytestmark = pytest.mark.host
samples = pytest.importorskip("support.family_samples")
HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "makers_answers.json").read_text())
AGAINST_PACKAGES = {
    "classifiers": "test_against_transformers.py::test_a_vision_transformer_is_fed_as_its_processor_does",
    "detr": "test_against_transformers.py::test_detr",
    "embeddings": "test_against_transformers.py::test_an_embedding",
    "face_mesh": "test_against_mediapipe.py::test_the_example_gives_its_landmarks",
    "hand_landmarks": "test_against_mediapipe.py::test_the_example_gives_its_landmarks",
    "maps": "test_against_mediapipe.py::test_the_selfie_matte",
    "mediapipe": "test_against_mediapipe.py::test_the_face_detector",
    "mediapipe_objects": "test_against_mediapipe.py::test_an_object_detector",
    "pose_landmarks": "test_against_mediapipe.py::test_the_example_gives_its_landmarks",
    "ultralytics": "test_against_ultralytics.py::test_results_match",
    "yunet": "test_makers_answers.py::test_yunet_against_opencv",
}


def test_no_family_is_left_out():
    names = {each.name for each in iter_modules(families.__path__)}
    matching = {name for name in names if getattr(getattr(families, name), "match", None) in deciding.FAMILIES}
    assert matching == {name.partition(",")[0] for name in ANSWERS} | AGAINST_PACKAGES.keys()
    for file, test in (each.split("::") for each in AGAINST_PACKAGES.values()):
        assert f"def {test}(" in (HERE / file).read_text()


@pytest.mark.parametrize("name", ANSWERS)
def test_kept_answers(name, canned):
    theirs = ANSWERS[name]
    if name in samples.TRAINED:
        model, *photo = samples.TRAINED[name]
        result = pineon.vision.load(corpus.model(model), min_score=theirs["least"])(samples.photo(*photo))
    else:
        reader = canned(*samples.SEEDED[name], side=samples.SIDE, min_score=theirs["least"])
        result = reader(np.zeros((samples.SIDE, samples.SIDE, 3), np.uint8))
    # Some makers cut their boxes to whole pixels, and 8-bit kernels round in their own ways.
    is_8_bit, is_cut = name in ("kept_lists", "movenet"), name in ("fastestdet", "ssd", "ssd, offsets")
    pixels = 6 if is_8_bit else 1 if is_cut else 0.1
    if "objects" in theirs:
        objects = np.array(theirs["objects"])[: 3 if is_8_bit else None]
        kept = slice(3 if is_8_bit else None)
        assert result.classes[kept].tolist() == objects[:, 5].tolist()
        np.testing.assert_allclose(result.scores[kept], objects[:, 4], atol=0.03 if is_8_bit else 0.002)
        np.testing.assert_allclose(
            result.boxes[kept], objects[:, :4].clip(0, result.frame.shape[1::-1] * 2), atol=pixels
        )
    if "points" in theirs:
        seen = result.keypoints[..., 2] >= 0.3
        points = np.reshape(theirs["points"], (*seen.shape, 2))
        np.testing.assert_allclose(result.keypoints[seen][:, :2], points[seen], atol=pixels)
        assert seen.sum() >= 5


def test_yunet_against_opencv():
    cv2, model = pytest.importorskip("cv2"), corpus.model("yunet_n_320_320.onnx")
    photo = samples.photo("astronaut.png", 320, 320)
    _, (face,) = cv2.FaceDetectorYN.create(str(model), "", (320, 320), 0.6).detect(photo[..., ::-1].copy())
    result = pineon.vision.load(model, min_score=0.6)(photo)
    np.testing.assert_allclose(result.boxes, [[*face[:2], *face[:2] + face[2:4]]], atol=0.1)
    np.testing.assert_allclose(result.keypoints[0, :, :2].ravel(), face[4:14], atol=0.1)
    np.testing.assert_allclose(result.scores, face[14:], atol=1e-3)


def test_paddleocrs_feeding():
    """The figures are from paddleocr 2.9.1's NormalizeImage and resize_norm_img."""
    page = (samples.photo("page.png", 192, 384) * np.array([1, 0.9, 0.6])).astype(np.uint8)
    matte = pineon.vision.load(corpus.model("ch_PP-OCRv4_det_infer.onnx"))(page).map
    np.testing.assert_allclose(matte.reshape(4, -1).mean(axis=1), [0.12428, 0.35027, 0.21009, 0.05252], atol=1e-4)
    line = samples.photo("page.png", 191, 384)[10:58, :192]
    result = pineon.vision.load(corpus.model("ch_ppocr_mobile_v2.0_cls_infer.onnx"))(line)
    np.testing.assert_allclose(result.scores[result.classes.argsort()], [0.0787, 0.9213], atol=1e-3)
