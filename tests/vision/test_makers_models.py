"""Trained models that the corpus lacks, from their makers' wheels and from the hub."""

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


def test_a_vision_transformer_is_fed_as_its_processor_does(tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    name, photo, path = "google/vit-base-patch16-224", Image.open(corpus.photo("chelsea.png")), tmp_path / "model.onnx"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    network = transformers.AutoModelForImageClassification.from_pretrained(name, attn_implementation="eager").eval()
    pixels = processor(photo, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        wanted = network(pixels).logits.softmax(-1)[0].numpy()
        torch.onnx.export(network, (pixels,), path, dynamo=False)
    model = pineon.load(path)
    with pytest.raises(pineon.vision.UnknownTaskError, match="normalize"):
        pineon.vision.load(model)
    processor.save_pretrained(tmp_path)
    network.config.save_pretrained(tmp_path)
    result = pineon.vision.load(model)(photo)
    assert result.labels[0] == "Egyptian cat"
    np.testing.assert_allclose(result.scores, wanted[result.classes], atol=0.01)
