"""The metadata and the layouts that Ultralytics' earlier exporters wrote."""

import json

import numpy as np
import pineon
import pytest
from support.canned import canned_tflite, flatbuffer
from support.networks import Network

pytestmark = pytest.mark.host
WIDE = np.zeros((128, 256, 3), np.uint8)
NAMES = {0: "men's 7\" boot", 1: "café", 2: "c"}
POSE = {"task": "pose", "names": {0: "person"}, "kpt_shape": [2, 3]}
# TFLite's metadata, which calls that file the labels of the first output.
AS_LABELS = {3: [{3: [{6: [{0: "temp_meta.txt", 2: np.int8(2)}]}]}]}


def columns(*best):
    """84 candidates, of which one scores."""
    table = np.tile(np.float32(best), (84, 1))
    table[1:, 4] = 0
    return table.T[None]


@pytest.mark.parametrize("rest", ["", ", 'args': {'data': PosixPath('coco.yaml')}"])
def test_a_python_dict_in_a_zipped_text_file(rest):
    text = str({"task": "obb", "names": NAMES})[:-1] + rest + "}"
    table = columns(0.5, 0.5, 0.5, 0.25, 0.9, 0, 0, 0)
    model = pineon.load(canned_tflite(table, metadata=flatbuffer(AS_LABELS), files={"temp_meta.txt": text}))
    result = pineon.vision.load(model)(WIDE)
    assert (model.labels, result.task, result.labels.tolist()) == ([], "rotated_boxes", [NAMES[0]])
    assert (result.names, result.boxes.tolist()) == (NAMES, [[64, 32, 192, 96]])


def test_that_text_is_never_run(tmp_path):
    text = f"{{'task': 'detect', 'names': open({str(tmp_path / 'ran')!r}, 'w')}}"
    model = pineon.load(canned_tflite(columns(9, 9, 9, 9, 1), files={"temp_meta.txt": text}))
    assert (model.metadata, [*tmp_path.iterdir()]) == ({"task": "detect"}, [])


def test_yolov5s_names():
    table = np.zeros((1, 252, 8))
    table[0, 3] = [0.5, 0.5, 0.5, 0.25, 0.9, 0, 1, 0]
    model = canned_tflite(table, files={"meta.txt": str({"stride": 32, "names": NAMES})})
    assert pineon.vision.load(model)(WIDE).labels.tolist() == ["café"]


@pytest.mark.parametrize(("box_unit", "point_unit"), [(1, 1), (64, 1), (64, 64)], ids=["8.0", "8.2", "8.3"])
@pytest.mark.parametrize("files", [{"metadata.json": json.dumps(POSE)}, {}], ids=["stated", "stripped"])
def test_keypoints_have_a_unit_of_their_own(box_unit, point_unit, files):
    points = np.array([[16, 32, 0.9], [48, 40, 0.5]]) / (point_unit, point_unit, 1)
    table = columns(*np.divide([32, 32, 32, 16], box_unit), 0.9, *points.ravel())
    result = pineon.vision.load(canned_tflite(table, files=files), task=None if files else "keypoints")(WIDE)
    assert result.boxes.tolist() == [[64, 32, 192, 96]]
    np.testing.assert_allclose(result.keypoints, [[[64, 64, 0.9], [192, 96, 0.5]]], atol=1e-4)


@pytest.mark.parametrize(
    ("classes", "ending", "metadata"),
    [
        (3, [0.1, 0.9, 0.2], {"version": "8.2.0"}),
        (365, [0.1, 0.9] + [0] * 363, {"version": "8.2.0"}),
        (2, [0.1, 0.9], {"version": "8.3.100"}),
        (2, [0.9, 1], {"version": "8.4.50", "end2end": False}),
        (80, [0.9, 1], {"version": "8.4.50", "end2end": False}),
        (80, [0.9, 1], {"head": "RTDETRDecoder"}),
    ],
)
def test_rt_detr_is_stretched_and_gives_centres_that_no_suppression_thins(canned, classes, ending, metadata):
    table = np.zeros((1, 300, 4 + len(ending)))
    table[0, 5:7] = [0.5, 0.5, 0.5, 0.25, *ending]
    result = canned(table, metadata={"task": "detect", "names": dict.fromkeys(range(classes), "x"), **metadata})(WIDE)
    assert (result.classes.tolist(), result.boxes.tolist()) == ([1, 1], [[64, 48, 192, 80]] * 2)
    np.testing.assert_allclose(result.scores, 0.9)


@pytest.mark.parametrize("unit", [1, 64])
def test_a_yolos_table_that_a_converter_has_turned_is_no_rt_detr(canned, unit):
    table = columns(*np.divide([32, 32, 32, 16], unit), 0.9, 0, 0).transpose(0, 2, 1)
    assert canned(table, metadata={"task": "detect", "names": NAMES})(WIDE).boxes.tolist() == [[64, 32, 192, 96]]


def test_rt_detr_without_metadata_is_not_read_as_a_yolo(canned):
    table = np.zeros((1, 300, 7))
    table[0, 5] = [0.5, 0.5, 0.5, 0.25, 0.1, 0.9, 0.2]
    with pytest.raises(pineon.vision.UnknownTaskError, match=r"RT-DETR.*task='boxes'"):
        canned(table)
    assert canned(table, task="boxes")(WIDE).boxes.tolist() == [[64, 48, 192, 80]]


@pytest.mark.parametrize("count", [3, 300, 1200])
@pytest.mark.parametrize("says", [{"end2end": True}, {"end2end": False, "args": {"nms": True}}, {"version": "8.2.50"}])
def test_a_table_of_picked_rows_may_have_any_length(canned, count, says):
    table = np.tile([16, 24, 48, 40, 0.9, 2], (1, count, 1))
    result = canned(table, metadata={"task": "detect", "names": NAMES, **says})(WIDE)
    assert (result.classes.tolist(), result.boxes.tolist()) == ([2] * count, [[64, 32, 192, 96]] * count)


@pytest.mark.parametrize(
    ("metadata", "size"),
    [
        ({"imgsz": [320, 320]}, (192, 320)),
        ({"imgsz": [90, 640]}, (96, 160)),
        ({"imgsz": [448, 448], "stride": 64}, (256, 448)),
        ({"imgsz": [384, 384], "stride": 64}, (256, 384)),
        ({"imgsz": [96, 96], "task": "classify"}, (96, 96)),
        ({}, (384, 640)),
    ],
)
def test_an_input_of_free_size_gets_the_size_that_it_was_exported_for(metadata, size):
    """The model scores the height and the width that it is fed."""
    net = Network()
    sides = net.Div(net.Cast(net.Shape(net.input(1, 3, 8, 8), start=2), to=np.dtype("f4")), 1000.0)
    boxes = np.float32([[[9, 40], [9, 40], [4, 4], [4, 4]]])
    is_classifier = "task" in metadata
    output = sides if is_classifier else net.Concat(boxes, net.Reshape(sides, [1, 1, 2]), axis=1)
    graph = net.graph(output, shapes=[(None, 3, None, None)])
    graph.metadata = {key: str(value) for key, value in ({"task": "detect", "names": ["a"]} | metadata).items()}
    result = pineon.vision.load(pineon.Model(graph), min_score=0.01)(np.zeros((72, 128, 3), np.uint8))
    assert np.rint(np.sort(result.scores) * 1000).tolist() == [*size]
