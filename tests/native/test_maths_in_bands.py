"""Element-wise operators and those along an axis, reading and writing rings of rows."""

import itertools

import numpy as np
import pytest
from pineon.native.base import Plan, TensorType
from pineon.native.elementwise import elementwise
from pineon.native.reduction import reduce, softmax
from support.chains import fuse_chain
from support.numbers import assert_close, sample
from support.steps import Operand, Step


def steps_of(*links):
    return [Step(operator, tuple(map(Operand, inputs)), (Operand(output),)) for operator, inputs, output in links]


def run(steps, x, other, threads):
    y, place_bytes = np.zeros(*steps[-1].operator.outputs[0]), 1 << 16
    Plan(steps, 3, [], [n * place_bytes for n in range(4)], 4 * place_bytes, threads).run(x, other, y)
    return y


@pytest.mark.parametrize("channels", [3, 37])
def test_any_band_height_gives_the_same_bytes(channels):
    x, gains = sample((2, 7, 9, channels)), sample((2, 1, 1, channels), seed=1)
    image, half = TensorType.of(x), TensorType(x.shape, np.dtype(np.float16))
    pixels = TensorType((2, 7, 9, 1), x.dtype)
    steps = steps_of(
        (elementwise("multiply", [image, TensorType.of(gains)], half), (0, 1), 3),
        (reduce("max", half, 3), (3,), 4),
        (elementwise("divide", [half, pixels], image), (3, 4), 5),
        (softmax(image, 3), (5,), 6),
        (reduce("sum", image, 2), (6,), 2),
    )
    scaled = abs(x * gains).astype(np.float16).astype(np.float64)
    terms = np.exp(scaled / scaled.max(3, keepdims=True))
    whole = run(steps, abs(x), abs(gains), 1)
    assert_close(whole, (terms / terms.sum(3, keepdims=True)).sum(2, keepdims=True), np.float32)
    for band, threads in itertools.product((1, 2, 3, 5), (1, 3)):
        assert run([fuse_chain(steps, band)], abs(x), abs(gains), threads).tobytes() == whole.tobytes()


@pytest.mark.parametrize("shape", [(), (70,), (2, 1, 1, 70), (2, 7, 1, 70), (2, 7, 9, 1), (9, 70)])
def test_strips_of_columns_and_slabs_of_channels(shape):
    x, gains = sample((2, 7, 9, 70)), sample(shape, seed=1)
    image = TensorType.of(x)
    steps = steps_of(
        (elementwise("multiply", [image, TensorType.of(gains)], image), (0, 1), 3),
        (elementwise("abs", [image], image), (3,), 4),
        (elementwise("add", [image, image], image), (3, 4), 2),
    )
    for band, strips, slabs in itertools.product((1, 3), (1, 2, 9), (False, True)):
        y = run([fuse_chain(steps, band, strips=strips, slabs=slabs)], x, gains, 3)
        np.testing.assert_array_equal(y, x * gains + abs(x * gains))
