import functools
import operator

import numpy as np
import pytest
from pineon.errors import DTypeError, ShapeError
from support.graphs import run_node
from support.numbers import FLOATS, INTEGERS, assert_close, sample

ARITHMETIC = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
}
COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
LOGIC = {"And": operator.and_, "Or": operator.or_, "Xor": operator.xor}


def all_pairs(values, dtype):
    values = np.array(values, dtype)
    return values[:, None], values


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(dtype):
    x, y = all_pairs([0, -0.0, 1, -1, 0.5, -2.5, 3, -3, 7.25, 40, -41, np.inf, -np.inf, np.nan], dtype)
    wide_x, wide_y = x.astype(np.float64), y.astype(np.float64)
    more = {"Div": np.divide, "FloorDiv": lambda x, y: np.floor(x / y), "Mod": np.mod}
    with np.errstate(all="ignore"):
        for op, definition in (ARITHMETIC | more).items():
            expected = definition(wide_x, wide_y)
            assert_close(run_node(op, x, y), expected, dtype, floor=0)
            if op in ("Add", "Sub", "Mul", "Div"):
                assert_close(run_node(op, x, y, clamp=(-1.0, 6.0)), np.clip(expected, -1, 6), dtype, floor=0)
        assert_close(run_node("Mod", x, y, fmod=1), np.fmod(wide_x, wide_y), dtype, floor=0)
        assert_close(run_node("Pow", x, y), np.power(wide_x, wide_y), dtype, floor=0, slack=2)
    for op, definition in COMPARISONS.items():
        assert_close(run_node(op, x, y), definition(x, y), bool)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    limits = np.iinfo(dtype)
    negatives = [-1, -3, -11] if limits.min else []
    x, y = all_pairs([0, 1, 2, 3, 11, limits.bits - 1, limits.bits, 64, limits.min, limits.max, *negatives], dtype)

    def wrapped(function):
        exact = [[function(a, b) for b in y.tolist()] for a in y.tolist()]
        return np.array([[(n - limits.min) % 2**limits.bits + limits.min for n in row] for row in exact], dtype)

    def quotient(a, b):
        return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    def power(a, b):
        return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0

    for op, definition in (ARITHMETIC | {f"Bitwise{name}": each for name, each in LOGIC.items()}).items():
        assert_close(run_node(op, x, y), definition(x, y), dtype)
    for op, definition in COMPARISONS.items():
        assert_close(run_node(op, x, y), definition(x, y), bool)
    for op, attributes, definition in [
        ("Div", {}, quotient),
        ("FloorDiv", {}, lambda a, b: b and a // b),
        ("Mod", {}, lambda a, b: b and a % b),
        ("Mod", {"fmod": 1}, lambda a, b: b and a - quotient(a, b) * b),
        ("Pow", {}, power),
        ("BitShift", {"direction": "LEFT"}, lambda a, b: a << b if 0 <= b < 64 else 0),
        ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
    ]:
        assert_close(run_node(op, x, y, **attributes), wrapped(definition), dtype)
    assert_close(run_node("Add", x, y, clamp=(0.0, np.inf)), np.maximum(x + y, 0), dtype)


def test_logic():
    x, y = all_pairs([False, True], bool)
    for op, definition in (LOGIC | {"Equal": np.equal}).items():
        assert_close(run_node(op, x, y), definition(x, y), bool)


def test_whole_powers_are_exact():
    exponents = np.arange(-10, 11, dtype=np.float32)
    np.testing.assert_array_equal(run_node("Pow", np.array(2, np.float32), exponents), 2.0**exponents)
    assert run_node("Pow", np.array(10, np.float32), np.arange(8)).tolist() == [10**n for n in range(8)]
    assert run_node("Pow", np.array([4, 27], np.int32), np.array([0.5, 2], np.float32)).tolist() == [2, 729]
    assert run_node("Pow", np.array(81, np.float32), np.array(0.25, np.float32), constant=(0, 1)) == 3


@pytest.mark.parametrize("exponent", [2, 3, 0.5, 2.2])
def test_constant_exponent(exponent):
    x, y = abs(sample((3, 7))), np.array([exponent], np.float32)
    assert_close(run_node("Pow", x, y, constant=(1,)), x.astype(np.float64) ** y, np.float32, floor=0)


def test_any_number_of_inputs():
    inputs = [sample(shape, seed=seed) for seed, shape in enumerate([(4,), (3, 1), (2, 1, 4)])]
    for some in (inputs[:1], inputs):
        assert_close(run_node("Sum", *some), sum(some), np.float32)
        assert_close(run_node("Mean", *some), sum(some) / len(some), np.float32)
        assert_close(run_node("Max", *some), functools.reduce(np.maximum, some), np.float32)
    large = np.full(3, 6e4, np.float16)
    assert_close(run_node("Mean", large, large), large, np.float16)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int8, np.int64, np.uint64, np.bool_])
def test_where(dtype):
    condition, x, y = sample((5, 1, 9), bool), sample((4, 9), dtype, 1), sample((5, 4, 1), dtype, 2)
    np.testing.assert_array_equal(run_node("Where", condition, x, y), np.where(condition, x, y), strict=True)


def test_bad_input():
    with pytest.raises(ShapeError, match=r"\(2, 3\) and \(4,\)"):
        run_node("Add", sample((2, 3)), sample(4))
    with pytest.raises(DTypeError, match="float32 and int64"):
        run_node("Mul", sample(2), np.arange(2, dtype=np.int64))
    with pytest.raises(DTypeError, match="booleans"):
        run_node("And", sample(2), sample(2))
