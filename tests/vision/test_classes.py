"""Keeping some classes, naming COCO's, and handing results on."""

import numpy as np
import pineon
import pytest
from pineon.cli import main
from pineon.vision import COCO
from support import corpus, videos, yolo
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")
BLANK, UNIT = np.zeros((64, 64, 3), np.uint8), {"normalize": "unit"}
# A dog, a car and a person, as a YOLOv7 gives them.
ROWS = [[0, 8, 8, 40, 40, 16, 0.9], [0, 9, 9, 41, 41, 2, 0.8], [0, 0, 0, 8, 8, 0, 0.7]]


@pytest.mark.parametrize(
    ("classes", "labels"), [(["Person", 2], ["car", "person"]), ("person", ["person"]), (np.array([3]), [])]
)
def test_others_do_not_count_towards_the_most(canned, classes, labels):
    assert canned(ROWS, labels=COCO, classes=classes, max_objects=2)(BLANK).labels.tolist() == labels


def test_a_classifiers_scores_stay_what_they_were(canned):
    result = canned(np.log([[0.5, 0.1, 0.15, 0.25]]), last="Softmax", classes=[1, 2], top=1, **UNIT)(BLANK)
    assert (result.classes.tolist(), result.scores.tolist()) == ([2], pytest.approx([0.15]))


def test_a_maps_other_classes_become_background(canned):
    logits = np.eye(4)[np.arange(64) // 16].T[None, :, None].repeat(64, 2)
    assert canned(logits, classes=[3], **UNIT)(BLANK).map[0, ::16].tolist() == [0, 0, 0, 3]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"classes": ["persn"], "labels": COCO}, "no class is called 'persn'; the nearest are 'person'"),
        ({"classes": ["person"]}, "no names.*labels=pineon.vision.COCO"),
        ({"classes": [80]}, "80, but the model's are 0 to 79"),
        ({"classes": []}, "one or more"),
        ({"classes": [1.0]}, "names or numbers"),
        ({"classes": [0], "task": "raw"}, "leave out classes"),
    ],
)
def test_classes_that_the_model_lacks(options, says):
    with pytest.raises(pineon.ArgumentError, match=says):
        pineon.vision.load(corpus.model("FastestDet.onnx"), **options)


@pytest.mark.parametrize(("count", "cat"), [(80, 15), (81, 16), (90, 16), (91, 17)])
def test_cocos_names_follow_the_models_numbering(canned, count, cat):
    logits = np.tile(np.eye(count + 1)[-1] * 9 - 4, (1, 10, 1))
    logits[0, 3, cat] = 20
    result = canned(logits, np.zeros((1, 10, 4)), last=["Identity", "Sigmoid"], labels=COCO)(BLANK)
    assert (result.labels.tolist(), result.boxes.tolist()) == (["cat"], [[16, 16, 48, 48]])


@pytest.mark.parametrize(
    ("name", "label"), [("detection_classes:0", "person"), ("TFLite_Detection_PostProcess:1", "bicycle")]
)
def test_tensorflows_detectors_count_from_one_or_from_zero(tmp_path, name, label):
    onnx = pytest.importorskip("onnx")
    model = onnx.load(canned_model(tmp_path / "m.onnx", [[[0.1, 0.1, 0.5, 0.5]]], [[1.0]], [[0.9]], [1.0]))
    model.graph.node[1].output[0] = model.graph.output[1].name = name
    with pytest.raises(pineon.ArgumentError, match="in several ways"):
        pineon.vision.load(model.SerializeToString(), labels=COCO, **UNIT)
    reader = pineon.vision.load(model.SerializeToString(), labels={1: "person", 2: "bicycle"}, **UNIT)
    assert reader(BLANK).labels.tolist() == [label]


def test_cocos_names_are_those_of_the_corpus_but_for_spelling():
    theirs = corpus.photo("coco80.names").read_text().splitlines()
    assert [n for n, name in enumerate(COCO) if name.replace(" ", "") != theirs[n].replace(" ", "")] == [3, 4, 57, 62]


def test_the_command_offers_them(capsys, tmp_path):
    words = ["run", str(corpus.model("FastestDet.onnx")), str(corpus.photo("traffic_0001.bmp"))]
    assert main(words) == 0 and "--labels coco" in capsys.readouterr().err
    assert main([*words, "--classes", "car"]) == 1 and "--labels coco" in capsys.readouterr().err
    assert main([*words, "--labels", "coco", "--classes", "car,0"]) == 0
    assert {line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]} - {"person"} == {"car"}


@pytest.mark.parametrize("name", ["yolo11n-seg", "yolo11n-obb", "yolo11n-pose"])
def test_to_supervision(name):
    supervision, reader = (
        pytest.importorskip("supervision"),
        pineon.vision.load(yolo.exported(f"{name}.onnx"), max_objects=4, min_score=0),
    )
    result = reader(Image.open(corpus.photo("coffee.png")))
    detections = result.to_supervision()[1:]
    assert isinstance(detections, supervision.Detections) and len(detections) == 3
    pairs = [
        (detections.xyxy, result.boxes),
        (detections.confidence, result.scores),
        (detections.class_id, result.classes),
    ]
    pairs += [(detections["class_name"], result.labels), (detections.mask, result.masks)]
    for theirs, ours in (*pairs, (detections["xyxyxyxy"], result.corners), (detections["keypoints"], result.keypoints)):
        np.testing.assert_array_equal(theirs, None if ours is None else ours[1:])


def test_to_supervision_with_nothing_and_with_no_objects(canned):
    assert len(canned(ROWS, min_score=1)(BLANK).to_supervision()) == 0
    with pytest.raises(pineon.ArgumentError, match="task is 'classes'"):
        canned([[1, 2]], last="Softmax", **UNIT)(BLANK).to_supervision()


def test_an_embedding(canned, tmp_path, capsys):
    result = canned(np.ones((1, 5, 3)), [[3, -4]], task="embedding", **UNIT)(BLANK)
    assert (result.vector.tolist(), result.to_json()["vector"], result.scores) == ([3, -4], [3, -4], None)
    with pytest.raises(pineon.vision.UnknownTaskError, match="'yc0', 'yc1' could be"):
        canned([[1, 2]], [[3, 4]], task="embedding", **UNIT)
    model, clip = canned_model(tmp_path / "e.onnx", [[3, -4]]), videos.write(tmp_path / "v.mp4", [BLANK])
    assert main(["run", str(model), str(clip), "--task", "embedding", "--normalize", "unit"]) == 0
    assert "an embedding of 2 values" in capsys.readouterr().out
