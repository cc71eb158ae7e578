"""Runs a pointwise convolution before the upsampling that feeds it, where there are fewer pixels.

The two commute, since a resize mixes pixels with weights that add up to one and the convolution mixes only channels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pineon.compiler.rewriting import RESIDUAL, WEIGHTS, Editor, Fusions, Node, attribute, op
from pineon.compiler.rewriting.layers import is_pointwise, set_weights
from pineon.native.base import TensorType
from pineon.native.layers import Epilogue

# What resizing one more value, and adding it to another, costs in multiply-adds.
_RESIZE_COST = 16

convolve_before_upsampling = Fusions()


def _axes(resize: Node) -> Sequence[int]:
    return resize.attributes.get("axes") or range(4)


def _pays(g: Editor, resize: Node | None, layer: Node) -> bool:
    if resize is None or resize.attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return False
    small, large = g.shape(resize.inputs[0]), g.shape(resize.outputs[0])
    if (small[0], small[3]) != (large[0], large[3]) or resize.inputs[0] in g.constants:
        return False
    scales = g.constants.get(resize.input(2), np.ones(0)).ravel()
    if any(scale != 1 and axis % 4 in (0, 3) for axis, scale in zip(_axes(resize), scales, strict=False)):
        return False
    if resize.input(3) and attribute(resize, "keep_aspect_ratio_policy") != "stretch":
        return False
    saved = small[3] * (1 - math.prod(small) / math.prod(large))
    outputs = g.shape(layer.outputs[0])[3]
    return saved >= _RESIZE_COST or (saved > 0 and outputs <= small[3] and g.only_reader(resize.outputs[0]) is layer)


def _resized(g: Editor, resize: Node, inputs: list[str], attributes: dict[str, object], layer: Node) -> str:
    """A convolution of the resize's input, resized."""
    large = g.types[layer.outputs[0]]
    small = TensorType((*g.shape(resize.inputs[0])[:3], large.shape[3]), large.dtype)
    y = g.add("Conv", [resize.inputs[0], *inputs], attributes, layer, small)
    rest = resize.inputs[1:]
    if resize.input(3) and g.types[resize.input(3)].size:
        rest[2] = g.int_constant([large.shape[axis] for axis in _axes(resize)])
    return g.add("Resize", [y, *rest], resize.attributes, resize, large)


@convolve_before_upsampling.on(op("Conv", op("Resize", ...).named("resize").shared(), ...))
def _swap(g: Editor, layer: Node, resize: Node) -> None:
    attributes, y = dict(layer.attributes), layer.outputs[0]
    epilogue = attributes.get("epilogue", Epilogue())
    # Picking the nearest pixel commutes with an activation too. After any other resize, an addition can follow.
    picks = attribute(resize, "mode") == "nearest" and epilogue.residual == "none"
    linear = (epilogue.function, epilogue.scale, epilogue.shift) == ("none", 1, 0)
    if not is_pointwise(g, layer) or not (picks or linear) or not _pays(g, resize, layer):
        return
    if not picks:
        attributes.pop("epilogue", None)
    result = _resized(g, resize, layer.inputs[1:RESIDUAL], attributes, layer)
    if "epilogue" in layer.attributes and not picks:
        other = layer.input(RESIDUAL) or g.constant(np.zeros((), np.float32))
        result = g.add("Add", [result, other], {"clamp": (epilogue.low, epilogue.high)}, layer, g.types[y])
    g.forward(y, result)


@convolve_before_upsampling.on(op("Conv", op("Concat", ...).named("concat").shared(), ...))
def _split(g: Editor, layer: Node, concat: Node) -> None:
    """The upsampled part of a concatenation gets a convolution of its own, whose result is the other's residual."""
    parts = list(concat.inputs)
    if not g.has("Resize") or not is_pointwise(g, layer):
        return
    if concat.attributes["axis"] % 4 != 3 or layer.input(RESIDUAL) or len(parts) < 2:
        return
    resizes = [(n, resize) for n, name in enumerate(parts) if (resize := g.producer(name, "Resize"))]
    position, resize = next(((n, resize) for n, resize in resizes if _pays(g, resize, layer)), (0, None))
    if resize is None:
        return
    start = sum(g.shape(name)[3] for name in parts[:position])
    taken = slice(start, start + g.shape(parts.pop(position))[3])
    # A part that is joined twice would have to be copied.
    if len(parts) > 1 and g.only_reader(concat.outputs[0]) is not layer:
        return
    weights, attributes = g.constants[layer.inputs[WEIGHTS]], dict(layer.attributes)
    epilogue = attributes.pop("epilogue", Epilogue())
    g.set_input(layer, RESIDUAL, _resized(g, resize, [g.constant(weights[..., taken])], attributes, layer))
    layer.attributes["epilogue"] = epilogue._replace(residual="before")
    set_weights(g, layer, np.delete(weights, taken, axis=3), "without", taken.start, taken.stop)
    g.set_input(layer, 0, parts[0] if len(parts) == 1 else g.add("Concat", parts, {"axis": 3}, concat))
