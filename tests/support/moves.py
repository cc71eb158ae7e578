"""Arrays and comparisons for the tests of data movement."""

import numpy as np
from pineon.native.base import Plan, TensorType

from support.steps import Operand, Step

SIZES = ("u1", "u2", "u4", "u8")


def noise(rng, shape, dtype):
    """Random bits for an integer dtype, so that a misplaced byte shows."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))


def random_shape(rng, rank, most=6):
    return tuple(rng.integers(1, most + 1, rank).tolist())


def types(*arrays):
    return [TensorType.of(array) for array in arrays]


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)


def run_on_channel_views(operator, *inputs):
    """The output, with every tensor in the middle of one with three more channels, which must stay as they were."""
    ((shape, dtype),) = operator.outputs
    margins = [(0, 0)] * (len(shape) - 1) + [(1, 2)]
    wide = [np.pad(x, margins, constant_values=77) for x in (*inputs, np.zeros(shape, dtype))]
    operands = [Operand(n, x.itemsize, x.shape[-1] * x.itemsize) for n, x in enumerate(wide)]
    Plan([Step(operator, operands[:-1], operands[-1:])], len(wide), [], [], 0, 1).run(*wide)
    assert (wide[-1][..., [0, -2, -1]] == 77).all()
    return wide[-1][..., 1:-2]
