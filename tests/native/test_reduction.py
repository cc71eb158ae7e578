"""The loops around the kernels along an axis: short and long lines, columns and strides, between guard pages."""

import numpy as np
import pytest
from pineon.native import reduction as native
from pineon.native.base import Plan, TensorType
from support import guard
from support.numbers import assert_close, sample
from support.steps import Operand, Step

LINES = [((count, extent), 1) for count, extent in [(3, 1), (37, 2), (18, 3), (16, 4), (19, 21), (1, 32), (2, 33)]]
LINES += [((2, 50), 1), ((2, 4_115), 1), ((1, 5, 7, 2), 3)]
COLUMNS = [((2, 3, 2), 1), ((2, 5, 19), 1), ((300, 37), 0), ((1, 4, 6, 17), 2)]


def softmax(x, axis):
    e = np.exp(x.astype(np.float64))
    return e / e.sum(axis, keepdims=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("shape", "axis"), LINES + COLUMNS)
def test_every_walk(dtype, shape, axis):
    x = sample(shape, dtype)
    type = TensorType.of(x)
    assert_close(guard.run(native.softmax(type, axis), x)[0], softmax(x, axis), dtype)
    assert_close(guard.run(native.reduce("sum", type, axis), x)[0], x.sum(axis, np.float64, keepdims=True), np.float32)
    x = -abs(x)  # below the zeros in unused lanes
    x.flat[5::97] = np.nan
    assert_close(guard.run(native.reduce("max", type, axis), x)[0], x.max(axis, keepdims=True), np.float32)
    assert_close(guard.run(native.arg_extreme(type, axis), x)[0], x.argmax(axis, keepdims=True), np.int64)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("extent", [2, 15, 16, 21, 33, 256, 257])
def test_positions_of_bytes(dtype, extent):
    x = sample((19, extent), dtype) & ~dtype(15)
    for largest, definition in [(True, np.argmax), (False, np.argmin)]:
        first, last = (native.arg_extreme(TensorType.of(x), 1, largest=largest, last=last) for last in (False, True))
        assert_close(guard.run(first, x)[0], definition(x, 1, keepdims=True), np.int64)
        assert_close(guard.run(last, x)[0], extent - 1 - definition(x[:, ::-1], 1, keepdims=True), np.int64)


@pytest.mark.parametrize(("shape", "axis"), [((1_001, 21), 1), ((1, 21, 1_001), 1), ((1, 33, 35, 5), 3)])
def test_threads_do_not_change_a_byte(shape, axis):
    x = sample(shape)
    one, four = (guard.run(native.softmax(TensorType.of(x), axis), x, threads=threads)[0] for threads in (1, 4))
    assert one.tobytes() == four.tobytes()
    assert_close(four, softmax(x, axis), np.float32)


@pytest.mark.parametrize("axis", [2, 3])
@pytest.mark.parametrize("channels", [2, 7, 35])
def test_channels_of_wider_images(axis, channels):
    x, y = sample((1, 5, 6, 40)), np.zeros((1, 5, 6, 38), np.float32)
    operator = native.softmax(TensorType((1, 5, 6, channels), x.dtype), axis)
    Plan([Step(operator, (Operand(0, 12, 160),), (Operand(1, 4, 152),))], 2, [], [], 0, 1).run(x, y)
    assert_close(y, np.pad(softmax(x[..., 3 : 3 + channels], axis), [(0, 0)] * 3 + [(1, 37 - channels)]), np.float32)


def test_sizes_are_checked():
    with pytest.raises(ValueError, match="axis"):
        native.softmax(TensorType((3,), np.dtype("f4")), 1)
    with pytest.raises(ValueError, match="nothing to reduce"):
        native.reduce("max", TensorType((3, 0), np.dtype("f4")), 1)
