"""Seeded random arguments for the array operators."""

import random
from typing import NamedTuple

import numpy as np

from support import array_oracles as oracles


class Sliding(NamedTuple):
    """`padding` is what a caller writes, and `pads` what it means."""

    size: tuple
    kernel: tuple
    stride: tuple
    dilation: tuple
    padding: object
    pads: tuple

    @property
    def options(self):
        return {"stride": self.stride, "padding": self.padding, "dilation": self.dilation}

    @property
    def numbers(self):
        return self.kernel, self.stride, self.dilation, self.pads


class Cases(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self._numpy = np.random.default_rng(self.getrandbits(32))

    def floats(self, *shape):
        return self._numpy.standard_normal(shape, dtype=np.float32)

    def array(self, dtype, *shape):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return self.floats(*shape).astype(dtype)
        return self._numpy.integers(0, 256, shape).astype(dtype)

    def pair(self, *choices):
        """Equal half of the time, since that is where the fast paths are."""
        first = self.choice(choices)
        return first, first if self.random() < 0.5 else self.choice(choices)

    def batch(self):
        return self.choice((1, 1, 1, 1, 1, 2, 2, 3, 0))

    def layout(self):
        return self.choice(("NHWC", "NCHW"))

    def threads(self):
        return self.choice((1, 2, 4))

    def pads(self):
        return self.pair(0, 1, 1, 2, 4), self.pair(0, 1, 1, 2, 4)

    def sliding(self, ceil_mode=False, dilate=True, largest=11):
        while True:
            size = self.randint(1, largest), self.randint(1, largest)
            kernel, stride = self.pair(1, 2, 3, 3, 3, 4, 5), self.pair(1, 1, 1, 2, 2, 3, 5)
            dilation = self.pair(1, 1, 1, 2, 3) if dilate else (1, 1)
            axes = list(zip(size, kernel, stride, dilation, strict=True))
            padding = self.choice(("valid", "same", "SAME_LOWER", 0, 1, (2, 0), self.pads(), self.pads()))
            if padding in ("same", "SAME_LOWER"):
                pads = tuple(oracles.least_same_pad(*axis, lower=padding != "same") for axis in axes)
            else:
                plain = {"valid": ((0, 0),) * 2, 0: ((0, 0),) * 2, 1: ((1, 1),) * 2, (2, 0): ((2, 2), (0, 0))}
                pads = plain.get(padding, padding)
            if all(oracles.window_starts(*axis, pad, ceil_mode) for axis, pad in zip(axes, pads, strict=True)):
                return Sliding(size, kernel, stride, dilation, padding, pads)

    def view(self, array):
        """The same values, often in memory that is not dense."""
        kind = self.randrange(8)
        if array is None or array.ndim == 0 or kind > 2:
            return array
        return (np.asfortranarray, reversed_view, unaligned)[kind](array)


def reversed_view(array):
    return array[..., ::-1].copy()[..., ::-1]


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def in_layout(nhwc, layout):
    return nhwc if layout == "NHWC" else np.ascontiguousarray(nhwc.transpose(0, 3, 1, 2))


def transposed_weights(w, groups, layout):
    """(O, kh, kw, C/G) as `conv_transpose2d` takes them in `layout`."""
    if layout == "NHWC":
        return w
    return np.concatenate([part.transpose(3, 0, 1, 2) for part in np.split(w, groups)])
