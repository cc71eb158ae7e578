"""Trained models from the hub, against `transformers`' own processors."""

import re

import numpy as np
import pineon
import pytest
from support import corpus
from support.canned import canned_model

pytestmark = [pytest.mark.host, pytest.mark.slow]
Image = pytest.importorskip("PIL.Image")


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    with torch.no_grad():
        yield torch


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


def test_a_vision_transformer_is_fed_as_its_processor_does(tmp_path, transformers, torch):
    name, photo, path = "google/vit-base-patch16-224", Image.open(corpus.photo("chelsea.png")), tmp_path / "model.onnx"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    network = transformers.AutoModelForImageClassification.from_pretrained(name, attn_implementation="eager").eval()
    pixels = processor(photo, return_tensors="pt")["pixel_values"]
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


def _without_timm(name):
    """A weight's name in transformers' own ResNet."""
    if ".conv_encoder." not in name:
        return name
    name = re.sub(r"model\.(conv|bn)1\.", r"model.embedder.embedder.\1.", name)
    name = re.sub(r"layer(\d)\.(\d+)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}.", name)
    name = re.sub(r"\.(conv|bn)(\d)\.", lambda m: f".layer.{int(m[2]) - 1}.{m[1]}.", name)
    name = name.replace("downsample.0", "shortcut.conv").replace("downsample.1", "shortcut.bn")
    return name.replace(".conv.", ".convolution.").replace(".bn.", ".normalization.")


def test_detr(tmp_path, transformers, torch):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    name, path = "facebook/detr-resnet-50", tmp_path / "model.onnx"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    labels = transformers.PretrainedConfig.get_config_dict(name)[0]["id2label"]
    config = transformers.DetrConfig(
        use_timm_backbone=False, use_pretrained_backbone=False, backbone=None, id2label=labels
    )
    network, weights = (
        transformers.DetrForObjectDetection(config).eval(),
        load_file(hf_hub_download(name, "model.safetensors")),
    )
    assert not network.load_state_dict(
        {_without_timm(key): value for key, value in weights.items()}, strict=False
    ).missing_keys
    names, free = ["pixel_values", "pixel_mask"], {"pixel_values": {2: "h", 3: "w"}, "pixel_mask": {1: "h", 2: "w"}}
    example = torch.zeros(1, 3, 96, 128), torch.ones(1, 96, 128, dtype=torch.int64)
    torch.onnx.export(
        network,
        example,
        path,
        input_names=names,
        output_names=["logits", "pred_boxes"],
        dynamic_axes=free,
        dynamo=False,
    )
    model = pineon.load(path)
    bare = pineon.vision.load(model, labels=pineon.vision.COCO)
    processor.save_pretrained(tmp_path), config.save_pretrained(tmp_path)
    for reader, file in ((bare, "coffee.png"), (pineon.vision.load(model), "traffic_0001.bmp")):
        photo = Image.open(corpus.photo(file)).convert("RGB")
        outputs = network(**processor(photo, return_tensors="pt"))
        (theirs,) = processor.post_process_object_detection(outputs, 0.7, [photo.size[::-1]])
        ours, boxes = reader(photo), theirs["boxes"].numpy().clip(0, photo.size * 2)
        order = np.abs(ours.boxes - boxes[:, None]).max(axis=2).argmin(axis=1)
        print(f"\n{file}: {len(boxes)} boxes, within {np.abs(ours.boxes[order] - boxes).max():.2f} pixels")
        assert ours.labels[order].tolist() == [labels[str(n)] for n in theirs["labels"].tolist()]
        assert (ours.scores > 0.7).sum() == len(boxes) > 2
        np.testing.assert_allclose(ours.boxes[order], boxes, atol=1)
        np.testing.assert_allclose(ours.scores[order], theirs["scores"], atol=0.03)


def test_an_heir_of_detr_has_a_sigmoid_for_each_class(tmp_path, transformers, torch):
    rng = np.random.default_rng(0)
    logits, boxes = rng.normal(-5, 1.6, (1, 300, 80)), rng.normal(0, 0.3, (1, 300, 4)) - (0, 0, 2, 2)
    model = canned_model(tmp_path / "m.onnx", logits, boxes, last=["Identity", "Sigmoid"])
    ours = pineon.vision.load(model, normalize="unit")(np.zeros((90, 160, 3), np.uint8))
    outputs = transformers.BatchEncoding({"logits": torch.tensor(logits), "pred_boxes": torch.tensor(boxes).sigmoid()})
    (theirs,) = transformers.RTDetrImageProcessor().post_process_object_detection(outputs, 0.5, [(90, 160)])
    assert ours.classes.tolist() == theirs["labels"].tolist() != []
    np.testing.assert_allclose(ours.boxes, theirs["boxes"], atol=1e-3)


def test_an_embedding(tmp_path, transformers, torch):
    name, photo, path = "facebook/dinov2-small", Image.open(corpus.photo("chelsea.png")), tmp_path / "model.onnx"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    network = transformers.AutoModel.from_pretrained(name, attn_implementation="eager").eval()
    pixels = processor(photo, return_tensors="pt")["pixel_values"]
    torch.onnx.export(network, (pixels,), path, dynamo=False)
    processor.save_pretrained(tmp_path)
    ours, theirs = pineon.vision.load(path, task="embedding")(photo).vector, network(pixels).pooler_output[0].numpy()
    assert ours @ theirs > 0.98 * np.linalg.norm(ours) * np.linalg.norm(theirs)  # it resamples bicubically
