"""Every operator's output shape, in Python integers. Importing this loads neither NumPy nor the extension."""

from typing import TYPE_CHECKING

from pineon.lazy import importer

if TYPE_CHECKING:
    from pineon.shapes.blocks import batch_to_space, depth_to_space, space_to_batch, space_to_depth
    from pineon.shapes.convolutions import conv2d, conv_transpose2d, depthwise_conv2d
    from pineon.shapes.patches import col2im, fold, im2col
    from pineon.shapes.pooling import avg_pool2d, max_pool2d
    from pineon.shapes.products import matmul
    from pineon.shapes.resizing import Region, resize, resize_valid_region
    from pineon.shapes.windows import Pad, Upsampling, conv_transpose_as_conv, same_padding

__all__ = [
    "Pad",
    "Region",
    "Upsampling",
    "avg_pool2d",
    "batch_to_space",
    "col2im",
    "conv2d",
    "conv_transpose2d",
    "conv_transpose_as_conv",
    "depth_to_space",
    "depthwise_conv2d",
    "fold",
    "im2col",
    "matmul",
    "max_pool2d",
    "resize",
    "resize_valid_region",
    "same_padding",
    "space_to_batch",
    "space_to_depth",
]

_MODULES = {
    "blocks": ("batch_to_space", "depth_to_space", "space_to_batch", "space_to_depth"),
    "convolutions": ("conv2d", "conv_transpose2d", "depthwise_conv2d"),
    "patches": ("col2im", "fold", "im2col"),
    "pooling": ("avg_pool2d", "max_pool2d"),
    "products": ("matmul",),
    "resizing": ("Region", "resize", "resize_valid_region"),
    "windows": ("Pad", "Upsampling", "conv_transpose_as_conv", "same_padding"),
}

if not TYPE_CHECKING:  # a type checker would accept any misspelt name
    __getattr__, __dir__ = importer(__name__, _MODULES)
