"""Random arrays, and comparisons with a wider reference."""

import numpy as np

FLOATS = (np.float32, np.float16, np.float64)
INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)
_PRECISION = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


def sample(shape, dtype=np.float32, seed=0):
    """Floats around zero, integers over their whole range, or booleans."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.array(2 * rng.standard_normal(shape), dtype)
    if dtype.kind == "b":
        return np.array(rng.random(shape) < 0.5)
    return np.array(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))


def assert_close(actual, expected, dtype, *, floor=None, slack=1):
    """Floats must agree to their dtype's precision of each value, or of `floor`: by default, the largest value."""
    expected = np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    with np.errstate(all="ignore"):
        rounded = expected.astype(dtype)
        expected = np.where(np.isinf(rounded), rounded, expected).astype(np.float64)
        if floor is None:
            floor = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        precision = slack * _PRECISION[actual.dtype.name]
        least = float(np.finfo(dtype).tiny)
        np.testing.assert_allclose(
            actual.astype(np.float64), expected, rtol=precision, atol=precision * floor + 4 * least
        )
