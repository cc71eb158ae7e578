"""Takes the mean of an image before the linear steps that make it, where there is less to read.

A squeeze-and-excite gate needs a whole image's mean before it can scale any pixel. If the mean comes from something
smaller, the image itself can be made afterwards, in a chain with its reader, and never goes to memory.
"""

from __future__ import annotations

import numpy as np

from pineon.compiler.rewriting.editor import Editor
from pineon.compiler.rewriting.layers import is_pointwise
from pineon.compiler.rewriting.ramps import is_float32
from pineon.compiler.rewriting.windows import resolved_padding
from pineon.graph.nodes import Node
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


def take_means_early(g: Editor) -> None:
    for node in g.find("AveragePool", "GlobalAveragePool", "ReduceMean"):
        x, y = node.inputs[0], node.outputs[0]
        if is_float32(g, node) and len(g.shape(x)) == 4 and _is_mean_of_pixels(g, node):
            earlier = _earlier_mean(g, x, node)
            if earlier or (node.op == "AveragePool" and g.shape(x)[1] * g.shape(x)[2] >= _FEWEST_SHARED_PIXELS):
                g.forward(y, g.reshaped(earlier or _mean(g, x, node), g.shape(y), node))


def _is_mean_of_pixels(g: Editor, node: Node) -> bool:
    size, get = g.shape(node.inputs[0])[1:3], node.attributes.get
    if node.op == "ReduceMean":
        return node.input(1) in g.constants and sorted(axis % 4 for axis in g.ints(node.inputs[1])) == [1, 2]
    if node.op == "GlobalAveragePool":
        return get("layout") == "NHWC"
    is_whole = get("layout") == "NHWC" and not any_free(size) and tuple(get("kernel_shape", ())) == size
    return is_whole and g.shape(node.outputs[0])[1:3] == (1, 1) and not any(map(any, resolved_padding(g, node) or ()))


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
    small, large, get = g.shape(resize.inputs[0]), g.shape(resize.outputs[0]), resize.attributes.get
    rounding = get("nearest_mode", "round_prefer_floor") if get("mode", "nearest") == "nearest" else None
    if (get("mode", "nearest"), get("coordinate_transformation_mode", "half_pixel"), rounding) not in _EVEN_RESIZES:
        return False
    if not always_equal(small[::3], large[::3]) or get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return False
    if resize.input(3) and g.types[resize.input(3)].size:
        return not any_free(small + large) and not any(m % n for n, m in zip(small, large, strict=True))
    scales = g.constants.get(resize.input(2))
    return scales is not None and bool((scales == np.round(scales)).all())
