"""Float layers with constant weights, whose channels are last: what the fusing passes fold things into."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting.editor import BIAS, SCALES, WEIGHTS, Editor
from pineon.compiler.rewriting.ramps import is_float32
from pineon.compiler.rewriting.windows import is_padded
from pineon.definitions.absorbing import per_channel
from pineon.definitions.registry import traits
from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.weights.weight import derived


def is_layer(g: Editor, node: Node) -> bool:
    weights = g.constants.get(node.input(WEIGHTS))
    if traits(node).layer != "float" or weights is None or weights.dtype != np.float32 or not is_float32(g, node):
        return False
    if not weights.size or (node.input(BIAS) and per_channel(g.constants, node.input(BIAS)) is None):
        return False
    return node.attributes.get("layout") == "NHWC" if traits(node).filters else weights.ndim == 2


def is_dense_convolution(g: Editor, node: Node) -> bool:
    return bool(traits(node).filters) and node.attributes.get("group", 1) == 1 and is_layer(g, node)


def is_pointwise(g: Editor, layer: Node) -> bool:
    return (
        is_dense_convolution(g, layer)
        and g.shape(layer.inputs[WEIGHTS])[1:-1] == (1, 1)
        and all(stride == 1 for stride in layer.attributes.get("strides") or ())
        and not is_padded(g, layer)
    )


def bias_of(g: Editor, layer: Node) -> Array:
    bias = per_channel(g.constants, layer.input(BIAS))
    full = np.zeros(g.shape(layer.outputs[0])[-1])
    return full if bias is None else full + bias * layer.attributes.get("beta", 1.0)


def set_bias(g: Editor, layer: Node, bias: Array) -> None:
    layer.attributes.pop("beta", None)
    with np.errstate(over="ignore"):
        g.set_input(layer, BIAS, g.constant(bias.astype(np.float32)))


def set_weights(g: Editor, layer: Node, weights: Array, *how: object) -> None:
    """`how` says what was done to the layer's present weights."""
    g.budget.hold_array(weights)
    g.set_input(layer, WEIGHTS, g.constant(derived(weights, g.constants[layer.inputs[WEIGHTS]], how)))


def scale_outputs(g: Editor, layer: Node, scale: Array, shift: Array) -> None:
    weights = g.constants[layer.inputs[WEIGHTS]]
    with np.errstate(all="ignore"):
        if traits(layer).layer == "narrow" and (scale != 1).any():
            scales, factors = g.constants[layer.inputs[SCALES]], scale.astype(np.float32).reshape(-1, 1)
            g.set_input(layer, SCALES, g.constant(derived(scales * factors, scales, "times", factors.ravel())))
        elif (scale != 1).any():
            outputs_first = traits(layer).filters or layer.attributes.get("transB")
            factors = scale.astype(np.float32).reshape((-1,) + (1,) * (weights.ndim - 1) if outputs_first else -1)
            set_weights(g, layer, weights * factors, "times", factors.ravel())
        set_bias(g, layer, bias_of(g, layer) * scale + shift)
