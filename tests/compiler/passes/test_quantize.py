"""Each QDQ pattern runs in 8 bits, and gives the rounded value of its real-valued definition."""

import numpy as np
import pytest
from pineon.graph.nodes import Node
from support.graphs import run_graph
from support.native_layers import Layer
from support.quantized import BYTES, QdqGraph, assert_rounds, integers, real, unrounded

pytestmark = pytest.mark.host  # the kernels have tests of their own

RANDOM = np.random.default_rng(0)
IMAGE = (2, 6, 4, 5)


def zero_of(dtype, offset=0):
    return int(np.iinfo(dtype).min) + 120 + offset


def finish(g, name, exact, dtype, scale=None, slack=0.05):
    """Quantises a result, checks it, and gives the operators that ran."""
    scale = float(np.float32(scale or np.abs(exact).max() / 110))
    g.quantize(name, scale, zero_of(dtype, 5), dtype)
    y, layers = g.run()
    assert y.dtype == dtype
    assert_rounds(y, unrounded(exact, scale, zero_of(dtype, 5), dtype), slack)
    assert not [layer for layer in layers if layer.dtype.kind == "f"]
    return [layer.op for layer in layers if layer.op != "Transpose"]


def operand(g, shape, dtype, scale=0.0625, **options):
    steps = integers(np.random.default_rng([len(g.nodes), *shape]), shape, dtype)
    return g.dequantized(steps, scale, zero_of(dtype), **options), real(steps, scale, zero_of(dtype))


def weights(g, shape, axis):
    steps = integers(np.random.default_rng(shape), shape, np.int8)
    scales = np.linspace(0.01, 0.02, shape[axis], dtype=np.float32)
    name = g.dequantized(steps, scales, np.zeros(shape[axis]), constant=True, axis=axis)
    return name, np.moveaxis(np.moveaxis(steps, axis, -1) * scales.astype(np.float64), -1, axis), scales


def softmax(v, axis):
    return np.exp(v) / np.exp(v).sum(axis, keepdims=True)


def ints(g, *numbers):
    return g.constant(numbers, np.int64)


UNARY = {
    "sigmoid": (lambda g, x: g.node("Sigmoid", x), lambda v: 1 / (1 + np.exp(-v)), "QuantizedLookup"),
    "spelled_silu": (
        lambda g, x: g.node("Mul", x, g.node("Sigmoid", x)),
        lambda v: v / (1 + np.exp(-v)),
        "QuantizedLookup",
    ),
    "requantise": (lambda g, x: x, lambda v: v, "QuantizedLookup"),
    "affine_clip": (
        lambda g, x: g.node("Clip", g.node("Add", x, g.constant([3], "f4")), g.constant(0, "f4"), g.constant(6, "f4")),
        lambda v: np.clip(v + 3, 0, 6),
        "QuantizedLookup",
    ),
    "softmax": (lambda g, x: g.node("Softmax", x), lambda v: softmax(v, -1), "QuantizedSoftmax"),
    "softmax_of_channels": (lambda g, x: g.node("Softmax", x, axis=1), lambda v: softmax(v, 1), "QuantizedSoftmax"),
    "global_pool": (
        lambda g, x: g.node("GlobalAveragePool", x),
        lambda v: v.mean((2, 3), keepdims=True),
        "QuantizedAveragePool",
    ),
    "pool": (
        lambda g, x: g.node("Relu", g.node("AveragePool", x, kernel_shape=(2, 1), strides=(2, 1))),
        lambda v: np.maximum(v[:, :, ::2] + v[:, :, 1::2], 0) / 2,
        "QuantizedAveragePool",
    ),
    **{
        f"mean{axes}": (
            lambda g, x, axes=axes: g.node("ReduceMean", x, ints(g, *axes), keepdims=0),
            lambda v, axes=axes: v.mean(axes),
            "QuantizedAveragePool",
        )
        for axes in [(1, 2), (-1,), (0,), (1, 2, 3)]
    },
}


@pytest.mark.parametrize("result", BYTES)
@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("name", UNARY)
def test_one_input(name, dtype, result):
    build, definition, op = UNARY[name]
    g = QdqGraph()
    x, values = operand(g, IMAGE, dtype)
    retyped = ["QuantizedLookup"] * (dtype != result and op != "QuantizedLookup")
    assert finish(g, build(g, x), definition(values), result) == [op, *retyped]


MOVES = {
    "max_pool": (
        lambda g, x: g.node("MaxPool", x, kernel_shape=(2, 1), strides=(2, 1)),
        lambda v: np.maximum(v[:, :, ::2], v[:, :, 1::2]),
    ),
    "pad": (
        lambda g, x: g.node("Pad", x, ints(g, 0, 1, 0, 0, 0, 0, 2, 1)),
        lambda v: np.pad(v, ((0, 0), (1, 0), (0, 2), (0, 1))),
    ),
    "space_to_batch": (
        lambda g, x: g.node("SpaceToBatch", x, block=(1, 1), padding=((1, 0), (0, 2))),
        lambda v: np.pad(v, ((0, 0), (1, 0), (0, 2), (0, 0))),
    ),
    "transpose_and_flatten": (
        lambda g, x: g.node("Flatten", g.node("Transpose", x, perm=(0, 3, 1, 2))),
        lambda v: v.transpose(0, 3, 1, 2).reshape(2, -1),
    ),
    "nearest": (
        lambda g, x: g.node("Resize", x, "", g.constant([1, 1, 2, 2], "f4")),
        lambda v: v.repeat(2, 2).repeat(2, 3),
    ),
    "linear": (
        lambda g, x: g.node("Resize", x, "", g.constant([1, 1, 0.5, 1], "f4"), mode="linear"),
        lambda v: (v[:, :, ::2] + v[:, :, 1::2]) / 2,
    ),
}


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("name", MOVES)
def test_moves(name, dtype):
    g = QdqGraph()
    x, values = operand(g, IMAGE, dtype)
    finish(g, MOVES[name][0](g, x), MOVES[name][1](values), dtype, scale=0.0625)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("op", "definition"),
    [("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply), ("PRelu", lambda v, a: np.where(v < 0, v * a, v))],
)
@pytest.mark.parametrize(("shape", "constant"), [(IMAGE, False), ((6, 1, 1), True)])
def test_two_inputs(op, definition, shape, constant, dtype):
    g = QdqGraph()
    (x, values), (other, others) = operand(g, IMAGE, np.int8), operand(g, shape, dtype, 0.03125, constant=constant)
    clamped = g.node("Clip", g.node(op, x, other), g.constant(-2, "f4"))
    ran = finish(g, clamped, np.maximum(definition(values, others), -2), np.int8)
    assert ran[-1] == "Quantized" + op


def test_concat_rescales_only_the_parts_that_differ():
    g = QdqGraph()
    same = integers(RANDOM, IMAGE, np.int8)
    x, (other, others) = g.dequantized(same, 0.125, zero_of(np.int8, 5)), operand(g, IMAGE, np.uint8)
    exact = np.concatenate([real(same, 0.125, zero_of(np.int8, 5)), others, np.ones(IMAGE)], 3)
    joined = g.node("Concat", x, other, g.constant(np.ones(IMAGE), "f4"), axis=3)
    assert finish(g, joined, exact, np.int8, scale=0.125).count("QuantizedLookup") == 1


def convolved(values, filters, bias, size, **options):
    """NCHW images, and filters as (O, C/G, kh, kw)."""
    x = values.transpose(0, 2, 3, 1)
    layer = Layer(x.shape, (len(x), *size, len(filters)), filters.transpose(0, 2, 3, 1), bias, **options)
    return layer.expected(x).transpose(0, 3, 1, 2)


def bias_of(g, scales, form):
    steps = np.arange(len(scales), dtype=np.int32) * 300 - 500
    values = steps * scales.astype(np.float64) * 0.0625
    if form == "float":
        return g.constant(values, "f4"), values
    factor = {"int32": 1, "coarser": 2}[form]
    return g.dequantized(steps // factor, scales * 0.0625 * factor, 0 * steps, constant=True, axis=0), values


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(("groups", "form"), [(1, "int32"), (2, "float"), (6, "coarser")])
def test_convolution_takes_its_padding_and_its_clamp(dtype, groups, form):
    g = QdqGraph()
    (x, values), (w, filters, scales) = operand(g, IMAGE, dtype), weights(g, (6, 6 // groups, 3, 3), 0)
    bias, offsets = bias_of(g, scales, form)
    inner = g.node("MaxPool", x, kernel_shape=(1, 1))  # at a model's NCHW input, a Pad stays before the Transpose
    padded = g.node("Pad", inner, ints(g, 0, 0, 1, 1, 0, 0, 1, 1))
    y = g.node("Relu", g.node("Conv", padded, w, bias, group=groups))
    exact = np.maximum(convolved(values, filters, offsets, (4, 5), before=(1, 1), groups=groups), 0)
    assert finish(g, y, exact, dtype) == ["MaxPool", "QuantizedConv"]


def test_grouped_transposed_convolution():
    g = QdqGraph()
    (x, values), (w, filters, _) = operand(g, IMAGE, np.uint8), weights(g, (6, 4, 2, 3), 1)
    filters = filters.reshape(2, 3, 4, 2, 3).swapaxes(1, 2).reshape(8, 3, 2, 3)
    exact = convolved(values, filters, 0, (11, 11), stride=(3, 2), groups=2, transposed=True)
    y = g.node("ConvTranspose", x, w, group=2, strides=(3, 2))
    assert finish(g, y, exact, np.uint8) == ["QuantizedConvTranspose"]


@pytest.mark.parametrize(("op", "transposed"), [("Gemm", 1), ("Gemm", 0), ("MatMul", 0)])
def test_fully_connected(op, transposed):
    g = QdqGraph()
    x, values = operand(g, (3, 20) if op == "Gemm" else (2, 3, 20), np.int8)
    w, matrix, scales = weights(g, (9, 20) if transposed else (20, 9), 1 - transposed)
    bias, offsets = bias_of(g, scales, "int32") if op == "Gemm" else ("", 0)
    y = g.node(op, x, w, bias, **({"transB": 1} if transposed else {}))
    assert finish(g, y, values @ (matrix.T if transposed else matrix) + offsets, np.int8) == ["QuantizedConv"]


def test_a_layer_whose_result_stays_float_still_multiplies_integers():
    g = QdqGraph()
    (x, values), (w, filters, _) = operand(g, IMAGE, np.int8), weights(g, (7, 6, 1, 1), 0)
    g.node("Conv", x, w)
    y, layers = g.run()
    np.testing.assert_allclose(y, convolved(values, filters, 0, (4, 5)), rtol=1e-5, atol=1e-6)
    assert [layer.dtype for layer in layers if layer.multiply_adds] == [np.int32]


def test_product_of_two_activations():
    g = QdqGraph()
    (x, left), (other, right) = operand(g, (2, 3, 5, 20), np.int8), operand(g, (3, 20, 17), np.uint8)
    g.node("MatMul", x, other)
    y, layers = g.run()
    assert np.array_equal(y, left @ right)
    assert [layer.dtype for layer in layers if layer.multiply_adds] == [np.int32]


def test_weights_with_scales_along_their_inputs_run_in_float():
    g = QdqGraph()
    (x, values), (w, filters, _) = operand(g, IMAGE, np.int8), weights(g, (6, 6, 1, 1), 1)
    g.node("Conv", x, w)
    np.testing.assert_allclose(g.run()[0], convolved(values, filters, 0, (4, 5)), rtol=1e-4, atol=1e-4)


def test_a_float_result_that_is_also_an_output_survives():
    g = QdqGraph()
    (x, values), (other, others) = operand(g, IMAGE, np.int8), operand(g, IMAGE, np.int8)
    total = g.node("Add", x, other)
    steps = g.quantize(total, 0.125, 0, np.int8)
    results = run_graph(g.nodes, g.inputs, g.constants, [total, steps])
    assert np.array_equal(results[total], values + others)
    assert_rounds(results[steps], unrounded(values + others, 0.125, 0, np.int8))


def test_a_table_of_a_table_keeps_the_rounding_between_them():
    g = QdqGraph()
    x, values = operand(g, IMAGE, np.int8)
    coarse = g.dequantize(g.quantize(x, 1.0, 0, np.int8), 1.0, 0, np.int8)
    assert finish(g, g.node("Abs", coarse), np.abs(np.rint(values)), np.int8) == ["QuantizedLookup"]


def test_requantising_to_the_same_grid_is_nothing():
    g = QdqGraph()
    x, values = operand(g, IMAGE, np.uint8)
    g.nodes.append(Node("ArgMax", [g.dequantize(g.quantize(x, 0.0625, 120, "u1"), 0.0625, 120, "u1")], ["y"]))
    y, layers = g.run()
    assert np.array_equal(y, values.argmax(0)[None])
    assert [layer.op for layer in layers] == ["ArgMax"]


@pytest.mark.parametrize("is_read_as_numbers", [False, True])
def test_uint8_between_convolutions_is_carried_as_int8(is_read_as_numbers):
    g, steps = QdqGraph(), np.arange(256, dtype=np.uint8).reshape(1, 4, 8, 8)
    identity = g.dequantized(np.eye(4, dtype=np.int8).reshape(4, 4, 1, 1), 1, 0, constant=True)
    inner = g.quantize(g.node("Conv", g.dequantized(steps, 0.5, 7), identity), 0.5, 7, np.uint8)
    last = g.quantize(g.node("Conv", g.dequantize(inner, 0.5, 7, np.uint8), identity), 0.5, 7, np.uint8)
    if is_read_as_numbers:
        g.node("Concat", last, inner, axis=0)
    y, layers = g.run()
    assert np.array_equal(y, np.concatenate([steps] * (1 + is_read_as_numbers)))
    _, second = (layer for layer in layers if "Conv" in layer.op)
    assert second.dtype == (np.uint8 if is_read_as_numbers else np.int8)
