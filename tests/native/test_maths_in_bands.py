"""Element-wise operators and those along an axis, reading and writing rings of rows."""

import itertools

import numpy as np
import pytest
from pineon.native.base import Operand, Plan, Step, TensorType
from pineon.native.elementwise import elementwise
from pineon.native.reduction import reduce, softmax
from pineon.native.schedule import fuse_chain
from support.numbers import assert_close, sample


@pytest.mark.parametrize("channels", [3, 37])
def test_any_band_height_gives_the_same_bytes(channels):
    x, gains = sample((2, 7, 9, channels)), sample((2, 1, 1, channels), seed=1)
    image, half = TensorType.of(x), TensorType(x.shape, np.dtype(np.float16))
    pixels = TensorType((2, 7, 9, 1), x.dtype)
    steps = [
        Step(operator, tuple(map(Operand, inputs)), (Operand(output),))
        for operator, inputs, output in [
            (elementwise("multiply", [image, TensorType.of(gains)], half), (0, 1), 3),
            (reduce("max", half, 3), (3,), 4),
            (elementwise("divide", [half, pixels], image), (3, 4), 5),
            (softmax(image, 3), (5,), 6),
            (reduce("sum", image, 2), (6,), 2),
        ]
    ]

    def run(steps, threads):
        y = np.zeros((2, 7, 1, channels), np.float32)
        Plan(steps, 3, [], [n * 32768 for n in range(4)], 4 * 32768, threads).run(abs(x), abs(gains), y)
        return y

    scaled = abs(x * gains).astype(np.float16).astype(np.float64)
    terms = np.exp(scaled / scaled.max(3, keepdims=True))
    whole = run(steps, 1)
    assert_close(whole, (terms / terms.sum(3, keepdims=True)).sum(2, keepdims=True), np.float32)
    for band, threads in itertools.product((1, 2, 3, 5), (1, 3)):
        assert run([fuse_chain(steps, band)], threads).tobytes() == whole.tobytes()
