"""Older opsets, quantised and contributed operators, functions and branches, against ONNX Runtime."""

import numpy as np
import pineon
import pytest
from support import references

pytest.importorskip("onnx")
import onnx
from support.onnx_files import function_of, graph_of, model_of, node

pytestmark = pytest.mark.host
rng = np.random.default_rng(0)
f4 = np.float32


def normal(*shape):
    return rng.standard_normal(shape).astype(f4)


IMAGE = normal(2, 4, 5, 6)


def single(op, opset, x, constants, attributes, dtypes=(f4,)):
    """The first input is fed, the others are constants, and None leaves one out."""
    names = ["" if value is None else f"c{n}" for n, value in enumerate(constants)]
    stored = {name: value for name, value in zip(names, constants, strict=True) if name}
    outputs = {f"y{n}": dtype for n, dtype in enumerate(dtypes)}
    domain, _, op = op.rpartition(".")
    only = node(op, ["x", *names], list(outputs), domain=domain, **attributes)
    return model_of([only], {"x": x}, stored, outputs, opset=opset).SerializeToString()


def check(model, *inputs):
    model = model if isinstance(model, bytes) else model.SerializeToString()
    actual, expected = references.ours(model, inputs), references.onnxruntime(model, inputs)
    if expected[0].itemsize == 1:
        assert (actual[0].shape, actual[0].dtype) == (expected[0].shape, expected[0].dtype)
        assert np.abs(actual[0].astype(int) - expected[0]).max() <= 1
        assert len(np.unique(expected[0])) > 3
    else:
        assert references.worst_error(actual, expected) < (2e-3 if expected[0].dtype == np.float16 else 1e-5)


EMPTY = np.zeros(0, f4)
OLDER = [
    ("Clip", 7, [], {"min": -0.5}),
    ("Clip", 10, [], {"max": 0.5}),
    ("Pad", 7, [], {"pads": [0, 0, 1, 2, 0, 1, 0, 3], "value": 2.5}),
    ("Pad", 10, [], {"pads": [0, 0, 1, 2, 0, 0, 0, 3], "mode": "reflect"}),
    ("Slice", 9, [], {"starts": [1, -3], "ends": [2**63 - 1, -1], "axes": [1, 3]}),
    ("Slice", 9, [], {"starts": [1], "ends": [2]}),
    ("Split", 11, [], {"split": [1, 3], "axis": 1}, (f4, f4)),
    ("Split", 13, [], {"axis": -1}, (f4, f4, f4)),
    ("Unsqueeze", 11, [], {"axes": [0, -1]}),
    ("TopK", 9, [], {"k": 2, "axis": 2}, (f4, np.int64)),
    ("ReduceMean", 13, [], {"axes": [2, 3], "keepdims": 0}),
    ("ReduceSum", 11, [], {"axes": [1]}),
    ("ReduceMax", 11, [], {}),
    ("Softmax", 11, [], {}),
    ("Softmax", 13, [], {"axis": 1}),
    ("LogSoftmax", 7, [], {"axis": 2}),
    ("Hardmax", 11, [], {"axis": -2}),
    ("Dropout", 7, [], {"ratio": 0.5}),
    ("Dropout", 13, [f4(0.5), np.bool_(False)], {}),
    ("BatchNormalization", 7, [normal(4), normal(4), normal(4), abs(normal(4))], {"spatial": 1, "momentum": 0.5}),
    ("Upsample", 7, [], {"scales": [1.0, 1.0, 2.0, 1.5]}),
    ("Upsample", 9, [f4([1, 1, 2.5, 3])], {"mode": "linear"}),
    ("Resize", 10, [f4([1, 1, 0.7, 1.7])], {}),
    ("Resize", 10, [f4([1, 1, 0.7, 1.7])], {"mode": "linear"}),
    ("Resize", 11, [EMPTY, EMPTY, np.array([2, 4, 9, 4])], {"mode": "linear"}),
    ("Resize", 11, [EMPTY, f4([1, 1, 2, 3])], {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}),
    ("GridSample", 16, [normal(2, 3, 3, 2)], {"mode": "bicubic"}),
    ("RoiAlign", 10, [f4([[0.5, 1, 4, 3]]), np.array([1])], {"output_height": 2, "output_width": 2}),
    ("Scatter", 9, [np.ones((2, 1, 5, 6), np.int64), normal(2, 1, 5, 6)], {"axis": 1}),
    ("com.microsoft.Gelu", 13, [], {}),
    ("com.microsoft.BiasGelu", 13, [normal(6)], {}),
    ("com.microsoft.FastGelu", 13, [normal(6)], {}),
    ("com.microsoft.QuickGelu", 13, [], {}),
    ("com.microsoft.QuickGelu", 13, [], {"alpha": 1.0}),
    ("com.microsoft.FusedConv", 13, [normal(3, 4, 2, 2)], {"activation": "Clip", "activation_params": [0.0, 2.0]}),
    ("com.microsoft.FusedConv", 13, [normal(4, 4, 1, 1), normal(4), -IMAGE], {"activation": "Relu"}),
]


@pytest.mark.parametrize("row", OLDER, ids=lambda row: f"{row[0]}-{row[1]}-")
def test_float_operators(row):
    check(single(row[0], row[1], IMAGE, *row[2:]), IMAGE)


def quantized_rows():
    for dtype, zero in ((np.uint8, 120), (np.int8, -7)):

        def values(*shape, dtype=dtype):
            return rng.integers(0, 256, shape).astype(np.uint8).view(dtype)

        own, other, bias = [f4(0.02), dtype(zero)], [f4(0.03), dtype(zero + 9)], np.int32([900, -700, 5])
        scales, zeros = f4([0.002, 0.001, 0.003]), np.zeros(3, np.int8)
        x, rows = values(2, 4, 5, 6), values(5, 6)

        def weights(*shape):
            return [rng.integers(-60, 60, shape).astype(np.int8), scales, zeros]  # noqa: B023

        yield "QLinearConv", x, [*own, *weights(3, 4, 3, 3), *other, bias], {"pads": [1, 1, 1, 1]}
        yield "QLinearMatMul", x, [*own, *weights(6, 3), *other], {}
        yield "com.microsoft.QGemm", rows, [*own, *weights(3, 6), bias, *other], {"transB": 1, "alpha": 2.0}
        for op in ("Add", "Mul"):
            yield f"com.microsoft.QLinear{op}", x, [*own, values(6), *other, *other], {}
        yield "com.microsoft.QLinearAdd", x, [*own, values(6), *other, f4(0.05)], {}
        for last in (0, 1):
            yield "com.microsoft.QLinearAveragePool", x, [*own, *other], {"kernel_shape": [2, 3], "channels_last": last}
            yield "com.microsoft.QLinearGlobalAveragePool", x, [*own, *other], {"channels_last": last}
        yield "com.microsoft.QLinearLeakyRelu", x, [*own, *other], {"alpha": 0.2}
        yield "com.microsoft.QLinearSigmoid", x, [*own, *other], {}
        for opset in (11, 13):
            lowest = dtype(np.iinfo(dtype).min)
            yield "com.microsoft.QLinearSoftmax", x, [*own, f4(1 / 256), lowest], {"axis": 2, "opset": opset}
        yield "com.microsoft.QLinearConcat", other[0], [other[1], rows, *own, values(2, 6), *other], {"axis": 0}
        yield "com.microsoft.QLinearWhere", normal(5, 6) > 0, [rows, *own, values(6), *other, *other], {}


def quantized_model(op, x, constants, attributes):
    dtype = next(c.dtype for c in (x, *constants) if c is not None and c.dtype in (np.int8, np.uint8))
    return single(op, 13, np.asarray(x), constants, attributes, [dtype])


@pytest.mark.parametrize("row", list(quantized_rows()), ids=lambda row: f"{row[0]}-")
def test_quantized_operators(row):
    check(quantized_model(*row), np.asarray(row[1]))


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, {}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"clip": 1.5}),
    ],
)
def test_recurrent_layers(op, gates, attributes, direction):
    sides, width, x = 1 + (direction == "bidirectional"), 4 * gates, normal(5, 2, 3)
    constants = [
        normal(sides, width, 3),
        normal(sides, width, 4) / 2,
        normal(sides, 2 * width),
        None,
        normal(sides, 2, 4),
    ]
    constants += [normal(sides, 2, 4), normal(sides, 12)] if op == "LSTM" else []
    attributes = attributes | {"direction": direction, "hidden_size": 4}
    check(single(op, 14, x, constants, attributes, [f4] * (2 + (op == "LSTM"))), x)


def test_fused_gemm():
    attributes = {"activation": "LeakyRelu", "activation_alpha": 0.3, "transB": 1}
    check(single("com.microsoft.FusedGemm", 13, IMAGE[0, 0], [normal(3, 6), normal(3)], attributes), IMAGE[0, 0])


def test_float16_weights_and_inputs():
    x, constants = IMAGE.astype("f2"), [normal(4, 3, 2, 2).astype("f2"), np.float16([10, 20, 30])]
    check(single("ConvTranspose", 17, x, constants, {"strides": [2, 2]}, ["f2"]), x)


def test_a_cast_to_float16_rounds():
    nodes = [node("Cast", ["x"], ["half"], to=10), node("Cast", ["half"], ["y"], to=1)]
    (y,) = references.ours(model_of(nodes, {"x": IMAGE}).SerializeToString(), [IMAGE])
    np.testing.assert_array_equal(y, IMAGE.astype("f2").astype(f4))


def test_the_first_opsets_broadcast_from_an_axis():
    bias, slope = normal(4, 5), normal(4)
    nodes = [node("Add", ["x", "bias"], ["sum"], broadcast=1, axis=1), node("PRelu", ["sum", "slope"], ["y"])]
    model = model_of(nodes, {"x": IMAGE}, {"bias": bias, "slope": slope}, opset=6)
    total = IMAGE + bias[..., None]
    expected = np.where(total > 0, total, total * slope[:, None, None])
    np.testing.assert_allclose(references.ours(model.SerializeToString(), [IMAGE])[0], expected, rtol=1e-6)


def test_functions_are_inlined_with_their_attributes():
    leaky = node("LeakyRelu", ["a"], ["t"])
    leaky.attribute.append(onnx.helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    inner = function_of("Inner", ["a", "top"], ["b"], [leaky, node("Clip", ["t", "", "top"], ["b"])], slope=0.25)
    calls = [node("Inner", ["a"], ["t"], domain="local", slope=3.0), node("Inner", ["t", "top"], ["b"], domain="local")]
    outer = function_of("Outer", ["a", "top"], ["b", "t"], calls)
    nodes = [node("Outer", ["x", "c"], ["t", "a"], domain="local"), node("Sub", ["t", "a"], ["y"])]
    check(model_of(nodes, {"x": IMAGE}, {"c": f4(0.5)}, functions=[inner, outer]), IMAGE)


def branch(*nodes, **constants):
    return graph_of(nodes, constants=constants)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_branch_chosen_by_a_shape_may_be_impossible_for_the_other(rows):
    nodes = [
        node("Shape", ["x"], ["rows"], end=1),
        node("Equal", ["rows", "one"], ["alone"]),
        node(
            "If", ["alone"], ["y"],
            then_branch=branch(node("Squeeze", ["x", "zero"], ["t"]), zero=[0]),
            else_branch=branch(node("Neg", ["x"], ["t"])),
        ),
    ]  # fmt: skip
    x = normal(rows, 4)
    model = model_of(nodes, {"x": x}, {"one": [1]})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    check(model, x)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(("outer", "inner"), [(False, False), (True, False), (True, True)])
def test_nested_branches(outer, inner, stored):
    def conv(name):
        return branch(node("Conv", ["r", name], [name + "y"]), **{name: normal(3, 4, 1, 1)})

    nested = branch(node("If", ["inner"], ["n"], then_branch=conv("a"), else_branch=conv("b")))
    nodes = [node("Relu", ["x"], ["r"]), node("If", ["outer"], ["y"], then_branch=nested, else_branch=conv("c"))]
    conditions = {"outer": np.array(outer), "inner": np.array(inner)}
    inputs = {"x": IMAGE} if stored else {"x": IMAGE} | conditions
    check(model_of(nodes, inputs, conditions if stored else {}), *inputs.values())


def test_one_error_lists_all_that_is_missing():
    nodes = [
        node("Det", ["x"], ["a"], "first"),
        node("Blur", ["a"], ["b"], "second", domain="local"),
        node("Relu", ["b"], ["c"], "third", wide=1),
        node("Cast", ["c"], ["d"], "fourth", to=onnx.TensorProto.BFLOAT16),
        node("Silu", ["d"], ["y"], "fifth"),
    ]
    with pytest.raises(pineon.UnsupportedError) as caught:
        pineon.load(model_of(nodes, {"x": IMAGE}).SerializeToString())
    for part in (
        "Det (node 'first",
        "Blur (node 'second",
        "'wide' (node 'third",
        "bfloat16 (node 'fourth",
        "Silu (node",
    ):
        assert part in str(caught.value)
