"""Suppression against a greedy definition, ONNX Runtime and LiteRT."""

import numpy as np
import pytest
from pineon import errors
from pineon.native import detection
from support import guard
from support.graphs import run_node
from support.moves import assert_same, noise
from support.single_nodes import in_onnx_runtime


def scene(rng, *shape):
    """Corners, and scores with many ties."""
    low = rng.uniform(0, 1, (*shape, 2))
    boxes = np.concatenate([low, low + rng.uniform(0.1, 0.6, low.shape)], -1)
    return boxes.astype("f4"), (rng.integers(0, 32, shape) / 32).astype("f4")


def greedy(boxes, scores, iou, least, limit, classes=None):
    boxes, kept = boxes.astype("f8"), []
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    for n in np.argsort(-scores, kind="stable"):
        rivals = [k for k in kept if classes is None or classes[k] == classes[n]]
        sides = np.minimum(boxes[rivals, 2:], boxes[n, 2:]) - np.maximum(boxes[rivals, :2], boxes[n, :2])
        both = sides.clip(0).prod(1)
        if scores[n] >= least and not (both > iou * (areas[rivals] + areas[n] - both)).any():
            kept.append(int(n))
    return kept[:limit]


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize(("count", "limit"), [(1, 5), (7, 7), (90, 6), (90, 90)])
def test_one_list(isa, count, limit, by_class):
    rng = np.random.default_rng(count)
    boxes, scores = scene(rng, count)
    scores[3::9] = np.nan
    classes = [rng.integers(-1, 2, count) << 40] if by_class else []
    operator = detection.nms(count, by_class=by_class, iou=0.3, min_score=0.25, limit=limit)
    kept, (filled,) = guard.run(operator, boxes, scores, *classes)
    assert kept[:filled].tolist() == greedy(boxes, scores, 0.3, 0.25, limit, *classes)


def onnx_inputs(limit=5):
    rng = np.random.default_rng(0)
    boxes, scores = scene(rng, 2, 40)[0], scene(rng, 2, 3, 40)[1]
    return boxes, scores, np.array([limit]), np.array([0.4], "f4"), np.array([0.75], "f4")


@pytest.mark.parametrize("limit", [0, 3, 2**62])
def test_every_class_of_every_image(limit):
    boxes, scores, *options = onnx_inputs(limit)
    rows = [(n, c, k) for n, c in np.ndindex(2, 3) for k in greedy(boxes[n], scores[n, c], 0.4, 0.76, min(limit, 40))]
    expected = np.array(rows, np.int64).reshape(-1, 3)
    assert_same(run_node("NonMaxSuppression", boxes, scores, *options), expected)
    assert_same(run_node("NonMaxSuppression", boxes[..., [2, 1, 0, 3]], scores, *options), expected)


@pytest.mark.host
@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("given", [3, 4, 5])
def test_onnx_runtime_agrees(centred, given):
    inputs = onnx_inputs()[:given]
    expected = in_onnx_runtime("NonMaxSuppression", *inputs, center_point_box=centred)
    assert_same(run_node("NonMaxSuppression", *inputs, center_point_box=centred), expected)


def ssd(background=1, **changes):
    rng = np.random.default_rng(1)
    scores = (rng.permutation(60 * (11 + background)) / 720).astype("f4").reshape(1, 60, -1)
    inputs = noise(rng, (1, 60, 6), "f4"), scores, rng.uniform(0.2, 0.7, (60, 4)).astype("f4")
    options = {"max_detections": 12, "max_classes_per_detection": 1, "detections_per_class": 2, "num_classes": 11}
    options |= {"nms_score_threshold": 0.8, "nms_iou_threshold": 0.3, "use_regular_nms": False}
    return inputs, options | {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0} | changes


@pytest.mark.parametrize("regular", [False, True])
def test_post_process(isa, regular):
    (codes, scores, anchors), options = ssd(use_regular_nms=regular)
    centres = codes[0, :, :2] / (10, 9) * anchors[:, 2:] + anchors[:, :2]
    halves = np.exp(codes[0, :, 2:4] / (5, 4)) * anchors[:, 2:] / 2
    boxes, table = np.hstack([centres - halves, centres + halves]), scores[0, :, 1:]
    if regular:
        found = [(n, c) for c in range(11) for n in greedy(boxes, table[:, c], 0.3, 0.8, 2)]
    else:
        found = [(n, table[n].argmax()) for n in greedy(boxes, table.max(1), 0.3, 0.8, 12)]
    which, labels = map(list, zip(*sorted(found, key=lambda pair: -table[pair])[:12], strict=True))
    *columns, count = run_node("DetectionPostProcess", codes, scores, anchors, outputs=4, **options)
    assert count == len(which)
    for (column,), expected in zip(columns, (boxes[which], labels, table[which, labels]), strict=True):
        np.testing.assert_allclose(column[: len(which)], expected, atol=1e-6)
        assert not column[len(which) :].any()


def run_in_litert(inputs, options):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter
    from flatbuffers import flexbuffers

    ends = {"inputs": [0, 1, 2], "outputs": [3, 4, 5, 6]}
    node = schema.OperatorT(customOptions=list(flexbuffers.Dumps(options)), **ends)
    tensors = [schema.TensorT(shape=list(shape)) for shape in [x.shape for x in inputs] + [(1,)] * 4]
    custom = schema.BuiltinOperator.CUSTOM
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(custom, "TFLite_Detection_PostProcess", builtinCode=custom)],
        subgraphs=[schema.SubGraphT(tensors, operators=[node], **ends)],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()))
    interpreter.allocate_tensors()
    for n, x in enumerate(inputs):
        interpreter.set_tensor(n, x)
    interpreter.invoke()
    return [interpreter.get_tensor(n) for n in ends["outputs"]]


@pytest.mark.host
@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(
    "changes", [{}, {"background": 0}, {"max_classes_per_detection": 3}, {"nms_score_threshold": 0.99}]
)
def test_litert_agrees(regular, changes):
    inputs, options = ssd(use_regular_nms=regular, **changes)
    *expected, count = run_in_litert(inputs, options)
    *columns, found = run_node("DetectionPostProcess", *inputs, outputs=4, **options)
    assert found == count > 0
    filled = int(count[0]) * (1 if regular else options["max_classes_per_detection"])  # LiteRT leaves the rest unset
    for ours, theirs in zip(columns, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours[:, :filled], theirs[:, :filled], atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_classes": 13}, "scores must be"),
        ({"max_detections": 0}, "max_detections"),
        ({"h_scale": 0.0}, "scales"),
        ({"nms_iou_threshold": 2.0}, "from 0 to 1"),
    ],
)
def test_bad_options_are_named(changes, message):
    inputs, options = ssd(**changes)
    with pytest.raises(errors.Error, match=message):
        run_node("DetectionPostProcess", *inputs, outputs=4, **options)
