"""The corpus's quantised models, a photo for each, and a float64 definition of their layers."""

import numpy as np
from PIL import Image
from pineon.shapes import same_padding

from support import corpus
from support.native_layers import Layer
from support.resizing import resized

SMALL = [
    "ad01_int8.tflite",
    "kws_ref_model.tflite",
    "mobilenet_v1_0.25_128_quant.tflite",
    "pretrainedResnet_quant.tflite",
    "vww_96_int8.tflite",
    "micro_kws_m_static_qdq.onnx",
    "micro_kws_m_static_qoperator.onnx",
]
LARGE = [
    "mobilenet_v2_1.0_224_quant.tflite",
    "tf2_mobilenet_v2_1.0_224_ptq.tflite",
    "movenet_single_pose_lightning_ptq.tflite",
    "palm_detection_builtin_256_integer_quant.tflite",
    "traffic_model.tflite",
    "deeplabv3_mnv2_dm05_pascal_quant.tflite",
]


def photo_for(spec, name="astronaut.png"):
    """Models that take sound get the photo's bytes."""
    shape = tuple(size or 1 for size in spec.shape)
    with Image.open(corpus.photo(name)) as image:
        size = shape[2:0:-1] if shape[-1] == 3 else (64, 64)
        pixels = np.resize(np.asarray(image.convert("RGB").resize(size)), shape)
    if spec.dtype == np.float32:
        return pixels.astype(np.float32) / 127.5 - 1
    return (pixels.astype(np.int16) + np.iinfo(spec.dtype).min).astype(spec.dtype)


def feed_for(graph, name="astronaut.png"):
    """The photo, and a real 0 for each further input, which is a recurrent state."""
    first, *states = graph.inputs
    zeros = {spec.name: np.full(spec.shape, spec.quantization.zero_point, spec.dtype) for spec in states}
    return {first.name: photo_for(first, name), **zeros}


def _dequantize(node, shape, x, scale, zero=0):
    along = np.where(np.arange(x.ndim) == node.attributes.get("axis", 1) % max(x.ndim, 1), -1, 1)
    scale, zero = (np.reshape(p, along) if np.size(p) > 1 else np.reshape(p, ()) for p in (scale, zero))
    return (x.astype(np.float64) - zero) * scale


def _convolve(node, shape, x, w, bias=0):
    get, transposed = node.attributes.get, node.op == "ConvTranspose"
    nchw = get("layout") != "NHWC"
    if nchw:
        x, w, shape = x.transpose(0, 2, 3, 1), w.transpose(0, 2, 3, 1), (shape[0], *shape[2:], shape[1])
    stride, dilation, before = get("strides", (1, 1)), get("dilations", (1, 1)), get("pads", (0, 0))[:2]
    if "SAME" in get("auto_pad", ""):
        sizes = (shape if transposed else x.shape)[1:3]
        before = [same_padding(sizes[n], w.shape[1 + n], stride=stride[n], dilation=dilation[n])[0] for n in (0, 1)]
    y = Layer(x.shape, shape, w, bias, stride, dilation, before, get("group", 1), transposed=transposed).expected(x)
    return y.transpose(0, 3, 1, 2) if nchw else y


def _pool(node, shape, x):
    """The corpus's pools have no padding."""
    axes, kernel = (1, 2) if node.attributes.get("layout") == "NHWC" else (2, 3), node.attributes["kernel_shape"]
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel, axes)
    for axis, stride in zip(axes, node.attributes.get("strides", (1, 1)), strict=True):
        windows = windows.take(range(0, windows.shape[axis], stride), axis)
    return (np.max if node.op == "MaxPool" else np.mean)(windows, (-2, -1))


def _resize(node, shape, x, *_):
    coordinates = node.attributes.get("coordinate_transformation_mode", "half_pixel")
    return resized(x, shape[1:3], "bilinear" if node.attributes.get("mode") == "linear" else "nearest", coordinates)


def _softmax(node, shape, x):
    powers = np.exp(x - x.max(node.attributes.get("axis", -1), keepdims=True))
    return powers / powers.sum(node.attributes.get("axis", -1), keepdims=True)


def _plain(function):
    return lambda node, shape, *inputs: function(*inputs)


# Each takes the node, its output's shape and its inputs.
DEFINITIONS = {
    "DequantizeLinear": _dequantize,
    "Conv": _convolve,
    "ConvTranspose": _convolve,
    "AveragePool": _pool,
    "MaxPool": _pool,
    "Resize": _resize,
    "Softmax": _softmax,
    "Gemm": lambda node, shape, x, w, bias=0: x @ (w.T if node.attributes.get("transB") else w) + bias,
    "ReduceMean": lambda node, shape, x, axes: x.mean(tuple(axes)).reshape(shape),
    "Concat": lambda node, shape, *parts: np.concatenate(parts, node.attributes["axis"]),
    "Reshape": lambda node, shape, x, _: x.reshape(shape),
    "Transpose": lambda node, shape, x: x.transpose(node.attributes["perm"]),
    "Cast": _plain(lambda x: x.astype(np.float64)),
    "Identity": _plain(np.asarray),
    "MatMul": _plain(np.matmul),
    "Add": _plain(np.add),
    "Sub": _plain(np.subtract),
    "Mul": _plain(np.multiply),
    "Div": _plain(np.divide),
    "Sqrt": _plain(np.sqrt),
    "Clip": _plain(np.clip),
    "Relu": _plain(lambda x: np.maximum(x, 0)),
    "Sigmoid": _plain(lambda x: 1 / (1 + np.exp(-x))),
}
