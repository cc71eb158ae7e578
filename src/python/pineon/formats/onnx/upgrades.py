"""Brings the operators of older opsets to their newest form, which is the IR's."""

from __future__ import annotations

from typing import Any

import numpy as np

from pineon.errors import ModelError
from pineon.formats.onnx.rules import Rules
from pineon.formats.onnx.tensors import dtype_of
from pineon.formats.writer import Refusal, Writer
from pineon.graph.nodes import Node
from pineon.native.types import FLOAT16, FLOAT32, INT64

RULES = Rules()

_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")

# Attributes that have become inputs, and their positions.
_NOW_INPUTS: dict[str, dict[str, int]] = {
    "Clip": {"min": 1, "max": 2},
    "DFT": {"axis": 2},
    "Pad": {"paddings": 1, "pads": 1, "value": 2},
    "Reshape": {"shape": 1},
    "Slice": {"starts": 1, "ends": 2, "axes": 3},
    "Split": {"split": 1},
    "Squeeze": {"axes": 1},
    "TopK": {"k": 1},
    "Unsqueeze": {"axes": 1},
    "Upsample": {"scales": 1},
} | {f"Reduce{name}": {"axes": 1} for name in _REDUCTIONS}


@RULES.add(*_NOW_INPUTS)
def _attributes_to_inputs(w: Writer, node: Node, opset: int) -> Node:
    if node.op == "DFT" and opset < 20:
        node.attributes.setdefault("axis", 1)
    for name, position in _NOW_INPUTS[node.op].items():
        if name in node.attributes:
            value = node.attributes.pop(name)
            if value == () and name in ("axes", "split"):
                continue
            array = np.asarray((value,) if name == "k" else value)
            w.allocate(array.nbytes)
            node.inputs += [""] * (position + 1 - len(node.inputs))
            node.inputs[position] = w.constant(array, FLOAT32 if array.size and array.dtype.kind == "f" else INT64)
    return node


@RULES.add("Split")
def _split(w: Writer, node: Node, opset: int) -> Node:
    _attributes_to_inputs(w, node, opset)
    if not node.input(1):
        node.attributes.setdefault("num_outputs", len(node.outputs))
    return node


@RULES.add("Constant")
def _constant(w: Writer, node: Node, opset: int) -> None:
    if len(node.attributes) != 1:
        raise ModelError(f"it needs one value, and has {len(node.attributes)}")
    ((name, value),) = node.attributes.items()
    if name.startswith("value_string"):
        raise Refusal("dtype string")
    if node.outputs[0] in w.constants:
        raise ModelError("its output is made twice")
    if name.startswith("value_"):
        value = np.array(value, FLOAT32 if name.startswith("value_float") else INT64)
        w.allocate(value.nbytes)
    w.constants[node.outputs[0]] = value


@RULES.add("Cast")
def _cast(w: Writer, node: Node, opset: int) -> str:
    # `saturate` and `round_mode` bear only on 8-bit floats, which `dtype_of` refuses.
    return w.cast(node.input(0), dtype_of(node.attributes.get("to", 0)))


@RULES.add("CastLike")
def _cast_like(w: Writer, node: Node, opset: int) -> str:
    return w.apply("CastLike", *node.inputs)


@RULES.add(
    "BlackmanWindow", "DequantizeLinear", "EyeLike", "HammingWindow", "HannWindow", "MelWeightMatrix", "QuantizeLinear"
)
def _name_dtypes(w: Writer, node: Node, opset: int) -> Node:
    attributes = node.attributes
    for name in ("dtype", "output_datatype", "output_dtype"):
        if code := attributes.pop(name, 0):
            dtype = dtype_of(code)
            attributes[name] = FLOAT32 if dtype == FLOAT16 else dtype
    if node.op == "HammingWindow" and opset < 29:
        attributes |= {"alpha": 25 / 46, "beta": 21 / 46}
    attributes.pop("saturate", None)
    if attributes.get("precision") in (0, 1):  # float32, as we divide anyway
        del attributes["precision"]
    return node


@RULES.add("Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor")
def _broadcast_from_axis(w: Writer, node: Node, opset: int) -> Node:
    if opset < 7:
        broadcast, axis = node.attributes.pop("broadcast", 0), node.attributes.pop("axis", None)
        if broadcast and axis is not None:
            node.inputs[1:] = [w.apply("AlignToAxis", node.input(1), node.input(0), axis=axis)]
    return node


@RULES.add("PRelu")
def _prelu(w: Writer, node: Node, opset: int) -> Node:
    slope = w.constants.get(node.input(1))
    if opset < 7 and slope is not None and slope.ndim == 1 and slope.size > 1:
        node.inputs[1] = w.apply("AlignToAxis", node.input(1), node.input(0), axis=1)
    return node


@RULES.add("Gemm")
def _gemm(w: Writer, node: Node, opset: int) -> Node:
    node.attributes.pop("broadcast", None)
    return node


@RULES.add("Concat")
def _concat(w: Writer, node: Node, opset: int) -> Node:
    if opset < 4:
        node.attributes.setdefault("axis", 1)
    return node


def softmax(w: Writer, op: str, x: str, attributes: dict[str, Any], opset: int) -> str:
    """Before opset 13 these operators took all the axes from `axis` on as one."""
    axis = attributes.get("axis", -1 if opset >= 13 else 1)
    if opset >= 13 or axis == -1:
        return w.apply(op, x, axis=axis)
    rows = w.apply(op, w.apply("Flatten", x, axis=axis), axis=-1)
    return w.apply("Reshape", rows, w.apply("Shape", x), allowzero=1)


@RULES.add("Softmax", "LogSoftmax", "Hardmax")
def _softmax(w: Writer, node: Node, opset: int) -> str:
    return softmax(w, node.op, node.input(0), node.attributes, opset)


@RULES.add("Dropout")
def _dropout(w: Writer, node: Node, opset: int) -> None:
    if node.input(2):
        training = w.constants.get(node.input(2))
        if training is None or training.size != 1 or training.any():
            raise Refusal("training_mode")
    w.add("Identity", (node.input(0),), node.outputs[:1])
    if any(node.outputs[1:]):
        keep = w.constant(True) if opset >= 10 else w.real(1)
        w.add("Expand", (keep, w.apply("Shape", node.input(0))), node.outputs[1:2])


@RULES.add("BatchNormalization")
def _batch_normalization(w: Writer, node: Node, opset: int) -> Node:
    attributes = node.attributes
    if opset < 14 and any(node.outputs[1:]):
        raise Refusal("the outputs for training of opsets before 14")
    if not attributes.pop("spatial", 1) and any(
        name not in w.constants or w.constants[name].ndim != 1 for name in node.inputs[1:]
    ):
        raise Refusal("spatial=0")
    attributes.pop("is_test", None)
    return node


@RULES.add("GridSample")
def _grid_sample(w: Writer, node: Node, opset: int) -> Node:
    if node.attributes.get("mode") in ("bilinear", "bicubic"):
        node.attributes["mode"] = node.attributes["mode"].removeprefix("bi")
    return node


@RULES.add("RoiAlign")
def _roi_align(w: Writer, node: Node, opset: int) -> Node:
    if opset < 16:
        node.attributes["coordinate_transformation_mode"] = "output_half_pixel"
    return node


@RULES.add("Scatter")
def _scatter(w: Writer, node: Node, opset: int) -> Node:
    node.op = "ScatterElements"
    return node


@RULES.add("Upsample")
def _upsample(w: Writer, node: Node, opset: int) -> str:
    attributes = node.attributes
    if "height_scale" in attributes or "width_scale" in attributes:
        attributes["scales"] = (1.0, 1.0, attributes.pop("height_scale", 1.0), attributes.pop("width_scale", 1.0))
    _attributes_to_inputs(w, node, opset)
    return _resize_by_scales(w, node, node.input(0), node.input(1), "floor")


def _resize_by_scales(w: Writer, node: Node, x: str, scales: str, rounding: str) -> str:
    mode = node.attributes.get("mode", "nearest").replace("bilinear", "linear")
    return w.apply(
        "Resize", x, "", scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode=rounding
    )


@RULES.add("Resize")
def _resize(w: Writer, node: Node, opset: int) -> Node | str:
    if opset >= 11:
        # Opset 11 had no way to leave out `roi` or `scales` but to make them empty.
        node.inputs[1:] = [
            name if name not in w.constants or w.constants[name].size else "" for name in node.inputs[1:]
        ]
        return node
    if node.attributes.keys() - {"mode"} or len(node.inputs) != 2:
        raise ModelError(f"it has inputs or attributes that opset {opset} lacks")
    x, scales = node.inputs
    known = w.constants.get(scales)
    if node.attributes.get("mode", "nearest") != "nearest" or (known is not None and (known.flat[:64] >= 1).all()):
        return _resize_by_scales(w, node, x, scales, "floor")
    # Opset 10 rounds up along the axes that shrink, and down along those that grow.
    x = _resize_by_scales(w, node, x, w.apply("Min", scales, w.real(1)), "ceil")
    return _resize_by_scales(w, node, x, w.apply("Max", scales, w.real(1)), "floor")


@RULES.add("AveragePool")
def _average_pool(w: Writer, node: Node, opset: int) -> Node:
    if opset < 19 and node.attributes.get("count_include_pad") and not node.attributes.get("ceil_mode"):
        node.attributes["count_overhang"] = 1  # as ONNX Runtime does, for a window that is larger than the map
    return node


@RULES.add("NonZero")
def _nonzero(w: Writer, node: Node, opset: int) -> str:
    return w.nonzero(node.input(0))
