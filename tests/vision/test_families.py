"""Layouts of outputs that the corpus lacks, each with the answer that its makers' decoding gives."""

import numpy as np
import pineon
import pytest
from pineon.vision import UnknownTaskError
from support.canned import canned_tflite, flatbuffer
from support.networks import Network

pytestmark = pytest.mark.host
SQUARE = np.zeros((128, 128, 3), np.uint8)  # twice the input's side
UNIT = {"normalize": "unit"}
AS_A_YOLO = "RGB with --mean 0 --std 255 --fit letterbox"


def cell_centres(side, strides):
    return np.array(
        [((x + 0.5) * n, (y + 0.5) * n) for n in strides for y in range(side // n) for x in range(side // n)]
    )


def found(result):
    return [(kind, round(float(score), 2), *box) for kind, score, box in
            zip(result.classes.tolist(), result.scores, result.boxes.round().tolist(), strict=True)]  # fmt: skip


def test_an_ssd_of_two_classes_is_not_taken_for_the_face_detector(canned):
    boxes, logits = np.tile([0.25, 0.25, 0.5, 0.75], (1, 300, 1)), np.tile([9.0, 0], (1, 300, 1))
    logits[0, 7] = [0, np.log(4)]
    with pytest.raises(UnknownTaskError, match="normalize"):
        canned(logits, boxes, last=["Softmax", "Identity"])
    result = canned(logits, boxes, last=["Softmax", "Identity"], **UNIT)(SQUARE)
    assert (found(result), result.labels.tolist()) == ([(1, 0.8, 32, 32, 64, 96)], ["class 1"])


@pytest.mark.parametrize("strides", [(8, 16, 32), (8, 16, 32, 64)])
@pytest.mark.parametrize("unit", [1, 64])
def test_yolov6_and_its_lite_models_are_no_nanodet_and_no_yolox(canned, strides, unit):
    centres = cell_centres(64, strides)
    table = np.hstack([centres / unit, np.full((len(centres), 2), 8 / unit), np.ones((len(centres), 1))])
    table = np.hstack([table, np.zeros((len(centres), 80))])
    table[10, 5 + 17] = 0.7
    reader = canned(table[None])
    assert (str(reader.feeder()), found(reader(SQUARE))) == (AS_A_YOLO, [(17, 0.7, 32, 16, 48, 32)])


def test_a_yolox_that_places_its_own_boxes_is_still_fed_as_one():
    net, centres = Network(), np.float32(cell_centres(64, (8, 16, 32)))[None]
    net.input(1, 3, 64, 64)
    logits = np.full((1, 84, 3), -20, np.float32)
    logits[0, 10] = [20, -20, 0]
    net.Concat(centres, net.Mul(net.Exp(np.zeros_like(centres)), 8.0), net.Sigmoid(logits), axis=2)
    reader = pineon.vision.load(net.model())
    assert str(reader.feeder()) == "BGR with --mean 0 --std 1 --fit top_left"
    assert found(reader(SQUARE[:64])) == [(1, 0.5, 32, 16, 48, 32)]


def test_rows_with_no_objectness(canned):
    table = np.hstack([cell_centres(64, (8, 16, 32)), np.full((84, 2), 8), np.zeros((84, 3))])
    table[10, 6] = 0.7
    assert found(canned(table[None], labels=["a", "b", "c"])(SQUARE)) == [(2, 0.7, 32, 16, 48, 32)]


@pytest.mark.parametrize("bins", [8, 11])
def test_the_first_nanodet_in_one_table_measures_from_a_cells_middle(canned, bins):
    table = np.hstack([np.zeros((84, 3)), np.full((84, 4 * bins), -5.0)])
    table[64 + 4 * 1 + 2, [2, *(3 + 1 + bins * np.arange(4))]] = [0.8, 50, 50, 50, 50]  # cell (2, 1) at stride 16
    assert found(canned(table[None])(SQUARE)) == [(2, 0.8, 48, 16, 112, 80)]


@pytest.mark.parametrize("classes", [1, 2, 4, 80])
@pytest.mark.parametrize("order", [1, -1])
def test_yolo_nas(canned, classes, order):
    centres, logits = cell_centres(64, (8, 16, 32)), np.full((1, 84, classes), -20.0)
    logits[0, 10, -1] = 0
    outputs, last = [np.hstack([centres - 4, centres + 4])[None], logits], ["Identity", "Sigmoid"]
    reader = canned(*outputs[::order], last=last[::order])
    assert (str(reader.feeder()), found(reader(SQUARE))) == (AS_A_YOLO, [(classes - 1, 0.5, 32, 16, 48, 32)])


def with_own_suppression(score_comes_first, batch=1):
    """Its three boxes score the means of the picture's channels, and have the classes 3, 0 and 5."""
    net = Network()
    means = net.Reshape(net.GlobalAveragePool(net.input(batch, 3, 64, 64)), [batch, 3, 1])
    table = net.Mul(means, np.eye(6, dtype=np.float32)[[3, 0, 5]])
    boxes = np.tile(np.float32([[0, 0, 8, 8], [16, 16, 32, 24], [40, 8, 60, 60]]), (batch, 1, 1))
    best, kinds = net.ReduceMax(table, [2]), net.Cast(net.ArgMax(table, axis=2), to=np.dtype("f4"))
    limits = np.array([9]), np.float32([0.5]), np.float32([0.25])
    kept = net.NonMaxSuppression(boxes, net.Transpose(best, perm=(0, 2, 1)), *limits)
    places = net.Gather(kept, [0, 2], axis=1)
    ends = [
        net.GatherND(values, places) for values in (boxes, *((best, kinds) if score_comes_first else (kinds, best)))
    ]
    return net.model(net.Concat(net.Cast(net.Gather(kept, [0], axis=1), to=np.dtype("f4")), *ends, axis=1))


@pytest.mark.parametrize("score_comes_first", [False, True], ids=["YOLOv7", "YOLO-NAS"])
@pytest.mark.parametrize("batch", [1, 2])
def test_rows_that_a_suppression_kept_are_boxes_however_many(score_comes_first, batch):
    reader = pineon.vision.load(with_own_suppression(score_comes_first, batch))
    first, second, third = (3, 1.0, 0, 0, 16, 16), (0, 0.8, 32, 32, 64, 48), (5, 0.6, 80, 16, 120, 120)
    for colour, wanted in (((0, 0, 0), []), ((0, 204, 0), [second]), ((255, 204, 153), [first, second, third])):
        result = reader(SQUARE + np.uint8(colour))
        assert (result.task, found(result)) == ("boxes", wanted)


def test_lists_that_a_suppression_kept(canned):
    """As YOLOv6 and YOLO-NAS give them: a count, corners, scores and classes."""
    reader = canned([[2]], [[[8, 8, 24, 32], [40, 8, 60, 60], [1, 1, 9, 9]]], [[0.9, 0.6, 0.5]], [[1, 0, -1]])
    assert found(reader(SQUARE)) == [(1, 0.9, 16, 16, 48, 64), (0, 0.6, 80, 16, 120, 120)]


def test_mediapipes_person_is_boxed_by_the_circle_round_the_body(canned):
    offsets, logits = np.zeros((1, 2254, 12)), np.full((1, 2254, 1), -9.0)
    anchor = 2 * (28 * 10 + 13)  # at (108, 84)
    offsets[0, anchor, :8], logits[0, anchor] = [0, -30, 20, 20, 4, 16, 34, -24], 3  # a face, the hips, and the edge
    result = canned(offsets, logits, side=224)(np.zeros((224, 224, 3), np.uint8))
    assert (result.labels.tolist(), result.boxes.tolist()) == (["person"], [[49.5, 37.5, 174.5, 162.5]])


def object_detector(anchors, offsets, scores, names, are_logits, order):
    number = np.float32
    listed = {0: {0: [dict(enumerate(map(number, anchor))) for anchor in anchors]}}
    decoding = {6: number(10), 7: number(20), 8: number(5), 9: number(2), 10: np.True_, 11: np.bool_(are_logits)}
    picture = {4: [{0: np.uint8(1), 1: {0: np.float32([127.5]), 1: np.float32([127.5])}}]}
    tensors = [{0: "location"}, {0: "score", 6: [{0: "labels.txt", 2: np.int8(3)}]}][::order]
    subgraph = {2: [picture], 3: tensors, 9: [{0: "DETECTOR_METADATA", 1: flatbuffer({1: listed, 2: decoding})}]}
    outputs, metadata = [offsets, scores][::order], flatbuffer({3: [subgraph]})
    return canned_tflite(*outputs, metadata=metadata, files={"labels.txt": "\n".join(names)})


@pytest.mark.parametrize(("are_logits", "order"), [(False, 1), (True, -1)])
def test_mediapipes_object_detector_has_its_anchors_in_its_metadata(are_logits, order):
    anchors = [(0.5, 0.5, 1, 1), (0, 0.25, 0.5, 0.125), (0.75, 0, 0.25, 0.25)]  # a 0 is left out of the file
    offsets, scores = np.zeros((1, 3, 4)), np.full((1, 3, 4), 0.01)
    offsets[0, 1], scores[0, 1, 2] = [20, 10, 2 * np.log(2), 5 * np.log(0.5)], 0.75  # y, x, height and width
    scores = np.log(scores / (1 - scores)) if are_logits else scores
    result = pineon.vision.load(object_detector(anchors, offsets, scores, "abcd", are_logits, order))(SQUARE)
    assert (found(result), result.labels.tolist()) == ([(2, 0.75, 48, 32, 80, 64)], ["c"])


def test_damage_to_those_anchors_is_survived():
    intact = object_detector([(0.5, 0.5, 1, 1)] * 3, np.zeros((1, 3, 4)), np.ones((1, 3, 2)), "ab", False, 1)
    end = intact.index(b"DETECTOR_METADATA")
    refused = 0
    for place in range(end - 200, end - 4):
        try:
            pineon.vision.load(intact[:place] + b"\xff" + intact[place + 1 :])(SQUARE)
        except pineon.Error:
            refused += 1
    assert 10 < refused < 190


@pytest.mark.parametrize("task", ["detect", "obb"])
def test_every_object_is_given_unless_fewer_are_asked_for(canned, task):
    centres, scores = cell_centres(320, (8, 16, 32)), np.zeros(2100)
    scores[:1600] = np.linspace(0.99, 0.5, 1600)
    table = np.vstack([centres.T, np.full((2, 2100), 4), scores, np.zeros((int(task == "obb"), 2100))])[None]
    for most, wanted in ((None, 1600), (400, 400), (5000, 1600)):
        result = canned(table, side=320, metadata={"task": task}, max_objects=most)(SQUARE)
        np.testing.assert_allclose(result.scores, scores[:wanted], atol=1e-6)


@pytest.mark.parametrize("last", ["Softmax", "Identity"])
def test_a_text_recogniser_is_no_detector(canned, last):
    letters = np.eye(6625, dtype=np.float32)[[0, 0, 17, 0, 1, 2] + [0] * 34][None]
    for options in ({}, UNIT):
        with pytest.raises(UnknownTaskError, match=r"1x40x6625.*task"):
            canned(letters * (20 if last == "Softmax" else 1), last=last, **options)


@pytest.mark.parametrize("shape", [(1, 512), (1, 128, 1, 1), (1, 197, 768), (1, 4)])
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
def test_an_embedding_is_no_answer(canned, shape, draw):
    with pytest.raises(UnknownTaskError, match="task="):
        canned(getattr(np.random.default_rng(0), draw)(shape), **UNIT)


@pytest.mark.parametrize(
    ("length", "options"),
    [
        (1000, {}),
        (1001, {}),
        (3, {"last": "Softmax"}),
        (3, {"last": "LogSoftmax"}),
        (3, {"labels": ["a", "b", "c"]}),
        (3, {"labels": ["background", "a", "b", "c"]}),
        (3, {"task": "classes"}),
    ],
)
def test_what_makes_a_vector_classes_and_logits_from_0_to_1_are_still_logits(canned, length, options):
    logits = np.linspace(0, 1, length)
    result = canned(logits[None], **UNIT, **options)(SQUARE)
    assert (result.task, result.classes[0]) == ("classes", length - 1)
    assert result.scores[0] == pytest.approx(np.e / np.exp(logits).sum(), rel=1e-4)


def test_probabilities_that_the_graph_does_not_show(canned):
    assert canned([[20, 80]], task="classes", output_range=(0, 100), **UNIT)(SQUARE).scores[0] == pytest.approx(0.8)


@pytest.mark.parametrize("last", ["Sigmoid", "Identity"])
@pytest.mark.parametrize(
    ("labels", "wanted"),
    [(["cat", "dog"], {"cat": 0.8, "dog": 0.2}), (["dog"], {"dog": 0.2}), (None, {"class 0": 0.8, "class 1": 0.2})],
)
def test_one_value_is_the_second_classs_probability(canned, last, labels, wanted):
    task = "classes" if (last, labels) == ("Identity", None) else None
    result = canned([[np.log(0.25)]], last=last, labels=labels, task=task, **UNIT)(SQUARE)
    assert result.labels.tolist() == [*wanted]
    np.testing.assert_allclose(result.scores, [*wanted.values()], atol=1e-6)


def test_a_fixed_batch_of_two():
    frame = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)

    def results(batch):
        net = Network()
        net.input(batch, 3, 16, 16)
        matte = net.Sigmoid(net.Conv("x0", np.float32([1, -2, 3]).reshape(1, 3, 1, 1)))
        classes = net.Softmax(net.Flatten(net.GlobalAveragePool("x0")))
        return [pineon.vision.load(net.model(y), **UNIT)(frame) for y in (matte, classes)]

    (matte, classes), (lone_matte, lone_classes) = results(2), results(1)
    np.testing.assert_allclose(matte.map, 1 / (1 + np.exp(-(frame / 255) @ [1, -2, 3])), atol=1e-5)
    np.testing.assert_array_equal(matte.map, lone_matte.map)
    np.testing.assert_array_equal(classes.scores, lone_classes.scores)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda net, x: net.Add(x, 0.0), {"normalize": "imagenet"}),
        (lambda net, x: net.Add(x, 0.0), {"normalize": "none", "to": "BGR"}),
        (lambda net, x: net.Mul(net.Clip(x, 0.0, 1.0), 255.0), UNIT),
        (lambda net, x: net.Tanh(net.Atanh(net.Sub(net.Mul(net.Abs(x), 2.0), 1.0))), UNIT),
        (lambda net, x: net.Mul(net.Abs(x), 10.0), {"output_range": (0, 10), **UNIT}),
    ],
)
@pytest.mark.parametrize("brightest", [3, 255])
def test_a_picture_keeps_its_brightness(make, options, brightest):
    net, frame = Network(), np.random.default_rng(0).integers(1, brightest, (16, 16, 3), np.uint8)
    result = pineon.vision.load(net.model(make(net, net.input(1, 3, 16, 16))), **options)(frame)
    assert result.task == "picture"
    np.testing.assert_array_equal(result.map, frame)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_matte_from_0_to_255(dtype):
    net = Network()
    logits = net.ReduceMean(net.input(1, 3, 16, 16), [1])
    model = net.model(net.Cast(net.Mul(net.Sigmoid(logits), 255.0), to=np.dtype(dtype)))
    np.testing.assert_allclose(pineon.vision.load(model, task="mask", **UNIT)(SQUARE).map, 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        *((name, "depth") for name in ("disp_0", "predicted_depth", "Disparity")),
        *((name, "mask") for name in ("alpha", "depthwise_conv2d/Sigmoid", "depth_to_space", "display")),
    ],
)
def test_a_sigmoid_is_depth_where_it_is_named_so(name, task):
    onnx, net = pytest.importorskip("onnx"), Network()
    model = onnx.load_from_string(net.to_onnx(net.Sigmoid(net.ReduceMean(net.input(1, 3, 16, 16), [1]))))
    model.graph.output[0].name = model.graph.node[-1].output[0] = name
    result = pineon.vision.load(model.SerializeToString(), **UNIT)(SQUARE)
    assert (result.task, result.map.mean()) == (task, 0.5)


def test_three_channels_of_logits_may_be_classes():
    net = Network()
    model = net.model(net.conv(net.Relu(net.conv(net.input(1, 3, 16, 16), 3, 8)), 8, 3))
    with pytest.raises(UnknownTaskError, match="task='mask' or task='picture'"):
        pineon.vision.load(model, **UNIT)
    assert pineon.vision.load(model, labels=["a", "b", "c"], **UNIT).task == "mask"


def test_options_that_do_not_fit_the_model(canned):
    table = np.zeros((1, 6, 84))
    with pytest.raises(UnknownTaskError, match=r"1x6x84.*task='classes'"):
        canned(table, task="classes")
    with pytest.raises(pineon.ArgumentError, match=r"output_range.*boxes"):
        canned(table, output_range=(0, 1))
    with pytest.raises(pineon.ShapeError, match=r"size \(32, 32\)"):
        canned(table, size=32)


def test_two_families_that_fit_are_both_named(canned, monkeypatch):
    from pineon.vision import deciding, families

    def twin(outline):
        return families.classifiers.match(outline)._replace(family="its twin", task="depth")

    monkeypatch.setattr(deciding, "FAMILIES", (twin, *deciding.FAMILIES))
    with pytest.raises(UnknownTaskError, match=r"its twin \(depth\) and a classifier \(classes\)"):
        canned(np.zeros((1, 1000)), **UNIT)
    assert canned(np.zeros((1, 1000)), task="classes", **UNIT).task == "classes"
