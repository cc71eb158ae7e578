"""Files that the specification leaves open, or forbids, and that ONNX Runtime runs."""

import numpy as np
import pineon
import pytest
from pineon.compat import onnxruntime as look_alike
from support import corpus, references

onnx = pytest.importorskip("onnx")
from support.onnx_files import model_of, node, value_info  # noqa: E402

pytestmark = pytest.mark.host
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def agreed(model, *inputs):
    data = model if isinstance(model, bytes) else model.SerializeToString()
    (ours,), (theirs,) = references.ours(data, inputs), references.onnxruntime(data, inputs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    return ours


def one(op, *inputs, constants=(), opset=17, **attributes):
    fed, fixed = ({f"{prefix}{n}": x for n, x in enumerate(xs)} for prefix, xs in (("x", inputs), ("c", constants)))
    return agreed(model_of([node(op, [*fed, *fixed], ["y"], **attributes)], fed, fixed, opset=opset), *inputs)


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_the_highest_of_two_opsets_counts(versions):
    x = normal(2, 3, 4)
    model = model_of([node("Softmax", ["x"], ["y"])], {"x": x}, opset=versions[0])
    model.opset_import.add(domain="", version=versions[1])
    np.testing.assert_allclose(pineon.load(model.SerializeToString())(x).sum(-1), 1, atol=1e-5)


@pytest.mark.parametrize("end", [2**63 - 1, 2**31 - 1, -(2**63)])
def test_a_backward_slice_to_the_largest_end(end):
    assert one("Slice", np.float32([0, 1, 2]), constants=[[-1], [end], [0], [-1]]).tolist() == [2, 1, 0]


@pytest.mark.parametrize("opset", [12, 19])
@pytest.mark.parametrize(
    ("op", "more"), [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
)
@pytest.mark.parametrize("height", [1, 2])
def test_a_pool_window_larger_than_the_map(op, more, opset, height):
    assert one(op, normal(1, 2, height, 6), kernel_shape=[3, 2], strides=[3, 2], opset=opset, **more).shape == (
        1,
        2,
        1,
        3,
    )


def test_the_ocr_classifier_on_a_low_picture_and_the_array_api():
    assert agreed(corpus.model("ch_ppocr_mobile_v2.0_cls_infer.onnx").read_bytes(), normal(1, 3, 32, 100)).shape == (
        1,
        2,
    )
    with pytest.raises(pineon.ShapeError, match="does not fit"):
        pineon.max_pool2d(normal(1, 1, 6, 2), 2)


@pytest.mark.parametrize("first", [True, False])
def test_an_empty_part_of_another_shape(first):
    parts = [normal(2, 4), normal(0, 0)][:: 1 if first else -1]
    model = model_of([node("Concat", ["a", "b"], ["y"], axis=0)], dict(zip("ab", parts, strict=True)))
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    assert agreed(model, *parts).shape == (2, 4)


def test_lenient_spellings():
    assert one("Squeeze", normal(1, 1, 3), constants=[[0, 0]]).shape == (1, 3)
    q, k, v, mask = normal(1, 1, 2, 4), normal(1, 1, 3, 4), normal(1, 1, 3, 4), np.int32([[0, 1, 2], [-9, 0, 3]])
    inputs = {"q": q, "k": k, "v": v, "mask": mask}
    model = pineon.load(model_of([node("Attention", inputs, ["y"])], inputs, opset=23).SerializeToString())
    powers = np.exp(q @ k.swapaxes(2, 3) / 2 + mask)
    np.testing.assert_allclose(model.run(inputs)["y"], powers / powers.sum(-1, keepdims=True) @ v, atol=1e-5)


def adding():
    return model_of([node("Add", ["x", "w"], ["y"])], {"x": normal(2)}, {"w": np.float32([1, 2])})


def test_a_graph_in_two_pieces():
    first, second = adding(), onnx.ModelProto()
    second.graph.initializer.append(first.graph.initializer.pop())
    assert agreed(first.SerializeToString() + second.SerializeToString(), np.float32([10, 20])).tolist() == [11, 22]


def test_an_input_with_an_initializer_may_be_fed(tmp_path):
    file, x = adding(), np.float32([10, 20])
    file.graph.input.append(value_info("w", shape=[2]))
    onnx.save(file, tmp_path / "m.onnx")
    model, session = pineon.load(tmp_path / "m.onnx"), look_alike.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert [[spec.name for spec in specs] for specs in (model.inputs, model.optional_inputs)] == [["x"], ["w"]]
    for feed, wanted in [({}, [11, 22]), ({"w": x}, [20, 40]), ({"w": -x}, [0, 0]), ({}, [11, 22])]:
        assert model.run({"x": x} | feed)["y"].tolist() == session.run(None, {"x": x} | feed)[0].tolist() == wanted
    with pytest.raises(pineon.ShapeError, match="input 'w'"):
        model.run({"x": x, "w": normal(3)})


def test_a_hubs_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    for folder in (blobs, snapshot):
        folder.mkdir(parents=True)
    onnx.save(adding(), snapshot / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    for name, blob in [("m.onnx", "a1"), ("m.data", "b2")]:
        (snapshot / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert pineon.load(snapshot / "m.onnx")(np.float32([10, 20])).tolist() == [11, 22]
    (blobs / "b2").rename(tmp_path / "elsewhere")
    (blobs / "b2").symlink_to("../elsewhere")
    with pytest.raises(pineon.ModelError, match="outside the model's folder"):
        pineon.load(snapshot / "m.onnx")


def test_an_output_of_another_dtype_than_declared_is_an_error():
    model = model_of([node("Neg", ["x"], ["y"])], {"x": normal(2)}, outputs={"y": np.int32})
    with pytest.raises(pineon.ModelError, match="'y' as int32, but its value is float32"):
        pineon.load(model.SerializeToString())


def test_a_dead_channel_through_onnx_runtimes_quantiser(tmp_path):
    quantization = pytest.importorskip("onnxruntime.quantization")
    x, w = np.abs(normal(1, 8, 6, 6)), normal(2, 8, 3, 3) / 8
    w[0] = np.abs(w[0]) * 1e-5
    model = model_of([node("Conv", ["x", "w", "b"], ["y"])], {"x": x}, {"w": w, "b": np.float32([2, 0])})
    onnx.save(model, tmp_path / "float.onnx")

    class Samples(quantization.CalibrationDataReader):
        left = iter([{"x": x}])

        def get_next(self):
            return next(self.left, None)

    quantization.quantize_static(tmp_path / "float.onnx", tmp_path / "int8.onnx", Samples(), per_channel=True)
    np.testing.assert_allclose(pineon.load(tmp_path / "int8.onnx")(x)[0, 0], 2, atol=0.03)


@pytest.mark.parametrize(
    ("op", "shape", "weights", "attributes"),
    [
        ("Conv", (1, 1, 0), (2, 1, 5), {"pads": [3, 4], "strides": [2]}),
        ("Conv", (2, 16, 0), (16, 16, 3), {"pads": [40, 40]}),
        ("Conv", (1, 8, 0, 9), (8, 8, 3, 3), {"pads": [9, 1, 9, 1]}),
        ("Conv", (1, 4, 5, 0), (4, 1, 3, 3), {"pads": [1, 2, 1, 2], "group": 4}),
        ("ConvTranspose", (1, 2, 0), (2, 2, 4), {"strides": [2]}),
    ],
)
def test_an_empty_signal_is_all_padding(op, shape, weights, attributes):
    assert one(op, normal(*shape), constants=[normal(*weights), normal(weights[0])], **attributes).size
    assert one(op, normal(*shape), normal(*weights), **attributes).size


def test_an_empty_signal_in_8_bits():
    x, stored = np.zeros((1, 2, 0), np.uint8), {"w": rng.integers(0, 255, (3, 2, 3), np.uint8), "zero": np.uint8(7)}
    layer = node("ConvInteger", ["x", "w", "zero"], ["y"], pads=[2, 2])
    assert agreed(model_of([layer], {"x": x}, stored, {"y": np.int32}), x).shape == (1, 3, 2)
