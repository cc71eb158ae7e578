"""The other `com.microsoft` operators that ONNX Runtime's optimiser and quantiser leave in files."""

from __future__ import annotations

from pineon.errors import ModelError
from pineon.formats.onnx.rules import Rules
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.graph.problems import quoted

RULES = Rules()

# Each fused activation, and the attributes that its parameters stand for.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    "Relu": (),
    "Sigmoid": (),
    "Tanh": (),
    "LeakyRelu": ("alpha",),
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


@RULES.add(
    *(
        f"com.microsoft.{op}"
        for op in ("DequantizeLinear", "DynamicQuantizeMatMul", "Gelu", "MatMulIntegerToFloat", "QuantizeLinear")
    )
)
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
    parameters = tuple(attributes.pop(name) for name in ("activation_alpha", "activation_beta") if name in attributes)
    return _activate(w, w.apply("Gemm", *node.inputs, **attributes), activation, parameters)
