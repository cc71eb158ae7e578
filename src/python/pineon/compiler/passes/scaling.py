"""Folds batch norms and scalings that come before a convolution into its weights and bias."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.layers import WEIGHTS, bias_of, is_layer, set_bias, set_weights
from pineon.compiler.rewriting.ramps import UNBOUNDED, Affine, affine_of
from pineon.compiler.rewriting.windows import resolved_padding
from pineon.graph.nodes import Node
from pineon.native.base import Array

# A folded shift is taken away after the products have been rounded, and not before, so it must be of the size of the
# signal: a network's normalised inputs and its layers' outputs are near 1. Those of photos shift by up to 2.2.
_LARGEST_SHIFT, _LARGEST_CANCELLED = 8, 64
# In float16, an input that needs more scaling than this overflows, or its weights underflow.
_WIDEST_HALF_SCALE = 512


def fold_input_scaling(g: Editor, half: bool) -> None:
    for layer in g.find("Conv"):
        scale, shift = np.ones(1), np.zeros(1)  # of all that has been folded
        while (
            "input_slope" not in layer.attributes
            and is_layer(g, layer)
            and g.only_reader(x := layer.inputs[0])
            and layer.inputs.count(x) == 1
        ):
            affine = affine_of(g, g.producer(x))
            if affine is None or affine.clamp != UNBOUNDED:
                break
            if affine.shift.any() and any(map(any, resolved_padding(g, layer) or ())):
                break  # the padding is not shifted, so the border would need a bias of its own
            scale, shift = affine.scale * scale, affine.shift * scale + shift
            if abs(shift).max() > _LARGEST_SHIFT:
                break
            if half and not 1 / _WIDEST_HALF_SCALE <= abs(scale).max() <= _WIDEST_HALF_SCALE:
                break
            if not _fold(g, layer, affine):
                break


def _fold(g: Editor, layer: Node, affine: Affine) -> bool:
    weights = g.constants[layer.inputs[WEIGHTS]]
    groups, channels = layer.attributes.get("group", 1), g.shape(affine.source)[-1]
    grouped = weights.reshape(groups, len(weights) // groups, -1, channels // groups)

    def by_group(values: Array) -> Array:
        return np.broadcast_to(values, channels).reshape(groups, 1, 1, -1)

    with np.errstate(all="ignore"):
        if affine.shift.any():
            terms = grouped * by_group(affine.shift)
            if not np.sqrt(np.square(terms).sum(axis=(2, 3))).max() <= _LARGEST_CANCELLED:
                return False
            set_bias(g, layer, bias_of(g, layer) + terms.sum(axis=(2, 3)).ravel())
        if (affine.scale != 1).any():
            set_weights(
                g,
                layer,
                (grouped * by_group(affine.scale).astype(np.float32)).reshape(weights.shape),
                "of inputs times",
                affine.scale,
                groups,
            )
    g.set_input(layer, 0, affine.source)
    return True
