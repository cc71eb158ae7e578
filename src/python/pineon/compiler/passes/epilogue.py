"""Fuses what follows a layer into it: batch norms and scalings into its weights, the rest into its `Epilogue`."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting.editor import RESIDUAL, Editor
from pineon.compiler.rewriting.layers import LAYERS, NARROW_LAYERS, WEIGHTS, is_layer, scale_outputs
from pineon.compiler.rewriting.ramps import ARITHMETIC, UNBOUNDED, Ramp, affine_of, is_float32, per_channel, ramp_of
from pineon.graph.nodes import Node
from pineon.native.base import Array
from pineon.native.layers import Epilogue, suits_signal_winograd
from pineon.shapes.dims import any_free

_FUNCTIONS = {"Sigmoid": "sigmoid", "Silu": "silu", "HardSwish": "hard_swish", "Gelu": "gelu"}


def fuse_epilogues(g: Editor) -> None:
    for node in g.find(*LAYERS, *NARROW_LAYERS):
        if (node.op in NARROW_LAYERS or is_layer(g, node)) and "epilogue" not in node.attributes:
            _Fusion(g, node).grow()


def fuse_clamps(g: Editor) -> None:
    """Relu and Clip after arithmetic become its `clamp`."""
    for node in g.find(*ARITHMETIC):
        while is_float32(g, node) and (reader := g.only_reader(node.outputs[0])):
            step = ramp_of(g, reader)
            if step is None or step[1][:2] != (1, 0):
                break
            node.attributes["clamp"] = Ramp(1, 0, *(node.attributes.get("clamp") or UNBOUNDED)).then(step[1])[2:]
            g.forward(reader.outputs[0], node.outputs[0])


def fuse_leaky_inputs(g: Editor) -> None:
    """A leaky ReLU that is left, since its input has other readers, joins the long 1-D convolutions that it feeds."""
    for node in g.find("LeakyRelu"):
        y, slope = node.outputs[0], node.attributes.get("alpha", 0.01)
        readers = g.readers(y)
        if 1e-4 < slope <= 1 and not g.is_output(y) and all(_can_leak(g, reader, y) for reader in readers):
            for reader in readers:
                reader.attributes["input_slope"] = slope
                g.set_input(reader, 0, node.inputs[0])


def _can_leak(g: Editor, layer: Node, x: str) -> bool:
    if layer.op != "Conv" or not is_layer(g, layer) or len(g.shape(x)) != 3 or x in layer.inputs[1:]:
        return False
    get, length = layer.attributes.get, g.shape(layer.outputs[0])[1]
    stride, dilation = ((get(name) or (1,))[0] for name in ("strides", "dilations"))
    weights, fixed = g.constants[layer.inputs[WEIGHTS]], None if any_free([length]) else int(length)
    return not get("input_slope") and suits_signal_winograd(weights, stride, dilation, get("group", 1), fixed)


class _Fusion:
    def __init__(self, g: Editor, layer: Node) -> None:
        self.g = g
        self.layer = layer
        self.y = layer.outputs[0]
        self.scale, self.shift = np.ones(1), np.zeros(1)  # for the weights and the bias
        self.function = "none"
        self.slopes: Array | None = None
        self.residual = "none"
        self.ramp = Ramp()  # after the function

    def grow(self) -> None:
        g, layer = self.g, self.layer
        while (reader := g.only_reader(self.y)) and g.types[reader.outputs[0] or self.y] == g.types[self.y]:
            if not (self.take_affine(reader) or self.take_function(reader) or self.take_residual(reader)):
                break
            g.forward(reader.outputs[0], self.y)
        if np.count_nonzero(self.scale != 1) or np.count_nonzero(self.shift):
            scale_outputs(g, layer, self.scale, self.shift)
        if (self.function, self.residual, self.ramp) != ("none", "none", Ramp()):
            scale, shift, low, high = self.ramp
            layer.attributes["epilogue"] = Epilogue(self.function, low, high, self.residual, self.slopes, scale, shift)

    def take_affine(self, reader: Node) -> bool:
        affine = affine_of(self.g, reader)
        if affine is None:
            return False
        linear = (self.function, self.residual) == ("none", "none")
        if linear and not self.ramp.clamps:
            self.scale, self.shift = self.scale * affine.scale, self.shift * affine.scale + affine.shift
            self.ramp = Ramp(1.0, 0.0, *affine.clamp)
            return True
        step = affine.ramp()
        if step is None or (self.residual == "after" and step.scale != 1):
            return False
        self.ramp = self.ramp.then(step)
        if linear:  # a bare clamp is the quickest epilogue
            self.scale, self.shift = self.scale * step.scale, self.shift * step.scale + step.shift
            self.ramp = self.ramp._replace(scale=1.0, shift=0.0)
        return True

    def take_function(self, reader: Node) -> bool:
        if self.function != "none" or self.ramp != Ramp() or reader.inputs[0] != self.y:
            return False
        if reader.op == "LeakyRelu":
            return self.use_slopes(np.array(reader.attributes.get("alpha", 0.01)))
        if reader.op == "PRelu":
            return self.use_slopes(per_channel(self.g, reader.inputs[1]))
        is_tanh = reader.attributes.get("approximate") == "tanh"
        self.function = "gelu_tanh" if reader.op == "Gelu" and is_tanh else _FUNCTIONS.get(reader.op, "none")
        return self.function != "none"

    def use_slopes(self, slopes: Array | None) -> bool:
        if slopes is not None:
            self.function, self.slopes = "prelu", np.full(self.g.shape(self.y)[-1], slopes, np.float32)
        return slopes is not None

    def take_residual(self, reader: Node) -> bool:
        g = self.g
        if reader.op not in ("Add", "Sum") or len(reader.inputs) != 2 or self.residual != "none":
            return False
        other = reader.inputs[1 - reader.inputs.index(self.y)]
        if other == self.y or g.types[other] != g.types[self.y]:
            return False
        if self.function == "none" and self.ramp == Ramp(1.0, 0.0, 0.0, math.inf):
            self.function = "relu"  # the clamp comes after the residual, so a Relu must be the function
        elif self.ramp.clamps:
            return False
        self.residual = "before" if self.function == "none" else "after"
        self.ramp = Ramp(self.ramp.scale, self.ramp.shift, *(reader.attributes.get("clamp") or UNBOUNDED))
        g.set_input(self.layer, RESIDUAL, other)
        return True
