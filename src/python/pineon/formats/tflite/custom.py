"""Rules for the custom operators of TensorFlow's detection models and of MediaPipe."""

from __future__ import annotations

import struct

from pineon.errors import ModelError
from pineon.formats.tflite.flexbuffer import read_map
from pineon.formats.tflite.operation import Operation, rule
from pineon.formats.writer import Refusal
from pineon.native.types import FLOAT32

_DETECTION_OPTIONS: dict[str, type[int] | type[float]] = {
    "max_detections": int, "max_classes_per_detection": int, "detections_per_class": int, "use_regular_nms": int,
    "num_classes": int, "nms_score_threshold": float, "nms_iou_threshold": float,
    "y_scale": float, "x_scale": float, "h_scale": float, "w_scale": float,
}  # fmt: skip
_SAME, _VALID = 1, 2
_LARGEST_POOL = 8


@rule("custom operator TFLite_Detection_PostProcess")
def _detection_post_process(op: Operation) -> None:
    attributes = {}
    for name, value in read_map(op.custom_options()).items():
        if name in _DETECTION_OPTIONS:  # LiteRT looks for these, and never sees any others
            if value is None or not abs(value) < 2**31:
                raise ModelError(f"its option {name} is {value}")
            attributes[name] = _DETECTION_OPTIONS[name](value)
    op.w.graph.metadata["tflite.detection_classes"] = str(attributes.get("num_classes", ""))
    op.w.add("DetectionPostProcess", [op.real(position) for position in range(3)], op.output_names(), **attributes)


def _parameters(op: Operation, count: int) -> tuple[int, ...]:
    """MediaPipe stores the C structure of the like builtin's options. It starts with the padding."""
    raw = op.custom_options()
    if len(raw) < 4 * count or int.from_bytes(raw[:4], "little") not in (_SAME, _VALID):
        raise ModelError("its custom options are damaged")
    return struct.unpack_from(f"<{count}i", raw)


@rule("custom operator Convolution2DTransposeBias")
def _transposed_conv(op: Operation) -> None:
    padding, width, height = _parameters(op, 3)
    auto_pad = "TF_SAME" if padding == _SAME else "TF_VALID"
    inputs = op.real(0), op.real(1), op.w.apply("Reshape", op.real(2), op.w.ints(-1))
    op.store(op.w.apply("ConvTranspose", *inputs, layout="NHWC", auto_pad=auto_pad, strides=(height, width)))


def _pool_size(op: Operation) -> int:
    _, *sizes, activation = _parameters(op, 6)
    if len(set(sizes)) != 1 or not 1 <= sizes[0] <= _LARGEST_POOL or activation:
        raise Refusal(f"an activation, or windows other than squares of up to {_LARGEST_POOL} side by side")
    return sizes[0]


@rule("custom operator MaxPoolingWithArgmax2D")
def _max_pool_with_argmax(op: Operation) -> None:
    """The second output holds each maximum's place in its window, as a float."""
    w, x, size = op.w, op.real(0), _pool_size(op)
    windows = w.apply(
        "Reshape", w.apply("SpaceToDepth", x, blocksize=size, layout="NHWC"), w.ints(0, 0, 0, size**2, -1)
    )
    op.store(w.apply("MaxPool", x, kernel_shape=(size, size), strides=(size, size), layout="NHWC"))
    op.store_raw(w.apply("Cast", w.apply("ArgMax", windows, axis=3, keepdims=0), to=FLOAT32), 1)


@rule("custom operator MaxUnpooling2D")
def _max_unpool(op: Operation) -> None:
    w, x, places, size = op.w, op.real(0), op.real(1), _pool_size(op)
    parts = [w.apply("Where", w.apply("Equal", places, w.real(place)), x, w.real(0)) for place in range(size**2)]
    op.store(w.apply("DepthToSpace", w.apply("Concat", *parts, axis=3), blocksize=size, layout="NHWC"))
