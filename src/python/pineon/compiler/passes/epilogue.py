"""Fuses what follows a layer into it: batch norms and scalings into its weights, the rest into its `Epilogue`."""

from __future__ import annotations

import math

import numpy as np

from pineon.compiler.rewriting import RESIDUAL, WEIGHTS, Editor, Fusions, Node, attribute, having, op, tensor, traits
from pineon.compiler.rewriting.layers import is_layer, scale_outputs
from pineon.compiler.rewriting.ramps import Ramp, affine_of, as_ramp, is_float32, ramp_of
from pineon.definitions.absorbing import UNBOUNDED
from pineon.native.base import Array
from pineon.native.layers import Epilogue, suits_signal_winograd
from pineon.shapes.dims import any_free

fuse_epilogues, fuse_clamps, fuse_leaky_inputs = Fusions(), Fusions(), Fusions()


@fuse_epilogues.on(op(having(layer="float"), ...) | op(having(layer="narrow"), ...))
def _absorb(g: Editor, layer: Node) -> None:
    if (traits(layer).layer == "narrow" or is_layer(g, layer)) and "epilogue" not in layer.attributes:
        _Ending(g, layer).grow()


@fuse_clamps.on(op(having(arithmetic=True), ...), repeats=True)
def _clamp(g: Editor, node: Node) -> None:
    """Relu and Clip after arithmetic become its `clamp`."""
    reader = g.only_reader(node.outputs[0])
    step = ramp_of(g, reader) if is_float32(g, node) else None
    if reader and step and (step[1].scale, step[1].shift) == (1, 0):
        both = Ramp(1, 0, *(node.attributes.get("clamp") or UNBOUNDED)).then(step[1])
        node.attributes["clamp"] = both.low, both.high
        g.forward(reader.outputs[0], node.outputs[0])


@fuse_leaky_inputs.on(op("LeakyRelu", tensor("x"), ...))
def _leak(g: Editor, relu: Node, x: str) -> None:
    """A leaky ReLU that is left, since its input has other readers, joins the long 1-D convolutions that it feeds."""
    y, slope = relu.outputs[0], attribute(relu, "alpha")
    readers = g.readers(y)
    if 1e-4 < slope <= 1 and not g.is_output(y) and all(_can_leak(g, reader, y) for reader in readers):
        for reader in readers:
            reader.attributes["input_slope"] = slope
            g.set_input(reader, 0, x)


def _can_leak(g: Editor, layer: Node, x: str) -> bool:
    if layer.op != "Conv" or not is_layer(g, layer) or len(g.shape(x)) != 3 or x in layer.inputs[1:]:
        return False
    get, length = layer.attributes.get, g.shape(layer.outputs[0])[1]
    stride, dilation = ((get(name) or (1,))[0] for name in ("strides", "dilations"))
    weights, fixed = g.constants[layer.inputs[WEIGHTS]], None if any_free([length]) else int(length)
    return not get("input_slope") and suits_signal_winograd(weights, stride, dilation, get("group", 1), fixed)


class _Ending:
    """What a layer has taken over so far from the nodes that follow it."""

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
        joins_bias = (self.function, self.residual) == ("none", "before") and bool((affine.scale == 1).all())
        if (linear or joins_bias) and self.ramp == Ramp():
            self.scale, self.shift = self.scale * affine.scale, self.shift * affine.scale + affine.shift
            self.ramp = Ramp(1.0, 0.0, *affine.clamp)
            return True
        step = as_ramp(affine)
        if step is None or (self.residual == "after" and step.scale != 1):
            return False
        self.ramp = self.ramp.then(step)
        if linear:  # a bare clamp is the quickest epilogue
            self.scale, self.shift = self.scale * step.scale, self.shift * step.scale + step.shift
            self.ramp = self.ramp._replace(scale=1.0, shift=0.0)
        return True

    def take_function(self, reader: Node) -> bool:
        offer = traits(reader).activation
        if offer is None or self.function != "none" or self.ramp != Ramp() or reader.inputs[0] != self.y:
            return False
        if (activation := offer(reader, self.g.constants)) is None:
            return False
        self.function, slopes = activation
        self.slopes = None if slopes is None else np.full(self.g.shape(self.y)[-1], slopes, np.float32)
        return True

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
