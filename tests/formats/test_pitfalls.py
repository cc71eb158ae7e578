"""Faults that users have met in other runtimes, each as the smallest model file that shows it."""

import numpy as np
import pineon
import pytest
from support import references

pytest.importorskip("onnx")
pytest.importorskip("ai_edge_litert")
from support import onnx_files
from support.tflite_files import Op, const, fed, model_of, out, pack, table

pytestmark = pytest.mark.host


def run_onnx(op, x, *constants, precision="exact", **attributes):
    names = ["" if value is None else f"c{n}" for n, value in enumerate(constants)]
    stored = {name: value for name, value in zip(names, constants, strict=True) if name}
    model = onnx_files.model_of(
        [onnx_files.node(op, ["x", *names], ["y"], **attributes)], {"x": x}, stored, {"y": x.dtype}
    )
    return pineon.load(model.SerializeToString(), precision=precision)(x).ravel().tolist()


def run_tflite(op):
    model, inputs = model_of(op)
    return references.ours(pack(model), inputs)[0].ravel().tolist()


@pytest.fixture(params=[1, -1], ids=["across", "down"])
def pair(request):
    """Puts a size on one axis, and 1 on the other."""
    return lambda size: [1, size][:: request.param]


def line(values, pair):
    return np.float32(values).reshape(1, 1, *pair(len(values)))


def test_nearest_has_onnxs_own_tie_rule(pair):
    assert run_onnx("Resize", line(range(20), pair), None, None, [1, 1, *pair(6)]) == [1, 4, 8, 11, 14, 18]


def test_a_scale_is_not_a_size(pair):
    x = line([0, 1, 2], pair)
    by_scale = run_onnx("Resize", x, None, np.float32([1, 1, *pair(1.5)]), mode="linear")
    assert by_scale == pytest.approx([0, 0.5, 7 / 6, 11 / 6])
    assert run_onnx("Resize", x, None, None, [1, 1, *pair(4)], mode="linear") == pytest.approx([0, 0.625, 1.375, 2])


@pytest.mark.parametrize(
    ("auto_pad", "expected"), [("NOTSET", [10, 102, 20, 203, 30, 300]), ("SAME_UPPER", [1, 10, 102, 20, 203, 30])]
)
def test_transposed_convolution_to_an_output_shape(pair, auto_pad, expected):
    x, w = line([1, 2, 3], pair), line([1, 10, 100], pair)
    assert run_onnx("ConvTranspose", x, w, strides=pair(2), output_shape=pair(6), auto_pad=auto_pad) == expected


def test_each_format_has_its_own_same_when_the_stride_is_beyond_the_kernel(pair):
    x, w = line([1, 2], pair), line([5], pair)
    assert run_onnx("ConvTranspose", x, w, strides=pair(3), auto_pad="SAME_UPPER") == [5, 0, 0, 10]
    options = table("TransposeConvOptions", strideH=pair(3)[0], strideW=pair(3)[1])
    inputs = [const([1, *pair(6), 1]), const(w), fed(x.transpose(0, 2, 3, 1))]
    assert run_tflite(Op("TRANSPOSE_CONV", inputs, [out()], options)) == [5, 0, 0, 10, 0, 0]


def convolution(x, w, y):
    bias = const([0], None, x.scale * w.scale)
    return Op("CONV_2D", [x, w, bias], [y], table("Conv2DOptions", strideH=1, strideW=1))


def test_quantised_padding_is_the_zero_point():
    x, y = fed([[[[-125]]]], "i1", 1, -128), out("i1", 1, -128)
    assert run_tflite(Op("PAD", [x, const([[0, 0], [1, 0], [0, 0], [0, 0]])], [y])) == [-128, -125]
    assert run_tflite(Op("SPACE_TO_BATCH_ND", [x, const([1, 2]), const([[0, 0], [0, 1]])], [y])) == [-125, -128]
    assert run_tflite(convolution(x, const(np.ones((1, 3, 3, 1)), "i1", 1), y)) == [-125]


def test_a_requantisation_scale_above_one():
    assert run_tflite(convolution(fed([[[[3]]]], "i1", 1), const([[[[2]]]], "i1", 1), out("i1", 0.5))) == [12]


def test_int8_extremes(isa):
    lowest = np.full((1, 1, 1, 32), -128, np.int8)
    assert run_tflite(convolution(fed(lowest, None, 1), const(lowest, None, 1), out("i1", 8192))) == [64]


@pytest.mark.parametrize("precision", ["exact", "fp16"])
def test_float16_sums_do_not_overflow(precision):
    assert run_onnx("GlobalAveragePool", np.full((1, 2, 112, 112), 100, np.float16), precision=precision) == [100, 100]


@pytest.mark.parametrize("precision", ["exact", "fp16"])
def test_a_float16_transposed_convolution_adds_its_bias(precision):
    x, w = np.float16([[[[1, 2]]]]), np.float16([[[[1, 10]]]])
    assert run_onnx("ConvTranspose", x, w, np.float16([100]), precision=precision) == [101, 112, 120]
