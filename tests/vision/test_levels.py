"""What a model is fed. These models give their input back, beside what they are read by."""

import json
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pineon
import pytest
from pineon.vision import UnknownTaskError
from support.networks import Network

pytestmark = pytest.mark.host
COLOUR = np.array([200, 100, 50])
FRAME = np.full((40, 60, 3), COLOUR, np.uint8)
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
FED = {
    "none": COLOUR,
    "unit": COLOUR / 255,
    "signed": COLOUR / 127.5 - 1,
    "imagenet": (COLOUR / 255 - IMAGENET["image_mean"]) / IMAGENET["image_std"],
}
TIMM = {"mean": [0.5] * 3, "std": [0.5] * 3, "input_size": [3, 16, 16], "crop_pct": 0.5}


def classifier(path, head=lambda net, x: x, shape=(1, 3, 16, 16), classes=1000, **metadata):
    onnx, net = pytest.importorskip("onnx"), Network()
    means = net.Flatten(net.GlobalAveragePool(net.conv(head(net, net.input(1, 3, 16, 16)), 3, 4)))
    model = onnx.load_from_string(net.to_onnx(net.Gemm(means, net.normal(4, classes)), shapes=[shape]))
    onnx.helper.set_model_props(model, metadata)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def fed(reader, frame=FRAME):
    """The tensor that the model gets."""
    outputs, _ = reader.feeder().feed(pineon.vision.Frame(frame), lambda name, tensor: {"x": tensor.copy()})
    return outputs["x"]


def check(source, wanted, **options):
    np.testing.assert_allclose(fed(pineon.vision.load(source, **options))[0, :, 8, 8], wanted, atol=2e-3)


def test_with_no_evidence_it_asks_and_names_the_likeliest(tmp_path):
    for classes, likeliest in ((1000, "imagenet"), (3, "unit")):
        with pytest.raises(UnknownTaskError, match=f"likeliest is normalize='{likeliest}'"):
            pineon.vision.load(classifier(tmp_path / "m.onnx", classes=classes), task="classes")


@pytest.mark.parametrize("name", FED)
def test_normalize(tmp_path, name):
    model = classifier(tmp_path / "m.onnx", mean="1", std="2")
    check(model, FED[name], normalize=name)
    check(model, FED[name][::-1], normalize=name, to="BGR")


def test_mean_and_std_replace_their_part(tmp_path):
    check(classifier(tmp_path / "m.onnx"), (COLOUR - 10) / 255, normalize="unit", mean=10)
    check(classifier(tmp_path / "m.onnx"), COLOUR / 2, std=2)


@pytest.mark.parametrize(
    ("metadata", "wanted"),
    [
        ({"mean": "127.5", "std": "127.5"}, FED["signed"]),
        ({"mean": "[0.485, 0.456, 0.406]", "std": "[0.229, 0.224, 0.225]"}, FED["imagenet"]),
        ({"Image.NominalPixelRange": "NominalRange_0_255", "Image.BitmapPixelFormat": "Bgr8"}, COLOUR[::-1]),
    ],
)
def test_metadata(tmp_path, metadata, wanted):
    check(classifier(tmp_path / "m.onnx", **metadata), wanted)


def per_channel(numbers):
    return np.float32(numbers).reshape(3, 1, 1)


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("none", lambda net, x: net.Div(x, 255.0)),
        ("none", lambda net, x: net.Sub(net.Mul(1 / 127.5, x), 1.0)),
        ("none", lambda net, x: net.Sub(x, per_channel([104, 117, 123]))),
        ("none", lambda net, x: net.Div(net.Sub(net.Div(net.Identity(x), 255.0), 0.45), 0.225)),
        ("unit", lambda net, x: net.Div(net.Sub(x, per_channel(IMAGENET["image_mean"])), 0.225)),
        ("unit", lambda net, x: net.Add(net.Mul(x, 2.0), -1.0)),
        ("unit", lambda net, x: net.Mul(x, 255.0)),
        ("signed", lambda net, x: net.Mul(net.Add(x, 1.0), 127.5)),
        (None, lambda net, x: net.Mul(x, 0.5)),
        (None, lambda net, x: net.Add(x, 7.0)),
        (None, lambda net, x: net.Div(255.0, x)),
    ],
)
def test_a_scaling_at_the_graphs_head(tmp_path, name, head):
    model = classifier(tmp_path / "m.onnx", head)
    if name:
        check(model, FED[name])
    else:
        with pytest.raises(UnknownTaskError, match="normalize"):
            pineon.vision.load(model)


@pytest.mark.parametrize(
    ("name", "scale", "zero_point"),
    [
        ("unit", 1 / 255, np.int8(-128)),
        ("signed", 2 / 255, np.uint8(128)),
        ("none", 1.0, np.uint8(0)),
        ("imagenet", 0.01866, np.uint8(114)),
        (None, 1 / 127, np.int8(0)),  # which is how 0 to 1 is rounded symmetrically too
        (None, 0.3, np.uint8(5)),
    ],
)
def test_the_range_that_the_graph_rounds_its_input_to(tmp_path, name, scale, zero_point):
    def head(net, x):
        return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero_point), scale, zero_point)

    if name:
        check(classifier(tmp_path / "m.onnx", head), FED[name])
    else:
        with pytest.raises(UnknownTaskError, match="normalize"):
            pineon.vision.load(classifier(tmp_path / "m.onnx", head))


@pytest.mark.parametrize(
    ("file", "fields", "wanted"),
    [
        ("preprocessor_config.json", {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": 0.5}, FED["signed"]),
        ("preprocessor_config.json", {"do_rescale": True, "rescale_factor": 1 / 255, **IMAGENET}, FED["imagenet"]),
        ("preprocessor_config.json", {"do_normalize": False, **IMAGENET}, FED["unit"]),
        ("preprocessor_config.json", {"do_rescale": False, "do_normalize": False}, FED["none"]),
        ("preprocessor_config.json", {"rescale_factor": 1 / 127.5, "rescale_offset": True}, FED["signed"]),
        ("preprocessor_config.json", {"do_flip_channel_order": True}, FED["unit"][::-1]),
        ("config.json", {"architecture": "vit_tiny", "pretrained_cfg": TIMM}, FED["signed"]),
        ("config.json", TIMM, FED["signed"]),
    ],
)
def test_a_config_beside_the_model(tmp_path, file, fields, wanted):
    (tmp_path / file).write_text(json.dumps(fields))
    check(classifier(tmp_path / "m.onnx"), wanted)
    check(pineon.load(classifier(tmp_path / "onnx/m.onnx")), wanted)
    with pytest.raises(UnknownTaskError):
        pineon.vision.load(classifier(tmp_path / "other/m.onnx"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(IMAGENET, indent=2), encoding, newline="\r\n")
    check(classifier(tmp_path / "m.onnx"), FED["imagenet"])


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"image_mean": [0.5', "line 1"),
        ('{"image_mean": [0.5, 0.5], "image_std": 1}', "image_mean"),
        ('{"image_mean": 0, "image_std": 0}', "image_std must be above 0"),
        ("[]", "no settings"),
    ],
)
def test_a_damaged_config_is_named_unless_it_is_not_needed(tmp_path, text, says):
    (tmp_path / "preprocessor_config.json").write_text(text)
    with pytest.raises(UnknownTaskError, match=f"preprocessor_config.json.*{says}.*normalize"):
        pineon.vision.load(classifier(tmp_path / "m.onnx"))
    check(tmp_path / "m.onnx", FED["unit"], normalize="unit")


@pytest.mark.parametrize("text", ['{"port": 80, "mean": 3, "std": 1}', "// mine", "[1]", '{"id2label": 4}'])
def test_another_programs_config_is_no_evidence(tmp_path, text):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(UnknownTaskError, match="nothing shows their levels"):
        pineon.vision.load(classifier(tmp_path / "m.onnx"))


def test_a_config_gives_the_size_the_crop_and_the_names(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": TIMM, "label_names": ["a", "b", "c"]}))
    reader = pineon.vision.load(classifier(tmp_path / "m.onnx", shape=(None, 3, None, None), classes=3))
    frame = np.zeros((64, 96, 3), np.uint8)
    frame[16:48, 32:64] = 255
    np.testing.assert_allclose(fed(reader, frame), np.ones((1, 3, 16, 16)), atol=1e-5)
    assert sorted(reader(frame).labels) == ["a", "b", "c"]


def test_a_known_family_passes_over_a_config_for_another_size(tmp_path, canned):
    for side, wanted in ((224, FED["unit"]), (64.0, FED["imagenet"])):
        (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": side, **IMAGENET}))
        np.testing.assert_allclose(fed(canned(np.zeros((1, 6, 84))))[0, :, 32, 32], wanted, atol=2e-3)


def test_the_classes_of_a_multi_label_model_do_not_compete(tmp_path):
    settings = {"id2label": {"0": "a", "1": "b", "2": "c"}, "problem_type": "multi_label_classification"}
    (tmp_path / "config.json").write_text(json.dumps(settings))
    result = pineon.vision.load(classifier(tmp_path / "m.onnx", classes=3), normalize="unit")(FRAME)
    (logits,) = result.outputs.values()
    np.testing.assert_allclose(result.scores, 1 / (1 + np.exp(-logits[0, result.classes])), atol=1e-6)


def test_a_model_on_the_hub_brings_its_config(tmp_path, monkeypatch):
    classifier(tmp_path / "onnx/m.onnx")
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(IMAGENET))
    hub = SimpleNamespace(hf_hub_download=lambda _, path, revision: (tmp_path / path).resolve(strict=True))
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    check("hf://owner/name/onnx/m.onnx", FED["imagenet"])


def test_what_the_graph_shows_is_plain_data_and_survives_a_pickle(tmp_path):
    model = pineon.load(classifier(tmp_path / "m.onnx", lambda net, x: net.Div(x, 255.0)))
    check(pickle.loads(pickle.dumps(model)), FED["none"])
    starts, _ = json.loads(json.dumps(model._ends))
    assert starts[0][0] == pytest.approx(1 / 255)


def cell_table(net, x, width):
    """A row for each cell at strides 8, 16 and 32, with four raw values and then sigmoids."""
    grids = []
    for stride in (8, 16, 32):
        features = net.AveragePool(x, kernel_shape=(stride, stride), strides=(stride, stride))
        grid = net.Concat(net.conv(features, 8, 4), net.Sigmoid(net.conv(features, 8, width - 4)), axis=1)
        grids.append(net.Reshape(grid, [1, width, -1]))
    return net.Transpose(net.Concat(*grids, axis=2), perm=(0, 2, 1))


@pytest.mark.parametrize(("filter_length", "wanted"), [(0.03, COLOUR[::-1]), (1.1, FED["imagenet"])])
def test_yolox_weights_from_before_it_dropped_normalisation(filter_length, wanted):
    """The two lengths are those of its published nano models."""
    net = Network()
    stacked = net.SpaceToDepth(net.input(1, 3, 64, 64), blocksize=2)
    stem = net.Conv(stacked, net.normal(8, 12, 3, 3) * np.float32(filter_length / 108**0.5), pads=(1,) * 4)
    check(net.model(cell_table(net, net.Resize(stem, "", np.float32([1, 1, 2, 2])), 7)), wanted)


def test_a_look_alike_whose_weights_are_for_other_levels_asks():
    net = Network()
    stem = net.Conv(net.input(1, 3, 64, 64), net.normal(8, 3, 3, 3) / np.float32(300))
    boxes = net.Add(net.Mul(net.ReduceMean(stem, keepdims=0), 0.0), np.tile(np.float32([8, 8, 30, 30]), (1, 84, 1)))
    with pytest.raises(UnknownTaskError, match="likeliest is normalize='none'"):
        pineon.vision.load(net.model(net.Sigmoid(net.normal(1, 84, 3)), boxes))
