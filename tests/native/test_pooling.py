"""The pooling kernels, on every instruction set, between guard pages."""

import numpy as np
import pytest
from pineon.native import pooling
from pineon.native.base import Plan, TensorType
from pineon.shapes.windows import Window
from support import array_oracles as oracles
from support import guard
from support.array_cases import Cases
from support.array_oracles import assert_close, assert_same
from support.steps import Operand, Step

ONE, NONE = ((1, 1), (1, 1)), ((0, 0), (0, 0))
# Each unrolled tap count and the loop, in one pass and in two.
WINDOWS = [
    ((2, 2), (2, 2), (1, 1), NONE),
    ((3, 3), (2, 2), (1, 1), ONE),
    ((3, 3), (1, 1), (1, 1), ONE),
    ((5, 5), (1, 1), (1, 1), ((2, 2), (2, 2))),
    ((2, 3), (1, 3), (2, 2), ((4, 0), (0, 6))),
    ((9, 9), (4, 4), (1, 1), ((4, 4), (4, 4))),
]


def operator(make, x, y, numbers):
    kernel, stride, dilation, pads = numbers
    window = Window(kernel, stride, dilation, *zip(*pads, strict=True), y.shape[1:3])
    return make(TensorType.of(x), TensorType(y.shape, x.dtype), window)


def dtypes(isa):
    return ["float16"] if isa.isa == "neon-v8.2" else ["float32", "int8", "uint8"]


@pytest.mark.parametrize("numbers", WINDOWS, ids=str)
def test_every_remainder_of_the_tile(isa, numbers):
    cases = Cases(0)
    for dtype in dtypes(isa):
        lanes = 16 // np.dtype(dtype).itemsize
        for channels in sorted({1, 2, 3, lanes // 2 + 1, lanes - 1, lanes, 2 * lanes + 1, 7 * lanes + 3}):
            x = cases.array(dtype, 1, 6, 9, channels)
            expected = oracles.max_pool(x, *numbers)
            assert_same(*guard.run(operator(pooling.max_pool, x, expected, numbers), x), expected, (dtype, channels))
            if x.dtype.kind == "f":
                expected = oracles.avg_pool(x, *numbers)
                (actual,) = guard.run(operator(pooling.average_pool, x, expected, numbers), x)
                assert_close(actual, expected, (dtype, channels), 2 * np.finfo(dtype).eps + 1e-6)


@pytest.mark.parametrize("numbers", WINDOWS, ids=str)
def test_reads_and_writes_some_channels_of_wider_tensors(numbers):
    wide = Cases(1).floats(2, 7, 8, 13)
    expected = oracles.avg_pool(wide[..., 2:8], *numbers)
    out = np.full((*expected.shape[:3], 9), 7, np.float32)
    pool = operator(pooling.average_pool, wide[..., 2:8], expected, numbers)
    Plan([Step(pool, (Operand(0, 8, 52),), (Operand(1, 4, 36),))], 2, [], [], 0, 1).run(wide, out)
    assert_close(out[..., 1:7], expected)
    assert (out[..., [0, 7, 8]] == 7).all()


@pytest.mark.parametrize("numbers", WINDOWS, ids=str)
def test_input_rows_hold_all_that_an_output_row_reads(numbers):
    x = np.arange(14, dtype=np.float32).reshape(2, 7, 1, 1).repeat(9, axis=2)
    last, first = (sign * oracles.max_pool(sign * x, *numbers).max(axis=2).ravel() for sign in (1, -1))
    pool = operator(pooling.max_pool, x, oracles.max_pool(x, *numbers), numbers)
    begins, ends = np.array([pool.input_rows(0, row, row + 1) for row in range(pool.rows)]).T
    assert (begins <= first).all() and (last < ends).all()
    assert (np.diff(begins) >= 0).all() and (np.diff(ends) >= 0).all()


@pytest.mark.parametrize(("shape", "numbers"), [((1, 40, 40, 37), WINDOWS[3]), ((1, 2, 300, 200), WINDOWS[1])])
def test_threads_do_not_change_a_bit(shape, numbers):
    x = Cases(2).floats(*shape)
    expected = oracles.avg_pool(x, *numbers)
    pool = operator(pooling.average_pool, x, expected, numbers)
    (alone,), (shared,) = guard.run(pool, x), guard.run(pool, x, threads=4)
    assert_close(alone, expected)
    assert alone.tobytes() == shared.tobytes()


def test_long_sums_are_kept_in_float32(isa):
    x = np.full((1, 112, 112, 9), 1000, dtypes(isa)[0])
    numbers = (112, 112), (1, 1), (1, 1), NONE
    (mean,) = guard.run(operator(pooling.average_pool, x, x[:, :1, :1], numbers), x)
    assert_close(mean, x[:, :1, :1])
