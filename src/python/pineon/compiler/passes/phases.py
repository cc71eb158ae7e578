"""Fills the vectors of a transposed convolution with few output channels, as at the end of a segmenter.

Where windows do not overlap, the outputs that one input makes along a row lie together, like the channels of one pixel.
"""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting import RESIDUAL, Editor, Fusions, Node, constant, op, tensor
from pineon.compiler.rewriting.layers import bias_of, is_dense_convolution
from pineon.native.base import TensorType
from pineon.native.layers import Epilogue

_MOST_CHANNELS = 3

join_phases = Fusions()


@join_phases.on(op("ConvTranspose", tensor("x"), constant("w"), ...))
def _join(g: Editor, layer: Node, x: str, w: str) -> None:
    y, get = layer.outputs[0], layer.attributes.get
    if len(g.shape(x)) != 4 or not is_dense_convolution(g, layer) or layer.input(RESIDUAL):
        return
    (batch, height, width, _), (channels, down, across, depth) = g.shape(x), g.constants[w].shape
    if channels > _MOST_CHANNELS or across == 1 or tuple(get("strides") or ()) != (down, across):
        return
    shifted = any(get("pads") or ()) or any(get("output_padding") or ()) or max(get("dilations") or (1,)) > 1
    if shifted or g.shape(y)[1:3] != (height * down, width * across):
        return
    joined = g.constants[w].transpose(2, 0, 1, 3).reshape(across * channels, down, 1, depth)
    bias = np.tile(bias_of(g, layer), across).astype(np.float32)
    epilogue = get("epilogue", Epilogue())
    if epilogue.slopes is not None:
        epilogue = epilogue._replace(slopes=np.tile(epilogue.slopes, across))
    inputs = [x, g.constant(joined), g.constant(bias)]
    attributes = {"layout": "NHWC", "strides": (down, 1), "epilogue": epilogue}
    wide = TensorType((batch, height * down, width, across * channels), g.types[y].dtype)
    g.forward(y, g.reshaped(g.add("ConvTranspose", inputs, attributes, layer, wide), g.shape(y), layer))
