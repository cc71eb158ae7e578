"""Folds batch norms and scalings that come before a convolution into its weights and bias."""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting import WEIGHTS, Editor, Fusions, Node, having, op
from pineon.compiler.rewriting.layers import bias_of, is_layer, set_bias, set_weights
from pineon.compiler.rewriting.ramps import affine_of
from pineon.compiler.rewriting.windows import is_padded
from pineon.definitions.absorbing import UNBOUNDED, Affine
from pineon.native.base import Array

# A folded shift is taken away after the products have been rounded, and not before, so it must be of the size of the
# signal: a network's normalised inputs and its layers' outputs are near 1. Those of photos shift by up to 2.2.
_LARGEST_SHIFT, _LARGEST_CANCELLED = 8, 64
# In float16, an input that needs more scaling than this overflows, or its weights underflow.
_WIDEST_HALF_SCALE = 512

fold_input_scaling = Fusions()


@fold_input_scaling.on(op("Conv", op(having(affine=True), ...), ..., input_slope=None))
def _fold_all(g: Editor, layer: Node, half: bool) -> None:
    scale, shift = np.ones(1), np.zeros(1)  # of all that has been folded
    while affine := _scaling_before(g, layer):
        scale, shift = affine.scale * scale, affine.shift * scale + shift
        fits_halves = 1 / _WIDEST_HALF_SCALE <= abs(scale).max() <= _WIDEST_HALF_SCALE
        if abs(shift).max() > _LARGEST_SHIFT or (half and not fits_halves) or not _fold(g, layer, affine):
            return


def _scaling_before(g: Editor, layer: Node) -> Affine | None:
    x = layer.inputs[0]
    if not is_layer(g, layer) or not g.only_reader(x) or x in layer.inputs[1:]:
        return None
    affine = affine_of(g, g.producer(x))
    if affine is None or affine.clamp != UNBOUNDED:
        return None
    # The padding is not shifted, so the border would need a bias of its own.
    return None if affine.shift.any() and is_padded(g, layer) else affine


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
            scaled = grouped * by_group(affine.scale).astype(np.float32)
            set_weights(g, layer, scaled.reshape(weights.shape), "of inputs times", affine.scale, groups)
    g.set_input(layer, 0, affine.source)
    return True
