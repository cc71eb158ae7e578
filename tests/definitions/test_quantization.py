"""QuantizeLinear, DequantizeLinear and the integer products, against NumPy and against ONNX Runtime's quantiser."""

import numpy as np
import pineon
import pytest
from pineon.graph.nodes import Node
from support.graphs import run_graph, run_node
from support.native_layers import Layer
from support.quantized import BYTES, integers, real, unrounded

pytestmark = pytest.mark.host  # the kernels have tests of their own


@pytest.mark.parametrize("constant", [(), (1, 2)])
@pytest.mark.parametrize(
    ("parameters", "spread", "attributes"),
    [
        ((), lambda p: p, {}),
        ((5,), lambda p: p[:, None], {}),
        ((7,), lambda p: p, {"axis": -1}),
        ((2, 2, 7), lambda p: p.repeat(3, 1)[:, :5], {"axis": 1, "block_size": 3}),
    ],
)
def test_conversions(parameters, spread, attributes, constant):
    random = np.random.default_rng(0)
    x = random.normal(0, 9, (2, 5, 7)).astype(np.float32)
    scale, zero = np.asarray(random.uniform(0.05, 0.3, parameters), np.float32), integers(random, parameters, np.int8)
    steps = run_node("QuantizeLinear", x, scale, zero, constant=constant, **attributes)
    assert np.array_equal(steps, unrounded(np.rint(x / spread(scale)), 1, spread(zero), np.int8))
    values = run_node("DequantizeLinear", steps, scale, zero, constant=constant, **attributes)
    np.testing.assert_allclose(values, real(steps, spread(scale), spread(zero)), rtol=1e-6)


@pytest.mark.parametrize(
    ("inputs", "attributes", "error"),
    [
        ((np.ones(4, "f4"),), {}, pineon.ShapeError),
        ((np.ones(3, "f4"),), {"axis": 2}, pineon.ShapeError),
        ((np.ones((2, 3), "f4"),), {"block_size": 2}, pineon.ShapeError),
        ((np.float32(1), np.uint8(0)), {}, pineon.DTypeError),
    ],
)
def test_parameters_must_fit(inputs, attributes, error):
    with pytest.raises(error):
        run_node("DequantizeLinear", np.zeros((2, 3), np.int8), *inputs, **attributes)


@pytest.mark.parametrize(
    ("x", "steps", "scale", "zero"),
    [([-51, 0, 204], [0, 51, 255], 1, 51), ([2, 510], [1, 255], 2, 0), ([-255], [0], 1, 255), ([0, 0], [0, 0], 1, 0)],
)
def test_dynamic_quantisation(x, steps, scale, zero):
    results = run_node("DynamicQuantizeLinear", np.array(x, np.float32), outputs=3)
    assert [each.tolist() for each in results] == [steps, scale, zero]


@pytest.mark.parametrize("constant", [(1, 3), (1, 2, 3), ()])
@pytest.mark.parametrize(("groups", "outputs"), [(1, 4), (4, 4), (4, 24)])
def test_conv_integer_pads_with_the_zero_point(isa, groups, outputs, constant):
    random = np.random.default_rng(1)
    x, w = integers(random, (2, 4, 5, 6), np.uint8), integers(random, (outputs, 4 // groups, 3, 3), np.uint8)
    zeros = integers(random, outputs, np.uint8)
    filters = real(w, 1, zeros[:, None, None, None]).transpose(0, 2, 3, 1)
    layer = Layer((2, 5, 6, 4), (2, 4, 4, outputs), filters, 0, stride=(1, 2), before=(1, 2), groups=groups)
    y = run_node(
        "ConvInteger", x, w, np.uint8(77), zeros, constant=constant, group=groups, pads=(1, 2, 0, 1), strides=(1, 2)
    )
    assert y.dtype == np.int32
    assert np.array_equal(y, layer.expected(real(x, 1, 77).transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2))


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("constant", [(1, 3), (1, 2, 3), ()])
@pytest.mark.parametrize(
    ("left", "right", "left_zeros", "right_zeros"),
    [
        ((2, 3, 20), (20, 18), (), (18,)),
        ((3, 20), (20, 5), (3,), ()),
        ((2, 1, 3, 9), (4, 9, 17), (), (4, 1, 17)),
        ((9,), (9,), (1,), ()),
    ],
)
def test_matmul_integer(left, right, left_zeros, right_zeros, constant, dtype):
    random = np.random.default_rng(2)
    a, a_zero = integers(random, left, np.uint8), integers(random, left_zeros, np.uint8)
    b, b_zero = integers(random, right, dtype), integers(random, right_zeros, dtype)
    expected = real(a, 1, a_zero[:, None] if a_zero.size > 1 else a_zero) @ real(b, 1, b_zero)
    assert np.array_equal(run_node("MatMulInteger", a, b, a_zero, b_zero, constant=constant), expected)


def test_dynamic_quantize_matmul():
    random = np.random.default_rng(3)
    x, w = random.integers(-55, 201, (3, 20)).astype(np.float32), integers(random, (20, 6), np.int8)
    x[0, :2] = -55, 200  # so that the scale is 1, and quantising is exact
    constants = {"w": w, "s": random.uniform(0.1, 1, 6).astype("f4"), "z": np.int8(3), "b": np.arange(6, dtype="f4")}
    y = run_graph([Node("DynamicQuantizeMatMul", ["x", *constants], ["y"])], {"x": x}, constants)["y"]
    np.testing.assert_allclose(y, x @ real(w, constants["s"], 3) + constants["b"], rtol=1e-5)


def float_network(path):
    import onnx

    random = np.random.default_rng(4)
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (16, 16, 1, 1), "w4": (16, 10), "b4": (10,)}
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        network (float[1, 3, 12, 12] x) => (float[1, 10] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
            b = Relu(a)
            c = Conv <pads = [1, 1, 1, 1], group = 16> (b, w2)
            d = Sigmoid(c)
            e = Mul(c, d)
            f = Conv(e, w3)
            g = Add(f, b)
            h = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (g)
            i = GlobalAveragePool(h)
            j = Flatten(i)
            k = MatMul(j, w4)
            y = Add(k, b4)
        }""")
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(0, 0.3, shape).astype("f4"), name))
    onnx.save(model, path)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_what_onnx_runtimes_quantiser_writes(tmp_path, form, per_channel):
    ort, tool = pytest.importorskip("onnxruntime"), pytest.importorskip("onnxruntime.quantization")
    source, path = tmp_path / "float.onnx", tmp_path / "quantised.onnx"
    float_network(source)
    feed = {"x": np.random.default_rng(5).standard_normal((1, 3, 12, 12)).astype(np.float32)}
    # Per channel the weights are signed, and at eight bits ONNX Runtime's sums saturate on an x86 without VNNI.
    weights = {"per_channel": per_channel, "weight_type": tool.QuantType.QUInt8, "reduce_range": per_channel}
    if form == "dynamic":
        tool.quantize_dynamic(source, path, **weights)
    else:
        feeds = iter([feed, None])
        reader = type("Reader", (), {"get_next": lambda _: next(feeds)})()
        tool.quantize_static(
            source, path, reader, tool.QuantFormat[form], activation_type=tool.QuantType.QUInt8, **weights
        )
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = ort.InferenceSession(path, options).run(None, feed)
    model = pineon.load(path)
    np.testing.assert_allclose(model(feed["x"]), expected, atol=np.ptp(expected) * 2 / 255)
    in_bytes = [layer.kernels[0].split("/")[2] in ("int8", "uint8") for layer in model.layers() if layer.multiply_adds]
    assert in_bytes == [form != "dynamic"] * 2 + [True] * 2  # the first two have few terms to a sum
