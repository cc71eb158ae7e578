import itertools

import numpy as np
import pytest
from pineon.errors import ShapeError
from support.graphs import run_node
from support.numbers import FLOATS, INTEGERS, assert_close, sample

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}


def reduce(op, x, axes, **attributes):
    return run_node(op, x, np.array(axes, np.int64), constant=(1,), **attributes)


@pytest.mark.parametrize("op", REDUCTIONS)
def test_floats(op):
    for dtype, axes in zip(itertools.cycle(FLOATS), [(0,), (1,), (-1,), (3,), (1, 2), (0, 2), (1, 3), (0, 1, 2, 3)]):
        x = 1 + sample((2, 3, 5, 37), dtype) / dtype(16)
        keep = len(axes) % 2
        expected = REDUCTIONS[op](x.astype(np.float64), axis=axes, keepdims=bool(keep))
        assert_close(reduce(op, x, axes, keepdims=keep), expected, dtype)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    x = sample((3, 4, 5), dtype)
    for op in ("ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceSumSquare"):
        assert_close(reduce(op, x, (0, 2)), REDUCTIONS[op](x, axis=(0, 2), keepdims=True).astype(dtype), dtype)
    small = np.array([[3, 4], [120, 127]], dtype)
    assert_close(reduce("ReduceMean", small, [1]), [[3], [123]], dtype)
    assert_close(reduce("ReduceL2", small[:1], [1]), [[5]], dtype)
    assert_close(reduce("ReduceL1", small[:1], [0]), small[:1], dtype)


def test_booleans():
    x = sample((6, 2), bool)
    assert_close(reduce("ReduceMax", x, [1], keepdims=0), x.any(axis=1), bool)
    assert_close(reduce("ReduceMin", x, [1], keepdims=0), x.all(axis=1), bool)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((2, 36, 30, 32), (1, 2)),
        ((1, 160, 140, 3), (1, 2)),
        ((1, 151, 151, 3), (1, 2)),
        ((1, 2, 200, 170), (2, 3)),
        ((1, 8, 100, 90), (2, 3)),
        ((70_000,), (0,)),
        ((70_001,), (0,)),
    ],
)
def test_large_sums_are_the_same_on_any_number_of_threads(shape, axes):
    x = sample(shape) + np.float32(1)
    one, four = (reduce("ReduceSumSquare", x, axes, options={"threads": threads}) for threads in (1, 4))
    assert one.tobytes() == four.tobytes()
    assert_close(one, np.square(x, dtype=np.float64).sum(axes, keepdims=True), np.float32)


def test_long_sums_do_not_drift_or_overflow():
    assert reduce("ReduceMean", np.full((1, 112, 112, 2), 100, np.float16), (1, 2)).ravel().tolist() == [100, 100]
    assert_close(reduce("ReduceMean", np.full((100_003, 2), 0.1, np.float32), [0]), [[0.1, 0.1]], np.float32)


def test_no_axes():
    x = sample((2, 3))
    assert_close(run_node("ReduceSum", x, keepdims=0), x.sum(), np.float32)
    assert_close(reduce("ReduceSum", x, [], noop_with_empty_axes=1), x, np.float32)
    assert_close(reduce("ReduceL1", x, [], noop_with_empty_axes=1), abs(x), np.float32)
    assert run_node("ReduceSumSquare", np.array(3, np.float32)) == 9


def test_reducing_nothing():
    x = np.zeros((2, 0), np.float32)
    values = {"Sum": 0, "Prod": 1, "Max": -np.inf, "Min": np.inf, "L2": 0, "LogSumExp": -np.inf, "Mean": np.nan}
    for name, value in values.items():
        assert_close(reduce(f"Reduce{name}", x, [1]), np.full((2, 1), value), np.float32)
    assert reduce("ReduceMax", x.astype(np.int8), [1]).tolist() == [[-128], [-128]]
    assert reduce("ReduceSum", x, [0]).shape == (1, 0)


def test_infinities_and_nan():
    x = np.array([[-np.inf, -np.inf], [np.inf, 1], [1000, 1000], [np.nan, 1]], np.float32)
    assert_close(reduce("ReduceLogSumExp", x, [1], keepdims=0), [-np.inf, np.inf, 1000 + np.log(2), np.nan], x.dtype)
    assert_close(reduce("ReduceMax", x, [1], keepdims=0), x.max(axis=1), x.dtype)
    assert_close(reduce("ReduceMin", x, [0], keepdims=0), x.min(axis=0), x.dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int8, np.uint8, np.int32, np.uint64])
def test_positions(dtype):
    x = sample(5, dtype)[np.random.default_rng(0).integers(5, size=(2, 3, 21))]
    for axis, (op, definition) in itertools.product((0, -1), [("ArgMax", np.argmax), ("ArgMin", np.argmin)]):
        assert_close(run_node(op, x, axis=axis), definition(x, axis, keepdims=True), np.int64)
        last = x.shape[axis] - 1 - definition(np.flip(x, axis), axis)
        assert_close(run_node(op, x, axis=axis, keepdims=0, select_last_index=1), last, np.int64)


@pytest.mark.slow
def test_a_position_that_float32_cannot_count():
    x = np.zeros(2**24 + 2, np.uint8)
    x[-1] = 1
    assert run_node("ArgMax", x, keepdims=0) == 2**24 + 1


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_softmax_family(axis):
    for dtype in FLOATS:
        x = sample((3, 35, 5), dtype) + dtype(200)
        x[1, 1, 1] = -np.inf
        shifted = x.astype(np.float64) - 200
        logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
        assert_close(run_node("Softmax", x, axis=axis), np.exp(logs), dtype, floor=0)
        assert_close(run_node("LogSoftmax", x, axis=axis), logs, dtype)
        best = np.zeros_like(x)
        np.put_along_axis(best, x.argmax(axis, keepdims=True), 1, axis)
        assert_close(run_node("Hardmax", x, axis=axis), best, dtype)


def test_log_softmax_of_a_near_certainty():
    x = np.array([[0, -18, -18], [5, 5, -90]], np.float32)
    expected = x - x.max(1, keepdims=True) - np.log1p([[2 * np.exp(-18)], [1]])
    assert_close(run_node("LogSoftmax", x), expected, np.float32, floor=0)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.uint64])
def test_running_totals(dtype):
    x = np.random.default_rng(0).integers(1, 3, (3, 18)).astype(dtype)
    for axis, reverse, exclusive in itertools.product((0, 1), repeat=3):
        lines = np.moveaxis(x.astype(np.float64), axis, 0)[:: -1 if reverse else 1]
        for op, function in [("CumSum", np.add), ("CumProd", np.multiply)]:
            totals = function.accumulate(np.concatenate([np.full_like(lines[:1], function.identity), lines]))
            expected = np.moveaxis((totals[:-1] if exclusive else totals[1:])[:: -1 if reverse else 1], 0, axis)
            actual = run_node(op, x, np.array(axis), constant=(1,), reverse=reverse, exclusive=exclusive)
            assert_close(actual, expected, dtype, floor=0)


def test_running_log_sum_exp():
    for dtype, axis in itertools.product(FLOATS, (0, 1)):
        x = np.array([[-np.inf, -np.inf, 1, 2, 1000], [0, np.inf, np.inf, np.nan, 3]], dtype)
        with np.errstate(invalid="ignore"):
            expected = np.logaddexp.accumulate(x.astype(np.float64), axis)
        assert_close(run_node("LogCumSumExp", x, axis=axis), expected, dtype, floor=0)


def test_bad_input():
    x = sample((2, 3))
    with pytest.raises(ShapeError, match=r"axis 2 is out of range for shape \(2, 3\)"):
        reduce("ReduceSum", x, [2])
    with pytest.raises(ShapeError, match="axis -3"):
        run_node("Softmax", x, axis=-3)
    with pytest.raises(ShapeError, match="no elements"):
        run_node("ArgMax", x[:0])
    with pytest.raises(ShapeError, match="not 2"):
        run_node("CumSum", x, np.array([0, 1]))
