"""ONNX models whose weights are large enough for the store to pack them and let go of the file's bytes."""

import numpy as np

from support.networks import Network


def bits(results):
    return {name: (y.shape, y.dtype, y.tobytes()) for name, y in results.items()}


def images(seed=0, shape=(1, 32, 12, 12)):
    """Layers of each method: Winograd's, direct, depthwise and transposed, and a product."""
    net = Network(seed)
    x = net.Relu(net.batch_norm(net.conv(net.input(1, 32, 12, 12), 32, 32, 3, pads=[1] * 4), 32))
    x = net.conv(net.conv(x, 32, 512), 512, 512, 3, group=512, pads=[1] * 4)
    x = net.ConvTranspose(x, net.normal(512, 8, 2, 2) / 20, strides=[2, 2])
    net.MatMul(net.MatMul(net.ReduceMean(x, [2, 3], keepdims=0), net.normal(8, 640)), net.normal(640, 12) / 20)
    return net.to_onnx(shapes=[shape])


def picture(*sizes):
    return {"x0": np.random.default_rng(0).standard_normal((1, 32, *(sizes or (12, 12))), np.float32)}


def signal(seed=0, outputs=64):
    """A signal of one sample takes another packing than a long one, unless the layer is large."""
    net = Network(seed)
    net.Conv(net.input(1, 64, 9), net.normal(outputs, 64, 3) / 14, pads=[1, 1])
    return net.to_onnx(shapes=[(1, 64, None)])


def sound(length):
    return {"x0": np.random.default_rng(length).standard_normal((1, 64, length), np.float32)}


def tied_table(rows=2500, width=256):
    """A language model in which one matrix gives the tokens' vectors and scores the next token, and that matrix."""
    net = Network()
    net.inputs["x0"] = np.arange(3)
    net.constants["table"] = table = net.normal(rows, width)
    net.MatMul(net.Tanh(net.Gather("table", "x0")), net.Transpose("table"))
    return net.to_onnx(shapes=[(None,)]), table
