"""Gathers, scatters and selections against NumPy."""

import numpy as np
import pytest
from pineon import errors
from support.graphs import run_node
from support.moves import assert_same, noise, random_shape

DTYPES = ("f4", "u1", "i8", "f2", "i2", "f8", "i4", "i1")
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def cases(count):
    """A generator, data, one of its axes and a dtype for indices."""
    rng = np.random.default_rng(count)
    for case in range(count):
        x = noise(rng, random_shape(rng, case % 3 + 1, 8), DTYPES[case % len(DTYPES)])
        yield rng, x, int(rng.integers(-x.ndim, x.ndim)), ("i4", "i8")[case // 3 % 2]


def element_indices(rng, x, axis, dtype):
    """Indices no larger than `x` off the axis, and the same places as a NumPy index."""
    shape = [int(rng.integers(1, size + 1)) for size in x.shape]
    shape[axis] = 9
    places = list(np.indices(shape))
    places[axis] = rng.integers(-x.shape[axis], x.shape[axis], shape, dtype)
    return places[axis], tuple(places)


def tuple_indices(rng, sizes, shape, dtype):
    return np.stack([rng.integers(-size, size, shape, dtype) for size in sizes], -1)


@pytest.mark.parametrize("constant", [(), (1,)])
def test_gather(constant):
    for rng, x, axis, dtype in cases(16):
        indices = np.asarray(rng.integers(-x.shape[axis], x.shape[axis], random_shape(rng, rng.integers(3), 15), dtype))
        assert_same(run_node("Gather", x, indices, axis=axis, constant=constant), x.take(indices.astype(np.intp), axis))


def test_gather_elements():
    for rng, x, axis, dtype in cases(12):
        indices, places = element_indices(rng, x, axis, dtype)
        assert_same(run_node("GatherElements", x, indices, axis=axis), x[places])


def test_gather_nd():
    for rng, x, axis, dtype in cases(15):
        shared = axis % x.ndim
        sizes = x.shape[shared : rng.integers(shared, x.ndim) + 1]
        indices = tuple_indices(rng, sizes, (*x.shape[:shared], 5), dtype)
        places = (*np.indices(indices.shape[:-1])[:shared], *np.moveaxis(indices, -1, 0))
        assert_same(run_node("GatherND", x, indices, batch_dims=shared), x[places])


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatters(reduction):
    def scattered(x, places, updates):
        y = x.astype("f4") if x.dtype == "f2" else x.copy()
        if reduction == "none":
            y[places] = updates
        else:
            {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}[reduction].at(y, places, updates)
        return y.astype(x.dtype)

    for rng, x, axis, dtype in cases(8):
        indices, places = element_indices(rng, x, axis, dtype)
        updates = noise(rng, indices.shape, x.dtype)
        y = run_node("ScatterElements", x, indices, updates, axis=axis, reduction=reduction)
        assert_same(y, scattered(x, places, updates))

        indices = tuple_indices(rng, x.shape[: axis % x.ndim + 1], (2, 3), dtype)
        places = tuple(np.moveaxis(indices, -1, 0))
        updates = noise(rng, x[places].shape, x.dtype)
        assert_same(run_node("ScatterND", x, indices, updates, reduction=reduction), scattered(x, places, updates))


@pytest.mark.parametrize("dtype", ["i1", "i8", "u8"])
def test_an_integer_mean_rounds_down_and_cannot_overflow(dtype):
    rng = np.random.default_rng(0)
    x, updates = noise(rng, (2, 40), dtype), noise(rng, (6, 40), dtype)
    means = (updates.astype(object).sum(0) + x[1].astype(object)) // 7
    y = run_node("ScatterND", x, np.ones((6, 1), np.int64), updates, reduction="mean")
    assert_same(y, np.stack([x[0], means.astype(dtype)]))


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_sorted_and_stable(largest):
    long = np.random.default_rng(1).integers(-20, 20, (2, 900, 2)).astype("f4")
    for x, axis, k in [
        (long, 1, 5),
        (long, 1, 300),
        *((x, a, rng.integers(x.shape[a] + 1)) for rng, x, a, _ in cases(16)),
    ]:
        ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
        order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
        values, indices = run_node("TopK", x, np.array([k]), outputs=2, axis=axis, largest=largest)
        assert_same(indices, order.astype(np.int64))
        assert_same(values, np.take_along_axis(x, order, axis))


def test_top_k_puts_nan_first_and_ties_the_zeros():
    x = np.array([-0.0, np.inf, 0.0, -np.nan, -np.inf], np.float32)
    assert run_node("TopK", x, np.array([5]), outputs=2)[1].tolist() == [3, 1, 0, 2, 4]


def test_nonzero_and_compress():
    for rng, x, axis, _ in cases(9):
        x = x * (rng.random(x.shape) < 0.5)  # which makes negative zeros too
        assert_same(run_node("NonZero", x), np.array(np.nonzero(x), np.int64))
        for along in (axis, None):
            condition = rng.random(x.shape[axis] - 1) < 0.6
            assert_same(run_node("Compress", x, condition, axis=along), np.compress(condition, x, along))
    assert run_node("NonZero", np.array(3.0)).shape == (0, 1)
    assert run_node("NonZero", X[:0]).shape == (2, 0)


def test_reverse_sequence():
    y = run_node("ReverseSequence", X, np.array([2, 3]), batch_axis=0, time_axis=1)
    assert y.tolist() == [[1, 0, 2], [5, 4, 3]]
    assert run_node("ReverseSequence", X, np.array([2, 0, 1])).tolist() == [[3, 1, 2], [0, 4, 5]]


def test_max_unpool():
    x, indices = np.array([[[5, 6], [7, 8]]], np.float32), np.array([[[1, 2], [4, 7]]])
    y = run_node("MaxUnpool", x, indices, kernel_shape=(2,), strides=(2,))
    assert y.tolist() == [[[0, 5, 6, 0], [7, 0, 0, 8]]]


@pytest.mark.host
@pytest.mark.parametrize("constant", [(), (1,), (0, 1, 2)])
@pytest.mark.parametrize("index", [2, -3, 2**40, -(2**63)])
@pytest.mark.parametrize(
    ("op", "updates"),
    [
        ("Gather", []),
        ("GatherElements", []),
        ("GatherND", []),
        ("ScatterElements", [X[:1, :1]]),
        ("ScatterND", [X[:1]]),
    ],
)
def test_a_bad_index_is_named(op, updates, index, constant):
    with pytest.raises(errors.Error, match=f"out of range.*{index}|{index} is out of range"):
        run_node(op, X, np.array([[index]]), *updates, constant=constant)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Gather", [X, X], "int32 or int64"),
        ("Gather", [X[:0], np.array([0])], "out of range"),
        ("GatherElements", [X, np.zeros((1, 4), np.int64)], "do not fit"),
        ("GatherND", [X, np.zeros((1, 3), np.int64)], "address 3 axes"),
        ("ScatterND", [X, np.zeros((1, 1), np.int64), X], "updates must have shape"),
        ("ScatterND", [X, np.zeros((2, 1), np.int64), X > 0], "cannot scatter"),
        ("TopK", [X, np.array([4])], "K is 4"),
        ("Compress", [X, X[0]], "must be bool"),
        ("ReverseSequence", [X, np.array([1, 1, 3])], "outside 0 to 2"),
    ],
)
def test_refusal(op, inputs, message):
    with pytest.raises(errors.Error, match=message):
        run_node(op, *inputs)
