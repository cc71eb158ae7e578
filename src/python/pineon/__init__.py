"""Neural-network and image operators for small Arm boards: NumPy in, NumPy out."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from pineon.errors import (
    ArgumentError,
    DTypeError,
    Error,
    LimitError,
    ModelError,
    ShapeError,
    UnsupportedError,
)
from pineon.lazy import importer

__version__ = "0.2.0"

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

    from pineon import compat, image, language, shapes, vision
    from pineon.graph.limits import Limits
    from pineon.graph.specs import TensorSpec
    from pineon.machine import cpu_info
    from pineon.model import Model, load
    from pineon.native.quantization import Quantization
    from pineon.ops.blocks import batch_to_space, depth_to_space, space_to_batch, space_to_depth
    from pineon.ops.convolution import (
        Conv2d,
        ConvTranspose2d,
        DepthwiseConv2d,
        conv2d,
        conv_transpose2d,
        depthwise_conv2d,
    )
    from pineon.ops.patches import col2im, fold, im2col
    from pineon.ops.pooling import avg_pool2d, max_pool2d
    from pineon.ops.products import Linear, matmul
    from pineon.ops.quantization import dequantize, quantize
    from pineon.ops.resize import resize
    from pineon.session import Session
    from pineon.shapes import Region

__all__ = [
    "ArgumentError", "Conv2d", "ConvTranspose2d", "DTypeError", "DepthwiseConv2d", "Error", "LimitError", "Limits",
    "Linear", "Model", "ModelError", "Quantization", "Region", "Session", "ShapeError", "TensorSpec",
    "UnsupportedError",
    "avg_pool2d", "batch_to_space", "col2im", "compat", "conv2d", "conv_transpose2d", "cpu_info", "depth_to_space",
    "depthwise_conv2d", "dequantize", "fold", "im2col", "image", "language", "load", "matmul", "max_pool2d",
    "quantize", "resize", "shapes", "space_to_batch", "space_to_depth", "vision",
]  # fmt: skip

# `pineon.shapes` must load without NumPy.
_PACKAGES = ("compat", "image", "language", "shapes", "vision")
_MODULES = {
    "graph.specs": ("TensorSpec",),
    "graph.limits": ("Limits",),
    "machine": ("cpu_info",),
    "model": ("Model", "load"),
    "ops.blocks": ("batch_to_space", "depth_to_space", "space_to_batch", "space_to_depth"),
    "ops.convolution": (
        "Conv2d",
        "ConvTranspose2d",
        "DepthwiseConv2d",
        "conv2d",
        "conv_transpose2d",
        "depthwise_conv2d",
    ),
    "ops.patches": ("col2im", "fold", "im2col"),
    "ops.pooling": ("avg_pool2d", "max_pool2d"),
    "ops.products": ("Linear", "matmul"),
    "native.quantization": ("Quantization",),
    "ops.quantization": ("dequantize", "quantize"),
    "ops.resize": ("resize",),
    "session": ("Session",),
    "shapes": ("Region",),
}

if not TYPE_CHECKING:  # a type checker would accept any misspelt name
    __getattr__, __dir__ = importer(__name__, _MODULES, _PACKAGES)


class _OldPickleModules:
    """Python asks it last, so it answers only for modules that pickles of format 1 name and that have since gone."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("pineon."):
            return None
        from pineon.pickling import format1

        return format1.stand_in(name)


sys.meta_path.append(_OldPickleModules())
