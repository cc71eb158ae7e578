"""The other `com.microsoft` operators that ONNX Runtime's optimiser and quantiser leave in files."""

from __future__ import annotations

import numpy as np

from pineon.errors import ModelError
from pineon.formats.onnx.rules import Rules, stored
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.graph.problems import quoted

RULES = Rules()

# Each fused activation, and the attributes that its parameters stand for.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    "Selu": ("alpha", "gamma"),
    "HardSigmoid": ("alpha", "beta"),
    "Clip": ("min", "max"),
}


def _activate(w: Writer, x: str, activation: str, parameters: tuple[float, ...]) -> str:
    if not activation:
        return x
    if activation not in _ACTIVATIONS:
        raise Refusal(f"activation {quoted(activation)}")
    names = _ACTIVATIONS[activation]
    if len(parameters) < len(names):
        raise ModelError(f"its activation {activation} needs {len(names)} parameters, and has {len(parameters)}")
    if activation == "Clip":
        return w.apply("Clip", x, w.real(parameters[0]), w.real(parameters[1]))
    return w.apply(activation, x, **dict(zip(names, parameters, strict=False)))


_AS_IN_THE_IR = "DequantizeLinear", "DynamicQuantizeMatMul", "Gelu", "MatMulIntegerToFloat", "QuantizeLinear"


@RULES.add(*(f"com.microsoft.{op}" for op in _AS_IN_THE_IR))
def _drop_domain(w: Writer, node: Node, opset: int) -> Node:
    node.op = node.op.removeprefix("com.microsoft.")
    return node


@RULES.add("com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def _biased_gelu(w: Writer, node: Node, opset: int) -> str:
    x = w.apply("Add", *node.inputs) if node.input(1) else node.input(0)
    return w.apply("Gelu", x, approximate="tanh" if node.op.endswith("FastGelu") else "none")


@RULES.add("com.microsoft.QuickGelu")
def _quick_gelu(w: Writer, node: Node, opset: int) -> str:
    x, alpha = node.input(0), node.attributes.get("alpha", 1.702)
    return w.apply("Silu", x) if alpha == 1 else w.apply("Mul", x, w.apply("Sigmoid", w.apply("Mul", x, w.real(alpha))))


@RULES.add("com.microsoft.FusedConv")
def _fused_conv(w: Writer, node: Node, opset: int) -> str:
    activation, parameters = node.attributes.pop("activation", ""), node.attributes.pop("activation_params", ())
    y = w.apply("Conv", *node.inputs[:3], **node.attributes)
    return _activate(w, w.apply("Add", y, node.input(3)) if node.input(3) else y, activation, parameters)


@RULES.add("com.microsoft.FusedGemm")
def _fused_gemm(w: Writer, node: Node, opset: int) -> str:
    attributes = node.attributes
    activation = attributes.pop("activation", "")
    names = "activation_alpha", "activation_beta", "activation_gamma"
    parameters = tuple(attributes.pop(name) for name in names if name in attributes)
    return _activate(w, w.apply("Gemm", *node.inputs, **attributes), activation, parameters)


@RULES.add("com.microsoft.FusedMatMul")
def _fused_matmul(w: Writer, node: Node, opset: int) -> str:
    def operand(position: int, letter: str) -> str:
        x = node.input(position)
        if node.attributes.get(f"transBatch{letter}"):
            x = w.apply("MoveAxis", x, source=0, destination=-2)
        return w.apply("TransposeMatrices", x) if node.attributes.get(f"trans{letter}") else x

    y, alpha = w.apply("MatMul", operand(0, "A"), operand(1, "B")), node.attributes.get("alpha", 1)
    return y if alpha == 1 else w.apply("Mul", y, w.real(alpha))


@RULES.add("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def _skip_norm(w: Writer, node: Node, opset: int) -> None:
    is_rms, epsilon = "Simplified" in node.op, node.attributes.get("epsilon", 1e-12)
    total = w.apply("Add", node.input(0), node.input(1))
    if bias := node.input(3 if is_rms else 4):
        total = w.apply("Add", total, bias)
    if is_rms:
        w.add("RMSNormalization", (total, node.input(2)), node.outputs[:3], epsilon=epsilon)
    else:
        w.add("LayerNormalization", (total, node.input(2), node.input(3)), node.outputs[:3], epsilon=epsilon)
    if any(node.outputs[3:]):
        w.add("Identity", (total,), node.outputs[3:4])


@RULES.add("com.microsoft.DynamicQuantizeLSTM")
def _quantized_lstm(w: Writer, node: Node, opset: int) -> Node:
    def weights(position: int, parameters: int) -> str:
        """They are stored as (directions, inputs, gates), with a scale for each direction, or for each gate too."""
        steps, scale, zero = (stored(w, node, n) for n in (position, parameters, parameters + 1))
        if steps.ndim != 3 or scale.shape != zero.shape or scale.shape not in (steps.shape[:1], steps.shape[::2]):
            raise ModelError(f"weights of shape {steps.shape} have scales {scale.shape} and zero points {zero.shape}")
        w.allocate(8 * steps.size)
        scale, zero = (each.reshape(len(steps), 1, -1) for each in (scale, zero)) if steps.size else (scale, zero)
        return w.constant(((steps.astype(np.float32) - zero) * scale).transpose(0, 2, 1), np.float32)

    inputs = [node.input(0), weights(1, 8), weights(2, 10), *node.inputs[3:8]]
    return Node("LSTM", inputs, node.outputs, node.attributes | {"rounds_inputs": 1}, node.name)
