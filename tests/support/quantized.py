"""NumPy definitions of quantised arithmetic, and ways to write QDQ graphs."""

import numpy as np
from pineon.graph.nodes import Node
from pineon.model import Model

from support.graphs import graph_of

BYTES = [np.int8, np.uint8]


def integers(random, shape, dtype):
    limits = np.iinfo(dtype)
    return np.asarray(random.integers(limits.min, limits.max, shape, endpoint=True)).astype(dtype)


def real(steps, scale, zero):
    return (np.asarray(steps, np.float64) - zero) * scale


def unrounded(values, scale, zero, dtype):
    """Real values in steps of an integer dtype, saturated."""
    limits = np.iinfo(dtype)
    return np.clip(values / scale + zero, limits.min, limits.max)


def assert_rounds(actual, exact, slack=0.05):
    """`actual` is the nearest integer to `exact`, or one of two that are nearly as near."""
    assert actual.shape == exact.shape
    assert np.abs(actual - exact).max() <= 0.5 + slack


def requantized(sums, factors, zero, low, high):
    """The formula in docs/quantization.md."""
    factors = np.minimum(np.asarray(factors, np.float64), 512)
    shift = np.maximum(np.frexp(factors)[1], 0).astype(np.int64)
    multiplier = np.floor(factors * 2.0 ** (31 - shift) + 0.5).astype(np.int64)
    scaled = np.clip(sums.astype(np.int64) << shift, -(2**31), 2**31 - 1)
    return np.clip(zero + ((scaled * multiplier + 2**30) >> 31), low, high)


class QdqGraph:
    """Each method adds to the graph and gives a tensor's name."""

    def __init__(self):
        self.nodes, self.inputs, self.constants = [], {}, {}

    def _name(self):
        return f"t{len(self.nodes) + len(self.inputs) + len(self.constants)}"

    def input(self, array):
        self.inputs[name := self._name()] = array
        return name

    def constant(self, array, dtype=None):
        self.constants[name := self._name()] = np.asarray(array, dtype)
        return name

    def node(self, op, *inputs, **attributes):
        self.nodes.append(Node(op, inputs, [name := self._name()], attributes))
        return name

    def dequantized(self, array, scale, zero, constant=False, **attributes):
        source = self.constant(array) if constant else self.input(array)
        return self.dequantize(source, scale, zero, array.dtype, **attributes)

    def dequantize(self, name, scale, zero, dtype, **attributes):
        return self.node("DequantizeLinear", name, self.constant(scale, "f4"), self.constant(zero, dtype), **attributes)

    def quantize(self, name, scale, zero, dtype):
        return self.node("QuantizeLinear", name, self.constant(scale, "f4"), self.constant(zero, dtype))

    def run(self):
        """The last node's output, and the layers that made it."""
        model = Model(graph_of(self.nodes, self.inputs, self.constants))
        return model(*self.inputs.values()), model.layers()
