"""Rules for TFLite's convolutions, products, pools, resizes and normalisations."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.tflite.operation import Operation, axis_of, rule
from pineon.formats.tflite.tensors import FileTensor
from pineon.formats.writer import Refusal
from pineon.graph.problems import quoted
from pineon.native.types import FLOAT32


def _window(op: Operation, same: str = "SAME_UPPER", valid: str = "VALID") -> dict[str, Any]:
    """The options that convolutions and pools all start with: padding, and the strides with width first."""
    padding = op.option(0, "b")
    if padding not in (0, 1):
        raise ModelError(f"its padding is {padding}, which is neither SAME nor VALID")
    return {"layout": "NHWC", "auto_pad": valid if padding else same, "strides": (op.option(2), op.option(1))}


def _ranked(tensor: FileTensor, rank: int) -> tuple[int, ...]:
    if len(tensor.shape) != rank or 0 in tensor.shape:
        raise ModelError(f"its weights {quoted(tensor.name)} should have {rank} sizes, and have {tensor.shape[:16]}")
    return tensor.shape


def _bias(op: Operation, position: int, source: int = 0) -> str:
    """LiteRT counts a bias's elements, and does not look at its shape."""
    if not op.has(position):
        return ""
    w, x, weights, bias = op.w, op.input(source), op.input(1), op.input(position)

    def flat(name: str) -> str:
        return name if len(bias.shape) == 1 else w.apply("Reshape", name, w.ints(-1))

    if bias.dtype.kind != "i" or not (x.quantized and weights.quantized and x.scales.size == 1):
        return flat(op.real(position))
    # LiteRT adds an integer bias straight to the sum of products, whatever scale the file gives it.
    w.allocate(weights.scales.nbytes)
    scale = w.constant(x.scales[0] * (weights.scales if weights.scales.size > 1 else weights.scales[0]))
    if bias.dtype.itemsize > 4:  # with 16-bit activations
        return w.apply("Mul", w.apply("Cast", flat(op.raw(position)), to=FLOAT32), scale)
    return w.apply("DequantizeLinear", flat(op.raw(position)), scale, axis=0)


def _convolve(op: Operation, weights: str, per_group: int, activation_slot: int) -> None:
    dilations = op.option(activation_slot + 2, default=1), op.option(activation_slot + 1, default=1)
    inputs, attributes = (op.real(0), weights, _bias(op, 2)), _window(op) | {"dilations": dilations}
    stored = op.input(0).shape
    if len(stored) == 4 and op.input(0).shape_signature[-1] > 0:
        y = op.w.apply("Conv", *inputs, group=max(stored[3] // per_group, 1), **attributes)
    else:
        y = op.w.apply("ConvAnyGroup", *inputs, **attributes)
    op.store(y, op.option(activation_slot, "b"))


@rule("CONV_2D")
def _conv(op: Operation) -> None:
    _convolve(op, op.weights(1), _ranked(op.input(1), 4)[3], 3)


@rule("DEPTHWISE_CONV_2D")
def _depthwise(op: Operation) -> None:
    w, tensor, value = op.w, op.input(1), op.value(1)
    if _ranked(tensor, 4)[0] != 1:
        raise ModelError(f"its weights should be (1, kh, kw, channels), and are {tensor.shape}")
    if value is None or value.shape != tensor.shape or axis_of(tensor).get("axis", 3) != 3:
        weights = w.apply("Transpose", op.real(1), perm=(3, 1, 2, 0))
    else:
        weights = w.constant(value.transpose(3, 1, 2, 0))
        if tensor.quantized:
            weights = w.apply("DequantizeLinear", weights, *op.subgraph.parameters(tensor), axis=0)
    _convolve(op, weights, 1, 4)


@rule("TRANSPOSE_CONV")
def _transposed_conv(op: Operation) -> None:
    inputs, attributes = (op.real(2), op.real(1), _bias(op, 3, source=2)), _window(op, "TF_SAME", "TF_VALID")
    shape = op.known_ints(0)
    if shape is not None and len(shape) == 4:
        y = op.w.apply("ConvTranspose", *inputs, output_shape=shape[1:3], **attributes)
    else:
        y = op.w.apply("ConvTransposeToShape", op.raw(0), *inputs, **attributes)
    op.store(y, op.option(3, "b"))


@rule("FULLY_CONNECTED")
def _fully_connected(op: Operation) -> None:
    if op.option(1, "b"):
        raise Refusal("shuffled weights")
    w, x = op.w, op.input(0)
    outputs, channels = _ranked(op.input(1), 2)
    rows = w.apply("Reshape", op.raw(0), w.ints(-1, channels))
    if x.quantized:
        rows = w.apply("DequantizeLinear", rows, *op.subgraph.parameters(x), **axis_of(x))
    y = op.finished(w.apply("Gemm", rows, op.weights(1), _bias(op, 2), transB=1), op.option(0, "b"))
    if op.option(2, "?"):  # keep_num_dims
        y = w.apply("Reshape", y, w.apply("Concat", w.apply("Shape", op.raw(0), end=-1), w.ints(outputs), axis=0))
    op.store_raw(y)


@rule("BATCH_MATMUL")
def _batch_matmul(op: Operation) -> None:
    gives_sums = op.output().dtype == np.int32 and op.input(0).dtype == np.int8  # LiteRT then ignores the quantisation

    def operand(position: int) -> str:
        tensor = op.input(position)
        if gives_sums:
            return op.w.apply("TransposeMatrices", op.raw(position)) if op.option(position, "?") else op.raw(position)
        if not op.option(position, "?"):
            return op.real(position)
        if not tensor.quantized or axis_of(tensor):
            return op.w.apply("TransposeMatrices", op.real(position))
        flipped = op.w.apply("TransposeMatrices", op.raw(position))
        return op.w.apply("DequantizeLinear", flipped, *op.subgraph.parameters(tensor))

    op.store(op.w.apply("MatMulInteger" if gives_sums else "MatMul", operand(0), operand(1)))


@rule("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(op: Operation) -> None:
    w, x, attributes = op.w, op.real(0), _window(op) | {"kernel_shape": (op.option(4), op.option(3))}
    if op.name == "L2_POOL_2D":
        y = w.apply("Sqrt", w.apply("AveragePool", w.apply("Mul", x, x), **attributes))
    else:
        y = w.apply("MaxPool" if op.name == "MAX_POOL_2D" else "AveragePool", x, **attributes)
    op.store(y, op.option(5, "b"))


@rule("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(op: Operation) -> None:
    bilinear = op.name == "RESIZE_BILINEAR"
    corners, centres = (op.option(slot + 2 * bilinear, "?") for slot in (0, 1))
    if corners and centres:
        raise Refusal("both align_corners and half_pixel_centers")
    attributes = {
        "coordinate_transformation_mode": "align_corners" if corners else "half_pixel" if centres else "asymmetric",
        "mode": "linear" if bilinear else "nearest",
        "nearest_mode": "round_prefer_ceil" if corners or centres else "floor",
    }
    op.store(op.w.apply("Resize", op.real(0), "", "", op.sizes(1), axes=(1, 2), **attributes))


@rule("SOFTMAX")
def _softmax(op: Operation) -> None:
    w, tensor, beta = op.w, op.input(0), op.option(0, "f", 0.0)
    if beta == 1:
        x = op.real(0)
    elif tensor.quantized and tensor.scales.size == 1 and beta > 0:
        scale, zero_point = tensor.parameters()
        x = w.apply("DequantizeLinear", op.raw(0), w.real(float(scale) * beta), w.constant(zero_point))
    else:
        x = w.apply("Mul", op.real(0), w.real(beta))
    op.store(w.apply("Softmax", x, axis=-1))


@rule("LOG_SOFTMAX")
def _log_softmax(op: Operation) -> None:
    op.store(op.w.apply("LogSoftmax", op.real(0), axis=-1))


@rule("L2_NORMALIZATION")
def _l2_normalization(op: Operation) -> None:
    w, x = op.w, op.real(0)
    length = w.apply("Max", w.apply("ReduceL2", x, w.ints(-1)), w.real(1e-6))
    op.store(w.apply("Div", x, length), op.option(0, "b"))


@rule("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(op: Operation) -> None:
    size = 2 * op.option(0) + 1
    bias, alpha, beta = (op.option(slot, "f", 0.0) for slot in (1, 2, 3))
    op.store(op.w.apply("LRN", op.real(0), size=size, bias=bias, alpha=alpha * size, beta=beta, layout="NHWC"))
