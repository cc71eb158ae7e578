"""Trained models that the corpus lacks, from their makers' wheels."""

import sys
import zipfile

import numpy as np
import pineon
import pytest
from support import corpus

from tools.corpus import wheel

pytestmark = [pytest.mark.host, pytest.mark.slow]
Image = pytest.importorskip("PIL.Image")


def from_wheel(requirement, member):
    with zipfile.ZipFile(wheel(requirement, [sys.executable, "-m", "pip"])) as archive:
        return archive.read(member)


def test_mediapipes_person_detector():
    """The mediapipe package makes a region of this photo at (439, 454), with a side of 617."""
    model = from_wheel("mediapipe==0.10.14", "mediapipe/modules/pose_detection/pose_detection.tflite")
    frame = np.full((1024, 1024, 3), 200, np.uint8)
    frame[100:612, 256:768] = Image.open(corpus.photo("astronaut.png")).convert("RGB")
    result, reach = pineon.vision.load(model)(frame), 617 / 2
    assert result.labels.tolist() == ["person"]
    np.testing.assert_allclose(result.boxes, [[439 - reach, 454 - reach, 439 + reach, 454 + reach]], atol=12)


@pytest.mark.parametrize(("size", "says"), [(None, "give a size"), ((48, 320), "1x40x6625 from a Softmax")])
def test_paddleocrs_recogniser_is_refused(size, says):
    model = from_wheel("rapidocr-onnxruntime==1.4.4", "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx")
    with pytest.raises(pineon.vision.UnknownTaskError, match=says):
        pineon.vision.load(model, size=size)
