"""Spells ONNX's and ONNX Runtime's quantised operators as DequantizeLinear, a float operator and QuantizeLinear."""

from __future__ import annotations

from typing import Any

from pineon.errors import ModelError
from pineon.formats.onnx.rules import Rules
from pineon.formats.onnx.upgrades import softmax
from pineon.formats.writer import Writer
from pineon.graph.nodes import Node
from pineon.native.types import FLOAT32

RULES = Rules()


def _real(w: Writer, node: Node, first: int, **attributes: int) -> str:
    """The operand whose values, scale and zero point start at input `first`."""
    return w.apply("DequantizeLinear", *(node.input(first + offset) for offset in range(3)), **attributes)


def _quantize(w: Writer, node: Node, x: str, scale: int, like: int = 0) -> str:
    """With no zero point, the result has the type of input `like`."""
    zero_point = node.input(scale + 1) or w.apply("CastLike", w.constant(0, "u1"), node.input(like))
    return w.apply("QuantizeLinear", x, node.input(scale), zero_point)


def _bias(w: Writer, node: Node, position: int) -> str:
    if not node.input(position):
        return ""
    x_scale, w_scale = w.constants.get(node.input(1)), w.constants.get(node.input(4))
    if x_scale is not None and w_scale is not None and x_scale.size == 1:
        w.allocate(w_scale.nbytes)
        scale = w.constant(x_scale.reshape(()) * w_scale, FLOAT32)
    else:
        scale = w.apply("Mul", node.input(1), node.input(4))
    bias = w.constants.get(node.input(position))
    axis = 0 if bias is not None and bias.ndim == 1 else -1
    return w.apply("DequantizeLinear", node.input(position), scale, axis=axis)


def _float_op(node: Node) -> str:
    return node.op.removeprefix("com.microsoft.QLinear")


@RULES.add("QLinearConv")
def _conv(w: Writer, node: Node, opset: int) -> str:
    y = w.apply("Conv", _real(w, node, 0), _real(w, node, 3, axis=0), _bias(w, node, 8), **node.attributes)
    return _quantize(w, node, y, 6)


@RULES.add("QLinearMatMul")
def _matmul(w: Writer, node: Node, opset: int) -> str:
    right = w.constants.get(node.input(3))
    columns = -1 if right is None else right.ndim - 1
    return _quantize(w, node, w.apply("MatMul", _real(w, node, 0, axis=-2), _real(w, node, 3, axis=columns)), 6)


@RULES.add("com.microsoft.QGemm")
def _gemm(w: Writer, node: Node, opset: int) -> str:
    attributes: dict[str, Any] = dict(node.attributes)
    if "alpha" in attributes:  # the bias is added before alpha applies
        attributes["beta"] = attributes["alpha"]
    weights = _real(w, node, 3, axis=0 if attributes.get("transB") else 1)
    y = w.apply("Gemm", _real(w, node, 0), weights, _bias(w, node, 6), **attributes)
    return _quantize(w, node, y, 7) if node.input(7) else y


@RULES.add("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def _binary(w: Writer, node: Node, opset: int) -> str:
    return _quantize(w, node, w.apply(_float_op(node), _real(w, node, 0), _real(w, node, 3)), 6)


@RULES.add(*(f"com.microsoft.QLinear{op}" for op in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid")))
def _unary(w: Writer, node: Node, opset: int) -> str:
    if node.attributes.pop("channels_last", 0):
        node.attributes["layout"] = "NHWC"
    return _quantize(w, node, w.apply(_float_op(node), _real(w, node, 0), **node.attributes), 3)


@RULES.add("com.microsoft.QLinearSoftmax")
def _softmax(w: Writer, node: Node, opset: int) -> str:
    attributes = {"axis": -1} | node.attributes
    return _quantize(w, node, softmax(w, "Softmax", _real(w, node, 0), attributes, attributes.get("opset", opset)), 3)


@RULES.add("com.microsoft.QLinearConcat")
def _concat(w: Writer, node: Node, opset: int) -> str:
    if len(node.inputs) % 3 != 2:
        raise ModelError(f"it cannot have {len(node.inputs)} inputs")
    parts = [_real(w, node, first) for first in range(2, len(node.inputs), 3)]
    return _quantize(w, node, w.apply("Concat", *parts, **node.attributes), 0, like=2)


@RULES.add("com.microsoft.QLinearWhere")
def _where(w: Writer, node: Node, opset: int) -> str:
    return _quantize(w, node, w.apply("Where", node.input(0), _real(w, node, 1), _real(w, node, 4)), 7, like=1)
