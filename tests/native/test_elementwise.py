"""The loops around the element-wise kernels: every tail, kind of broadcast and stride, between guard pages."""

import numpy as np
import pytest
from pineon.native import elementwise as native
from pineon.native.base import Plan, TensorType
from support import guard
from support.numbers import assert_close, sample
from support.steps import Operand, Step


def multiply_add(*inputs, threads=1):
    x, scale, shift = (each.astype(np.float64) for each in inputs)
    expected = x * scale + shift
    y = TensorType(expected.shape, inputs[0].dtype)
    operator = native.elementwise("multiply_add", [TensorType.of(each) for each in inputs], y)
    assert_close(guard.run(operator, *inputs, threads=threads)[0], expected, y.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tail_gets_the_same_bytes_as_a_whole_vector(dtype):
    x = sample(67, dtype)

    def silu(part):
        return guard.run(native.elementwise("silu", [TensorType.of(part)], TensorType.of(part)), part)[0]

    whole = silu(x)
    assert_close(whole, x / (1 + np.exp(-x.astype(np.float64))), dtype)
    for length in (*range(1, 10), 15, 17, 31, 33):
        assert silu(x[-length:]).tobytes() == whole[-length:].tobytes()


@pytest.mark.parametrize("channels", [1, 2, 3, 16, 31, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int16])
def test_broadcasts_over_images(dtype, channels):
    x = sample((2, 9, 19, channels), dtype)
    for shape in [(), (channels,), (2, 1, 1, channels), (2, 9, 19, 1), (9, 1, 1), (19, channels)]:
        y = sample(shape, dtype, 1)
        operator = native.elementwise("subtract", [TensorType.of(y), TensorType.of(x)], TensorType.of(x))
        assert guard.run(operator, y, x)[0].tobytes() == (y - x).tobytes(), shape


def test_random_broadcasts_of_mixed_dtypes():
    rng = np.random.default_rng(0)
    for seed in range(40):
        shape = rng.choice([1, 2, 3, 5], rng.integers(1, 6))
        shape[rng.integers(len(shape))] = rng.choice([4, 33, 70])
        shapes = [np.where(rng.random(len(shape)) < 0.6, shape, 1)[rng.integers(2) :] for _ in range(3)]
        dtypes = rng.choice(["float32", "float32", "float16"], 3)
        multiply_add(*(sample(tuple(shapes[n]), dtypes[n], seed + n) for n in range(3)))


@pytest.mark.parametrize("shape", [(20_001,), (2, 9_000), (4_000, 5), (1, 4, 4, 2_100), (1, 37, 41, 12)])
def test_threads_share_any_shape(shape):
    multiply_add(sample(shape, np.float16), sample(shape[-1:], seed=1), sample((*shape[:-1], 1), seed=2), threads=4)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_channels_of_wider_images(dtype):
    x, y = sample((1, 5, 6, 30), dtype), np.zeros((1, 5, 6, 25), dtype)
    part, size = TensorType((1, 5, 6, 19), x.dtype), x.itemsize
    operator = native.elementwise("max", [part, TensorType((1, 5, 6, 1), x.dtype)], part)
    step = Step(operator, (Operand(0, 3 * size, 30 * size), Operand(0, 0, 30 * size)), (Operand(1, size, 25 * size),))
    Plan([step], 2, [], [], 0, 1).run(x, y)
    np.testing.assert_array_equal(y, np.pad(np.maximum(x[..., 3:22], x[..., :1]), [(0, 0)] * 3 + [(1, 5)]))


def test_an_image_is_banded():
    x, gains = TensorType((1, 8, 8, 4), np.dtype("f4")), TensorType((1, 1, 1, 4), np.dtype("f4"))
    operator = native.elementwise("multiply", [x, gains], x)
    assert operator.banded
    assert [operator.input_rows(n, 2, 5) for n in (0, 1)] == [(2, 5), (0, 1)]


def test_sizes_are_checked():
    x, y = TensorType((3,), np.dtype("f4")), TensorType((4,), np.dtype("f4"))
    with pytest.raises(ValueError, match="broadcast"):
        native.elementwise("add", [x, y], y)
    with pytest.raises(ValueError, match="number of inputs"):
        native.elementwise("add", [x], x)
