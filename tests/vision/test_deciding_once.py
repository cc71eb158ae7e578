"""No frame's values can change a reader's task, its feeding or its decoding.

Each model's outputs are cut from its input, so frames steer them into every range that once suggested another reading.
What each result must be is written out here, with no branch on values.
"""

import math

import numpy as np
import pineon
import pytest
from pineon.vision.deciding import FAMILIES
from support import corpus
from support.networks import Network

SIDE = 32  # a table then has 21 cells


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def frames(seed):
    """Levels are (pixel - 100) / 10: these lie in 0 to 1, below 0, on whole numbers, in a narrow band, or anywhere."""
    random = np.random.default_rng(seed)
    for _ in range(12):
        low = int(random.integers(0, 250))
        levels = [range(100, 111), range(100), range(100, 256, 10), range(low, low + 6), range(256), [low]]
        yield random.choice(levels[random.integers(len(levels))], (SIDE, SIDE, 3)).astype(np.uint8)


def best_scores(result, scores):
    np.testing.assert_allclose(result.scores, np.sort(scores)[::-1][:5], atol=1e-5)


def objects(result, boxes, scores):
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= 0.25)]
    np.testing.assert_allclose(result.scores, scores[order], atol=1e-5)
    np.testing.assert_allclose(result.boxes, boxes[order].clip(0, SIDE), atol=1e-3)


def centred(rows):
    return np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])


DETECT = {"task": "detect", "names": "['a', 'b']"}
close = np.testing.assert_allclose
# The output's shape and last operator, the options, the metadata, the task, and a check of a result for an output.
CASES = {
    "logits": ((1, 1000), "Identity", {}, {}, "classes", lambda r, y: best_scores(r, softmax(y[0]))),
    "sigmoids": ((1, 9), "Sigmoid", {}, {}, "classes", lambda r, y: best_scores(r, y[0])),
    "one sigmoid": ((1, 1), "Sigmoid", {}, {}, "classes", lambda r, y: best_scores(r, [y.item(), 1 - y.item()])),
    "a matte": ((1, 1, SIDE, SIDE), "Sigmoid", {}, {}, "mask", lambda r, y: close(r.map, y[0, 0], atol=1e-5)),
    "a matte's logits": (
        (1, 1, SIDE, SIDE), "Identity", {"task": "mask"}, {}, "mask",
        lambda r, y: close(r.map, sigmoid(y[0, 0]), atol=1e-5)
    ),
    "a class map": ((1, 2, SIDE, SIDE), "Identity", {}, {}, "mask", lambda r, y: close(r.map, y[0].argmax(0))),
    "depth": ((1, 1, SIDE, SIDE), "Relu", {}, {}, "depth", lambda r, y: close(r.map, y[0, 0], atol=1e-5)),
    "a picture": (
        (1, SIDE, SIDE, 3), "Identity", {}, {}, "picture", lambda r, y: close(r.map, y[0] * 10 + 100, atol=0.01)
    ),
    "candidates": (
        (1, 6, 21), "Abs", {}, DETECT, "boxes", lambda r, y: objects(r, centred(y[0].T), y[0, 4:].max(axis=0))
    ),
    "picked rows": (
        (1, 30, 6), "Abs", {}, DETECT | {"end2end": "True"}, "boxes", lambda r, y: objects(r, y[0, :, :4], y[0, :, 4])
    ),
    "an RT-DETR": (
        (1, 30, 6), "Abs", {}, DETECT | {"end2end": "False", "version": "8.3.0"}, "boxes",
        lambda r, y: objects(r, centred(y[0]) * SIDE, y[0, :, 4:].max(axis=1)),
    ),
}  # fmt: skip


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_every_frame_is_fed_and_read_in_one_way(name, seed):
    (shape, last, options, metadata, task, check), net = CASES[name], Network()
    values = net.Slice(net.Reshape(net.input(1, SIDE, SIDE, 3), [-1]), [0], [math.prod(shape)])
    graph = net.graph(net.node(last, net.Reshape(values, [*shape])))
    graph.metadata = metadata
    reader = pineon.vision.load(pineon.Model(graph), mean=100, std=10, min_score=0.25, iou=1, **options)
    finish = {"Identity": lambda x: x, "Sigmoid": sigmoid, "Relu": lambda x: x.clip(0), "Abs": np.abs}[last]
    for frame in frames(seed):
        result = reader(frame)
        (output,) = result.outputs.values()
        close(output, finish((frame.ravel()[: output.size].reshape(shape) - 100.0) / 10), atol=1e-5)
        assert result.task == reader.task == task
        check(result, output)


@pytest.mark.host
@pytest.mark.parametrize(
    "model",
    [
        "FastestDet.onnx",
        "face_detection_short_range.tflite",
        "face_landmark.tflite",
        "movenet_single_pose_lightning_ptq.tflite",
        "nanodet_m_320.onnx",
        "selfie_segmentation.tflite",
        "traffic_model.tflite",
        "version-RFB-320.onnx",
        "yolox_nano.onnx",
        "yunet_n_320_320.onnx",
    ],
)
def test_no_output_changes_the_task_or_how_the_next_is_read(model, monkeypatch):
    """With the families in any order."""
    random, frame = np.random.default_rng(0), pineon.vision.Frame(next(frames(0)))
    reader = pineon.vision.load(corpus.model(model), max_objects=9)
    outputs, scene = reader.feeder().feed(frame, reader.run)
    first = reader.read(outputs, scene).to_json()
    for low, high in ((0, 0), (0, 1), (-9, 9), (0, 300), (np.nan, np.nan)):
        floats = {name: y for name, y in outputs.items() if y.dtype.kind == "f"}
        wild = outputs | {name: np.float32(low + (high - low) * random.random(y.shape)) for name, y in floats.items()}
        assert reader.read(wild, scene).task == first["task"]
    assert reader.read(outputs, scene).to_json() == first
    monkeypatch.setattr("pineon.vision.deciding.FAMILIES", FAMILIES[::-1])
    assert pineon.vision.load(reader.model, max_objects=9).read(outputs, scene).to_json() == first
