"""Reshaping, moving and generating operators against NumPy."""

import numpy as np
import pytest
from pineon import errors
from support.graphs import run_node
from support.moves import assert_same

pytestmark = pytest.mark.host  # the kernels have their own tests

X = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
ONES, EMPTY, INT_MAX = X[:1, :, :1], X[:, :0], 2**63 - 1


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return [np.array(value, np.float32) for value in values]


CASES = [
    ("Reshape", [X, ints(0, -1, 5)], {}, X.reshape(2, 12, 5)),
    ("Reshape", [EMPTY, ints(0, 7)], {"allowzero": 1}, X[:0, 0, 0, :1].repeat(7, 1)),
    ("Reshape", [X[:1, :1, :1, :1], ints()], {}, np.float32(0)),
    ("Flatten", [X], {"axis": -1}, X.reshape(24, 5)),
    ("Flatten", [X], {"axis": 0}, X.reshape(1, 120)),
    ("Squeeze", [ONES], {}, ONES.squeeze()),
    ("Squeeze", [ONES, ints(-2)], {}, ONES[:, :, 0]),
    ("Unsqueeze", [X, ints(-1, 1)], {}, X[:, None, ..., None]),
    ("Shape", [X], {"start": -3, "end": 9}, ints(3, 4, 5)),
    ("Size", [X], {}, np.int64(120)),
    ("Transpose", [X], {}, X.T),
    ("Transpose", [ONES], {"perm": (2, 1, 3, 0)}, ONES.transpose(2, 1, 3, 0)),
    ("Transpose", [X > 50], {"perm": (0, 2, 3, 1)}, X.transpose(0, 2, 3, 1) > 50),
    ("Concat", [X, EMPTY, X[:, :1]], {"axis": -3}, X[:, [0, 1, 2, 0]]),
    ("Slice", [X, ints(1), ints(INT_MAX), ints(-2)], {}, X[:, :, 1:]),
    ("Slice", [X, ints(1, -2), ints(2, 99)], {}, X[1:, 1:]),
    ("Slice", [X, ints(1), ints(5), ints(3), ints(2)], {}, X[..., 1::2]),
    ("Slice", [X, ints(99, -1), ints(-INT_MAX, 0), ints(3, 1), ints(-2, -1)], {}, X[:, :0:-1, :, ::-2]),
    ("Slice", [X, ints(-99), ints(-INT_MAX), ints(2), ints(-1)], {}, X[:, :, :1]),
    ("Slice", [X, ints(2), ints(9), ints(3), ints(INT_MAX)], {}, X[..., 2:3]),
    ("Slice", [X, ints(2), ints(1), ints(1)], {}, EMPTY),
    ("Tile", [X, ints(1, 2, 1, 3)], {}, np.tile(X, (1, 2, 1, 3))),
    ("Tile", [X, ints(1, 0, 1, 1)], {}, EMPTY),
    ("Expand", [ONES, ints(2, 1, 1, 4, 1)], {}, np.broadcast_to(ONES, (2, 1, 3, 4, 5))),
    ("Pad", [X, ints(1, 2), *floats(7), ints(-1)], {}, np.pad(X, [(0, 0)] * 3 + [(1, 2)], constant_values=7)),
    ("Pad", [X[0, 0], ints(-1, 2, 1, -3)], {}, np.pad(X[0, 0, 1:, :2], ((0, 1), (2, 0)))),
    ("Pad", [X[0, 0, 0], ints(-2, 3)], {"mode": "wrap"}, X[0, 0, 0, [2, 3, 4, 2, 3, 4]]),
    ("Pad", [X[0, 0, 0], ints(2, -2)], {"mode": "reflect"}, X[0, 0, 0, [2, 1, 0, 1, 2]]),
    ("Pad", [X[0, 0, 0], ints(-7, 4), *floats(3)], {}, np.full(2, 3, np.float32)),
    ("Pad", [np.ones(2, np.int8), ints(1, 0), np.array(-128, np.int8)], {}, np.array([-128, 1, 1], np.int8)),
    ("DepthToSpace", [X[:1, :1, :, :1].reshape(1, 4, 1, 1)], {"blocksize": 2}, X[:1, :1, :, :1].reshape(1, 1, 2, 2)),
    ("SpaceToDepth", [X[:1, :2, :2]], {"blocksize": 2, "layout": "NHWC"}, X[:1, :2, :2].reshape(1, 1, 1, 20)),
    (
        "SpaceToBatch",
        [np.ones((1, 1, 1, 1), np.int8)],
        {"block": (1, 2), "padding": ((0, 0), (1, 0)), "value": -128},
        np.array([-128, 1], np.int8).reshape(2, 1, 1, 1),
    ),
    ("BatchToSpace", [X[:, :, :1]], {"block": (1, 2), "crops": ((1, 0), (1, 0))}, X[1:, 1:, :1]),
    (
        "Col2Im",
        [np.array([[[1, 2, 3], [10, 20, 30]]], np.float16), ints(5), ints(2)],
        {"strides": (2,), "dilations": (2,), "pads": (1, 1)},
        np.array([[[0, 12, 0, 23, 0]]], np.float16),
    ),
    ("ConstantOfShape", [ints(2, 0)], {}, np.zeros((2, 0), np.float32)),
    ("ConstantOfShape", [ints()], {"value": ints(4)}, np.int64(4)),
    ("Range", floats(1, 2.1, 0.5), {}, np.array([1, 1.5, 2], np.float32)),
    ("Range", [np.array(n, np.int16) for n in (30000, -30000, -25000)], {}, np.array([30000, 5000, -20000], np.int16)),
    ("Range", [np.array(n) for n in (2**62 + 1, 2**62 + 3, 1)], {}, ints(2**62 + 1, 2**62 + 2)),
    ("EyeLike", [X[0, 0]], {"k": -1, "dtype": np.dtype(np.int32)}, np.eye(4, 5, -1, np.int32)),
    ("Trilu", [X, np.array(1)], {}, np.triu(X, 1)),
    ("Trilu", [X.astype(np.int64), np.array(-1)], {"upper": 0}, np.tril(X, -1).astype(np.int64)),
    ("Trilu", [X, np.array(INT_MAX)], {"upper": 0}, X),
    ("OneHot", [ints(1, -2, 2, -3), *floats(2), ints(5, 9)], {"axis": 0}, ints(5, 9, 5, 5, 9, 5, 5, 5).reshape(2, 4)),
]


@pytest.mark.parametrize("folded", [False, True])
@pytest.mark.parametrize(("op", "inputs", "attributes", "expected"), CASES, ids=[case[0] for case in CASES])
def test_result(op, inputs, attributes, expected, folded):
    assert_same(run_node(op, *inputs, constant=range(5) if folded else (), **attributes), expected)


@pytest.mark.parametrize(
    ("lengths", "attributes", "ends"), [(None, {"num_outputs": 3}, [2, 4]), (ints(4, 0, 1), {}, [4, 4])]
)
def test_split(lengths, attributes, ends):
    parts = run_node("Split", X, lengths, outputs=3, axis=-1, **attributes)
    for part, expected in zip(parts, np.split(X, ends, -1), strict=True):
        assert_same(part, expected)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Reshape", [X, ints(-1, -1)], {}, "only one size"),
        ("Reshape", [X, ints(7, -1)], {}, "no single size"),
        ("Reshape", [X, ints(1, 1, 1, 120, 0)], {}, "does not have"),
        ("Reshape", [X, np.ones(65, np.int64)], {}, "too many"),
        ("Expand", [X, np.array([True])], {}, "must be integers"),
        ("Flatten", [X], {"axis": 5}, "axis 5"),
        ("Squeeze", [X, ints(1)], {}, "not 1"),
        ("Unsqueeze", [X, ints(0, -6)], {}, "repeated"),
        ("Transpose", [X], {"perm": (1, 0)}, "every axis"),
        ("Split", [X, ints(1)], {}, "add up"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "must not be 0"),
        ("Slice", [X, ints(0, 0), ints(1)], {}, "ends must have 2"),
        ("Tile", [X, ints(1, 1, -1, 1)], {}, "negative"),
        ("Tile", [X, ints(1, 1, 2**62, 1)], {}, "imit"),
        ("Expand", [X, ints(2)], {}, "broadcast"),
        ("Pad", [X, ints(-3, 0), None, ints(0)], {}, "crop more"),
        ("Pad", [X, ints(-2, 1), None, ints(0)], {"mode": "edge"}, "nothing to repeat"),
        ("Col2Im", [X[0], ints(4, 4), ints(2, 2)], {}, "does not hold"),
        ("Range", floats(0, 1, 0), {}, "no range"),
        ("Range", floats(0, np.inf, 1), {}, "no range"),
        ("Range", floats(0, 1e30, 1), {}, "imit"),
        ("ConstantOfShape", [ints(2**40, 2**40)], {}, "imit"),
        ("OneHot", [ints(1), *floats(np.nan), ints(0, 1)], {}, "depth"),
    ],
)
def test_refusal(op, inputs, attributes, message):
    with pytest.raises(errors.Error, match=message):
        run_node(op, *inputs, **attributes)
