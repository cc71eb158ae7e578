"""Takes the mean of an image before the linear steps that make it, where there is less to read.

A squeeze-and-excite gate needs a whole image's mean before it can scale any pixel. If the mean comes from something
smaller, the image itself can be made afterwards, in a chain with its reader, and never goes to memory.
"""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting import Editor, Fusions, Node, attribute, constant, op, tensor
from pineon.compiler.rewriting.layers import is_pointwise
from pineon.compiler.rewriting.windows import is_padded
from pineon.native.base import TensorType
from pineon.shapes.dims import always_equal, any_free

_FEWEST_SHARED_PIXELS = 1024  # below that, a pool's one thread is as quick as a reduction's four
# The mode, coordinates and rounding under which enlarging by a whole factor uses every pixel equally.
_EVEN_RESIZES = {
    ("linear", "half_pixel", None),
    ("linear", "pytorch_half_pixel", None),
    ("nearest", "half_pixel", "round_prefer_floor"),
    ("nearest", "half_pixel", "round_prefer_ceil"),
    ("nearest", "asymmetric", "floor"),
}

take_means_early = Fusions()


def _float_image(g: Editor, name: str) -> str | None:
    return name if g.types[name].dtype == np.float32 and len(g.shape(name)) == 4 else None


_IMAGE = tensor("x", _float_image)


@take_means_early.on(op("AveragePool", _IMAGE, ..., layout="NHWC"))
def _whole_window(g: Editor, pool: Node, x: str) -> None:
    size = g.shape(x)[1:3]
    is_whole = not any_free(size) and tuple(pool.attributes["kernel_shape"]) == size
    if is_whole and g.shape(pool.outputs[0])[1:3] == (1, 1) and not is_padded(g, pool):
        is_large = size[0] * size[1] >= _FEWEST_SHARED_PIXELS
        _use(g, pool, _mean(g, x, pool) if is_large else _earlier_mean(g, x, pool))


@take_means_early.on(op("GlobalAveragePool", _IMAGE, layout="NHWC"))
def _global_pool(g: Editor, pool: Node, x: str) -> None:
    _use(g, pool, _earlier_mean(g, x, pool))


@take_means_early.on(op("ReduceMean", _IMAGE, constant("axes"), ...))
def _reduction(g: Editor, reduction: Node, x: str, axes: str) -> None:
    if sorted(axis % 4 for axis in g.ints(axes)) == [1, 2]:
        _use(g, reduction, _earlier_mean(g, x, reduction))


def _use(g: Editor, node: Node, mean: str | None) -> None:
    if mean:
        g.forward(node.outputs[0], g.reshaped(mean, g.shape(node.outputs[0]), node))


def _one_pixel(g: Editor, x: str) -> TensorType:
    (batch, _, _, channels), dtype = g.types[x]
    return TensorType((batch, 1, 1, channels), dtype)


def _mean(g: Editor, x: str, origin: Node) -> str:
    return _earlier_mean(g, x, origin) or g.add("GlobalAveragePool", [x], {"layout": "NHWC"}, origin, _one_pixel(g, x))


def _earlier_mean(g: Editor, x: str, origin: Node) -> str | None:
    node = g.producer(x, "Add", "Resize", "Conv")
    if node is None or not g.types[x].size:
        return None
    source = node.inputs[0]
    if node.op == "Resize":
        return _mean(g, source, origin) if _enlarges_evenly(g, node) else None
    if node.op == "Add":
        alike = all(always_equal(g.shape(name), g.shape(x)) for name in node.inputs)
        if node.attributes or not alike or g.only_reader(x) is not origin:
            return None
        return g.add("Add", [_mean(g, name, origin) for name in node.inputs], None, origin, _one_pixel(g, x))
    if "epilogue" in node.attributes or not is_pointwise(g, node) or g.shape(source)[3] >= g.shape(x)[3]:
        return None
    return g.add("Conv", [_mean(g, source, origin), *node.inputs[1:]], node.attributes, node, _one_pixel(g, x))


def _enlarges_evenly(g: Editor, resize: Node) -> bool:
    small, large, mode = g.shape(resize.inputs[0]), g.shape(resize.outputs[0]), attribute(resize, "mode")
    rounding = attribute(resize, "nearest_mode") if mode == "nearest" else None
    if (mode, attribute(resize, "coordinate_transformation_mode"), rounding) not in _EVEN_RESIZES:
        return False
    if not always_equal(small[::3], large[::3]) or attribute(resize, "keep_aspect_ratio_policy") != "stretch":
        return False
    if resize.input(3) and g.types[resize.input(3)].size:
        return not any_free(small + large) and not any(m % n for n, m in zip(small, large, strict=True))
    scales = g.constants.get(resize.input(2))
    return scales is not None and bool((scales == np.round(scales)).all())
