"""Rare spellings, ties and signs, each with its value written out, and held against LiteRT too."""

import numpy as np
import pineon
import pytest
from support import corpus, references

pytest.importorskip("ai_edge_litert")
from flatbuffers import flexbuffers
from support.tflite_files import Op, const, fed, model_of, out, pack, table

pytestmark = pytest.mark.host


def agreed(data, inputs):
    ours = references.ours(data, inputs)
    for mine, theirs in zip(ours, references.litert(data, inputs, reference=True), strict=True):
        assert mine.dtype == theirs.dtype
        np.testing.assert_allclose(mine, theirs, rtol=1e-5, atol=1e-6)
    return ours[0].tolist()


def run(*op):
    model, inputs = model_of(Op(*op))
    return agreed(pack(model), inputs)


def test_a_product_of_bytes_into_int32():
    x = [fed([[100, 100], [-90, 3]], "i1", 1) for _ in range(2)]
    assert run("BATCH_MATMUL", x, [out("i4", 1)], table("BatchMatMulOptions")) == [[1000, 10300], [-9270, -8991]]


def test_a_tensor_of_another_dtype_than_declared_is_an_error():
    model, _ = model_of(Op("NEG", [fed([1.5], "f4")], [out("i4")]))
    with pytest.raises(pineon.ModelError, match="'t1' as int32, but its value is float32"):
        pineon.load(pack(model))


def test_int32_is_rescaled():
    assert run("QUANTIZE", [fed([0, 6000, -60000], "i4", 1e-6)], [out("i2", 1e-3)]) == [0, 6, -60]
    assert run("QUANTIZE", [fed([0, 6, -60], "i2", 1e-3)], [out("i4", 1e-6)]) == [0, 6000, -60000]


@pytest.mark.parametrize(
    ("begin", "end", "step", "wanted"), [(-2, 2, 1, [4, 5]), (1, 3, 1, [1, 2, 3]), (4, -2, -1, [4, 3])]
)
def test_a_strided_slice_with_an_offset(begin, end, step, wanted):
    inputs = [fed(np.arange(6)), const([begin]), const([end]), const([step])]
    assert run("STRIDED_SLICE", inputs, [out("i4")], table("StridedSliceOptions", offset=True)) == wanted


def test_an_old_weight_only_table_is_signed():
    assert run("EMBEDDING_LOOKUP", [fed([0]), const([[183]], "u1", 0.01)], [out()]) == [[pytest.approx(-0.73)]]


def test_ties_and_signs():
    boxes, scores = fed([[0, 0, 1, 1], [0, 0, 1, 0.5]], "f4"), fed([0.9, 0.8], "f4")
    for threshold, kept in [(0.5, [0, 0]), (0.51, [0, 1])]:
        inputs = [boxes, scores, const(2), const(threshold, "f4"), const(0, "f4")]
        assert run("NON_MAX_SUPPRESSION_V4", inputs, [out("i4"), out("i4")]) == kept
    assert run("FLOOR_DIV", [fed([1], "f4"), fed([0.1], "f4")], [out()]) == [9]
    y, x = fed([-0.0, 0, 0, -0.0, np.inf, 1], "f4"), fed([-1, -1, -0.0, 0, -np.inf, -0.0], "f4")
    assert run("ATAN2", [y, x], [out()]) == pytest.approx(np.pi * np.array([-1, 1, 1, 0, 0.75, 0.5]))


def test_a_bias_of_any_shape():
    x, w, bias = fed(np.ones((1, 1, 1, 1)), "f4"), const(np.ones((2, 1, 1, 1)), "f4"), const([[[[1, 2]]]], "f4")
    assert run("CONV_2D", [x, w, bias], [out()], table("Conv2DOptions", strideH=1, strideW=1)) == [[[[2, 3]]]]
    assert run("FULLY_CONNECTED", [x, const([[1], [1]], "f4"), bias], [out()], table("FullyConnectedOptions")) == [
        [2, 3]
    ]


def test_a_large_offset_before_a_convolution():
    rng = np.random.default_rng(0)
    x, w, moved, scaled = (
        fed(101325 + 20 * rng.standard_normal((1, 5, 5, 8)), "f4"),
        rng.standard_normal((4, 1, 1, 8)),
        out(),
        out(),
    )
    convolution = (
        [scaled, const(w, "f4"), const(np.zeros(4), "f4")],
        [out()],
        table("Conv2DOptions", strideH=1, strideW=1),
    )
    steps = Op("SUB", [x, const(101325, "f4")], [moved]), Op("DIV", [moved, const(20, "f4")], [scaled])
    model, inputs = model_of(*steps, Op("CONV_2D", *convolution))
    wanted = (x.data.astype(float) - 101325) / 20 @ w[:, 0, 0].T
    np.testing.assert_allclose(references.ours(pack(model), inputs)[0], wanted, atol=1e-4 * np.ptp(wanted))


@pytest.mark.parametrize("after_the_model", [False, True])
def test_unknown_options_of_the_post_process_and_large_options(after_the_model):
    options = {"max_detections": 1, "max_classes_per_detection": 1, "num_classes": 1, "from_the_future": "text"}
    options |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.4} | {f"{n}_scale": 1.0 for n in "yxhw"}
    inputs = [fed(np.zeros((1, 1, 4)), "f4"), fed([[[0, 0.9]]], "f4"), const([[0.5, 0.5, 0.5, 0.5]], "f4")]
    encoded = bytes(flexbuffers.Dumps(options))
    model, arrays = model_of(Op("TFLite_Detection_PostProcess", inputs, [out() for _ in range(4)], encoded))
    data = pack(model)
    if after_the_model:
        (operator,) = model.subgraphs[0].operators
        operator.customOptions, operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = (
            None,
            4096,
            len(encoded),
        )
        data = pack(model).ljust(4096, b"\0") + encoded
    assert agreed(data, arrays) == [[[0.25, 0.25, 0.75, 0.75]]]


def test_a_bias_that_nearly_fills_an_int32_stays_in_8_bits():
    ops = {layer.op for layer in pineon.load(corpus.model("vww_96_int8.tflite")).layers()}
    assert "QuantizedConv" in ops
    assert "Conv" not in ops


def test_a_grey_ramp_fills_a_quantised_input():
    like = pineon.load(corpus.model("mobilenet_v1_0.25_128_quant.tflite")).inputs[0]
    ramp = np.tile(np.arange(0, 256, 2, dtype=np.uint8), (128, 1))
    np.testing.assert_array_equal(pineon.image.prepare(ramp, like=like, format="GRAY")[0][0, :, :, 1], ramp)
