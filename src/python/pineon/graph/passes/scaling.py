"""Folds batch norms and scalings that come before a convolution into its weights and bias."""

from __future__ import annotations

import numpy as np

from pineon.graph.editor import Editor
from pineon.graph.ir import Node
from pineon.graph.passes.layers import WEIGHTS, bias_of, is_layer, set_bias, set_weights
from pineon.graph.passes.ramps import UNBOUNDED, Affine, affine_of
from pineon.graph.windows import resolved_padding
from pineon.native.base import Array


def fold_input_scaling(g: Editor) -> None:
    for layer in g.find("Conv"):
        while is_layer(g, layer) and g.only_reader(x := layer.inputs[0]) and layer.inputs.count(x) == 1:
            affine = affine_of(g, g.producer(x))
            if affine is None or affine.clamp != UNBOUNDED:
                break
            if affine.shift.any() and any(map(any, resolved_padding(g, layer) or ())):
                break  # the padding is not shifted, so the border would need a bias of its own
            _fold(g, layer, affine)


def _fold(g: Editor, layer: Node, affine: Affine) -> None:
    weights = g.constants[layer.inputs[WEIGHTS]]
    groups, channels = layer.attributes.get("group", 1), g.shape(affine.source)[-1]
    grouped = weights.reshape(groups, len(weights) // groups, -1, channels // groups)

    def by_group(values: Array) -> Array:
        return np.broadcast_to(values, channels).reshape(groups, 1, 1, -1)

    with np.errstate(all="ignore"):
        if affine.shift.any():
            set_bias(g, layer, bias_of(g, layer) + (grouped * by_group(affine.shift)).sum(axis=(2, 3)).ravel())
        if (affine.scale != 1).any():
            set_weights(g, layer, (grouped * by_group(affine.scale).astype(np.float32)).reshape(weights.shape))
    g.set_input(layer, 0, affine.source)
