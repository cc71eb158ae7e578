"""Random native convolution layers, and their float64 definition."""

from dataclasses import dataclass

import numpy as np
from pineon.native.base import TensorType
from pineon.native.layers import Epilogue, conv2d

FUNCTIONS = {
    "none": lambda v, slopes: v,
    "sigmoid": lambda v, slopes: 1 / (1 + np.exp(-v)),
    "relu": lambda v, slopes: np.maximum(v, 0),
    "silu": lambda v, slopes: v / (1 + np.exp(-v)),
    "hard_swish": lambda v, slopes: v * np.clip(v / 6 + 0.5, 0, 1),
    "prelu": lambda v, slopes: np.where(v < 0, v * slopes, v),
}


@dataclass
class Layer:
    input_shape: tuple
    output_shape: tuple
    weights: np.ndarray
    bias: np.ndarray
    stride: tuple = (1, 1)
    dilation: tuple = (1, 1)
    before: tuple = (0, 0)
    groups: int = 1
    finish: Epilogue = Epilogue()  # noqa: RUF009
    transposed: bool = False
    algorithm: str | None = None

    def describe(self):
        return {name: getattr(value, "shape", value) for name, value in vars(self).items()}

    def operator(self, dtype=np.float32):
        x, y = (TensorType(shape, np.dtype(dtype)) for shape in (self.input_shape, self.output_shape))
        options = {name: getattr(self, name) for name in ("stride", "dilation", "before", "groups", "finish")}
        return conv2d(x, y, self.weights, self.bias, transposed=self.transposed, algorithm=self.algorithm, **options)

    def inputs(self, dtype=np.float32):
        shapes = [self.input_shape] + [self.output_shape] * (self.finish.residual != "none")
        random = np.random.default_rng(0)
        return [random.standard_normal(shape).astype(dtype) for shape in shapes]

    def pairs(self, axis, k):
        """The inputs and outputs that tap `k` joins along an axis."""
        inputs, outputs = self.input_shape[axis + 1], self.output_shape[axis + 1]
        coarse = np.arange(inputs if self.transposed else outputs)
        fine = coarse * self.stride[axis] + k * self.dilation[axis] - self.before[axis]
        inside = (fine >= 0) & (fine < (outputs if self.transposed else inputs))
        return (coarse[inside], fine[inside]) if self.transposed else (fine[inside], coarse[inside])

    def expected(self, x, residual=0):
        v = np.zeros(self.output_shape) + self.bias
        grouped = x.astype(np.float64).reshape(*x.shape[:3], self.groups, -1)
        w = self.weights.astype(np.float64).reshape(self.groups, -1, *self.weights.shape[1:])
        for ky, kx in np.ndindex(self.weights.shape[1:3]):
            (iy, oy), (ix, ox) = self.pairs(0, ky), self.pairs(1, kx)
            products = np.einsum("nyxgc,goc->nyxgo", grouped[:, iy[:, None], ix], w[:, :, ky, kx])
            v[:, oy[:, None], ox] += products.reshape(*products.shape[:3], v.shape[3])
        finish = self.finish
        v = FUNCTIONS[finish.function](v + residual * (finish.residual == "before"), finish.slopes)
        return np.clip(
            v * finish.scale + finish.shift + residual * (finish.residual == "after"), finish.low, finish.high
        )


def random_layer(
    random, kind, *, size=None, kernel=None, stride=None, channels=None, outputs=None, batch=None, **finish
):
    def number(low, high):
        return int(random.integers(low, high + 1))

    def pair(low, high):
        return (number(low, high),) * 2 if random.random() < 0.6 else (number(low, high), number(low, high))

    plain = kind == "pointwise"
    dilation = (1, 1) if plain or kernel or random.random() < 0.6 else pair(1, 3)
    size, kernel = size or (number(1, 9), number(1, 14)), (1, 1) if plain else kernel or pair(1, 5)
    stride = (1, 1) if plain else stride or pair(1, 3)
    groups = (
        number(2, 3) if kind == "grouped" or (kind == "transposed" and not channels and random.random() < 0.3) else 1
    )
    channels = channels or groups * (number(1, 4) if kind == "first" else number(2, 36 // groups))
    outputs = outputs or groups * number(1, 36 // groups)
    transposed = kind.endswith("transposed")
    if kind.startswith("depthwise"):
        groups = outputs = channels
    spans = [d * (k - 1) for d, k in zip(dilation, kernel, strict=True)]
    before = tuple(number(span // 2, span) for span in spans)
    if transposed:
        sizes = [(n - 1) * s + span + 1 - p for n, s, span, p in zip(size, stride, spans, before, strict=True)]
    else:
        sizes = [(n + p - 1) // s + 1 for n, s, p in zip(size, stride, before, strict=True)]
    shape = (outputs, *kernel, channels // groups)
    weights = (random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
    bias, slopes = random.standard_normal((2, outputs)).astype(np.float32)
    low, high = [(-np.inf, np.inf), (0, np.inf), (-0.5, 0.75)][number(0, 2)]
    affine = {"scale": 1.5, "shift": -0.25} if finish and random.random() < 0.5 else {}
    batch = batch or number(1, 2)
    sizes = [max(1, n) for n in sizes]
    return Layer(
        (batch, *size, channels), (batch, *sizes, outputs), weights, bias, stride, dilation, before, groups,
        Epilogue(low=low, high=high, slopes=slopes, **affine, **finish), transposed,
    )  # fmt: skip
