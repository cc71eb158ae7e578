import itertools
import math

import numpy as np
import pytest
from pineon.errors import DTypeError, ShapeError
from support.graphs import run_node
from support.numbers import FLOATS, INTEGERS, assert_close, sample

erf = np.vectorize(math.erf)
erfc = np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


# These must be right for every float, to the precision of each value.
FUNCTIONS = {
    "Abs": np.abs,
    "Neg": np.negative,
    "Sign": np.sign,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Sqrt": np.sqrt,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Reciprocal": np.reciprocal,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Erf": erf,
    "Tanh": np.tanh,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Relu": lambda x: np.maximum(x, 0),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
}

ACTIVATIONS = [
    ("Sigmoid", {}, sigmoid),
    ("Silu", {}, lambda x: x * sigmoid(x)),
    ("Swish", {"alpha": 1.75}, lambda x: x * sigmoid(1.75 * x)),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    ("Swoosh", {}, lambda x: np.logaddexp(x, 0) - 0.08 * x),
    ("Gelu", {}, lambda x: x / 2 * erfc(-x / math.sqrt(2))),
    ("Gelu", {"approximate": "tanh"}, lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
    ("HardSigmoid", {}, lambda x: np.clip(0.2 * x + 0.5, 0, 1)),
    ("HardSigmoid", {"alpha": -0.5, "beta": 0.25}, lambda x: np.clip(0.25 - x / 2, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("LeakyRelu", {"alpha": 2.5}, lambda x: np.where(x < 0, 2.5 * x, x)),
    ("Elu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x), x)),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * np.where(x < 0, 2 * np.expm1(x), x)),
    ("Celu", {"alpha": 2.0}, lambda x: np.maximum(x, 0) + np.minimum(0, 2 * np.expm1(x / 2))),
    ("ThresholdedRelu", {"alpha": 2.0}, lambda x: np.where(x <= 2, 0, x)),
    ("Shrink", {"lambd": 1.5, "bias": 1.0}, lambda x: np.where(abs(x) <= 1.5, 0, x - np.sign(x))),
]


def every_size(dtype):
    least = 1e-44 if np.intp is np.int64 else 2e-38  # 32-bit NEON takes subnormal numbers for zero
    with np.errstate(over="ignore"):
        sizes = [*np.geomspace(least, 3e38, 150), *np.linspace(0, 12, 193), 0.999, 1.001, 88.7, 89.3, 8191, np.inf]
        return np.array([*sizes, *np.negative(sizes), np.nan], dtype)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_function_over_the_whole_range(op):
    for dtype in FLOATS:
        x = every_size(dtype)
        with np.errstate(all="ignore"):
            expected = FUNCTIONS[op](x.astype(np.float64))
        assert_close(run_node(op, x), expected, dtype, floor=1e-4 if op in ("Sin", "Cos") else 0)


@pytest.mark.parametrize(("op", "attributes", "definition"), ACTIVATIONS)
def test_activation(op, attributes, definition):
    for dtype in FLOATS:
        x = np.array([*np.linspace(-20, 20, 321), -100, 100, -1e4, 1e4, np.nan], dtype)
        with np.errstate(all="ignore"):
            assert_close(run_node(op, x, **attributes), definition(x.astype(np.float64)), dtype, floor=0.25)


def test_gelu_keeps_its_digits_in_the_negative_tail():
    x = np.linspace(-5.5, -2, 36, dtype=np.float32)
    assert_close(run_node("Gelu", x), x / 2 * erfc(-x / math.sqrt(2)), np.float32, floor=0, slack=10)


def test_gated_activations():
    gate, value = sample((3, 5), seed=1), sample((3, 5), seed=2)
    assert_close(run_node("SwiGLU", gate, value), gate * sigmoid(gate) * value, np.float32)
    assert_close(run_node("GeGLU", gate, value), gate / 2 * (1 + erf(gate / 2**0.5)) * value, np.float32)
    with pytest.raises(ShapeError, match=r"\(1, 5\)"):
        run_node("SwiGLU", gate, value[:1])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    x = np.append(sample(20, dtype), np.array([0, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
    for op in ("Abs", "Neg", "Sign", "Relu"):
        assert_close(run_node(op, x), FUNCTIONS[op](x), dtype)
    assert_close(run_node("BitwiseNot", x), ~x, dtype)
    assert_close(run_node("Shrink", np.arange(5, dtype=dtype), lambd=1.5, bias=1.0), [0, 0, 1, 2, 3], dtype)


@pytest.mark.parametrize("constant", [(), (1, 2)])
@pytest.mark.parametrize("dtype", [*FLOATS, np.int8, np.int64])
def test_clip(dtype, constant):
    x = np.arange(-9, 10).astype(dtype)
    for low, high in [(-2, 3), (None, 3), (-2, None), (None, None), (4, 1)]:
        bounds = [None if bound is None else np.array(bound, dtype) for bound in (low, high)]
        expected = np.minimum(np.maximum(x, -99 if low is None else low), 99 if high is None else high)
        assert_close(run_node("Clip", x, *bounds, constant=constant), expected, dtype)


def test_clip_keeps_every_bit_of_an_int64():
    x = np.array([2**62 + 1, 2**62 + 5])
    assert run_node("Clip", x, None, np.array(2**62 + 3), constant=(2,)).tolist() == [2**62 + 1, 2**62 + 3]


def test_prelu():
    for dtype in FLOATS:
        x, slope = sample((1, 5, 6, 7), dtype), sample(7, dtype, seed=1)
        assert_close(run_node("PRelu", x, slope), np.where(x < 0, x.astype(np.float64) * slope, x), dtype)


def test_predicates():
    for dtype in FLOATS:
        x = np.array([0, np.inf, -np.inf, np.nan, 6e4], dtype)
        assert_close(run_node("IsNaN", x), np.isnan(x), bool)
        assert_close(run_node("IsInf", x), np.isinf(x), bool)
        assert_close(run_node("IsInf", x, detect_negative=0), np.isposinf(x), bool)
        assert_close(run_node("IsInf", x, detect_positive=0), np.isneginf(x), bool)
    assert run_node("Not", np.array([0, 1, 2], np.uint8).view(bool)).tolist() == [True, False, False]


def saturate(value, dtype):
    limits = np.iinfo(dtype)
    return 0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))


@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS, np.bool_])
def test_cast(source):
    x = sample(23, source)
    with np.errstate(over="ignore"):
        if x.dtype.kind == "f":
            edges = [0, 0.9, 127.5, 128, 255.9, 256, 65519, 65520, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 1e-7, np.inf]
            x = np.array([*x, *edges, *np.negative(edges), np.nan], source)
        for to in map(np.dtype, [*FLOATS, *INTEGERS, bool]):
            truncates = x.dtype.kind == "f" and to.kind in "iu"
            expected = np.array([saturate(value, to) for value in x.tolist()], to) if truncates else x.astype(to)
            y = run_node("Cast", x, to=to)
            assert y.dtype == to
            np.testing.assert_array_equal(y, expected, err_msg=f"to {to}")


def test_every_float16_survives_and_every_tie_goes_to_even():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16)
    for wide in (np.float32, np.float64):
        np.testing.assert_array_equal(run_node("CastLike", -halves, np.zeros(1, wide)), -halves.astype(wide))
        ties = (halves[:-1:7].astype(wide) + halves[1::7]) / 2
        x = np.concatenate([ties, np.nextafter(ties, wide(0)), np.nextafter(ties, wide(np.inf))])
        np.testing.assert_array_equal(run_node("Cast", x, to=np.dtype(np.float16)), x.astype(np.float16))


def test_scalars_and_empty_tensors():
    for op, shape in itertools.product(("Exp", "Relu"), [(), (0,), (2, 0, 3)]):
        x = sample(shape)
        assert_close(run_node(op, x), FUNCTIONS[op](x), np.float32)


def test_bad_input():
    with pytest.raises(DTypeError, match="Exp takes floats, not int32"):
        run_node("Exp", np.zeros(2, np.int32))
    with pytest.raises(ShapeError, match="one number"):
        run_node("Clip", sample(4), sample(4))
    with pytest.raises(ShapeError, match="slope"):
        run_node("PRelu", sample(4), sample((2, 4)))
