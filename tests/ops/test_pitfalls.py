"""Faults that users have reported against other runtimes, each along the height and along the width."""

import numpy as np
import pineon
import pytest
from support.array_cases import Cases
from support.array_oracles import assert_close, assert_same

NAN, INF = np.nan, np.inf
NEUTRAL = {"stride": 1, "dilation": 1, "kernel": 1, "size": 1, "output_size": 1, "padding": 0, "output_padding": 0}
PADDED = {"kernel": 3, "stride": 2, "padding": 1, "ceil_mode": True}
TRANSPOSED = "conv_transpose2d"

ROWS = [
    (
        TRANSPOSED,
        [1, 2, 3, 4],
        [1, 10, 100, 1000],
        {"stride": 2, "padding": 1},
        [10, 102, 1020, 203, 2030, 304, 3040, 400],
    ),
    (TRANSPOSED, [1, 2, 3, 4], [1, 10, 100], {"stride": 2, "padding": 3}, [20, 203, 30]),
    (TRANSPOSED, [1, 2], [5], {"stride": 3, "bias": np.ones(1, np.float32)}, [6, 1, 1, 11]),
    (TRANSPOSED, [1, 2], [1, 10], {"dilation": 3, "output_padding": 2}, [1, 2, 0, 10, 20, 0, 0]),
    (TRANSPOSED, [1, 2, 3], [1, 10, 100], {"stride": 2, "padding": "same"}, [1, 10, 102, 20, 203, 30]),
    (TRANSPOSED, [1, 2, 3], [1, 10, 100], {"stride": 2, "padding": "same", "output_size": 5}, [10, 102, 20, 203, 30]),
    (TRANSPOSED, [1, 2], [5], {"stride": 3, "padding": "same"}, [5, 0, 0, 10, 0, 0]),
    ("conv2d", range(1, 7), [1, 10, 100], {"stride": 2, "dilation": 2, "padding": "same"}, [420, 642, 64]),
    ("conv2d", range(1, 9), [1], {"stride": 4, "padding": "same"}, [1, 5]),
    ("max_pool2d", range(1, 6), None, {**PADDED, "kernel": 2}, [1, 3, 5]),
    ("avg_pool2d", range(1, 7), None, PADDED, [1.5, 3, 5, 6]),
    ("avg_pool2d", range(1, 7), None, {**PADDED, "count_include_pad": True}, [1, 3, 5, 3]),
    ("max_pool2d", [-3, -2, -1], None, {"kernel": 3, "stride": 1, "padding": 1}, [-2, -1, -1]),
    ("max_pool2d", [4], None, {"kernel": 1, "padding": 1}, [-INF, 4, -INF]),
    ("avg_pool2d", [4], None, {"kernel": 1, "padding": 1}, [0, 4, 0]),
    ("resize", range(20), None, {"size": 6, "mode": "nearest"}, [1, 5, 8, 11, 15, 18]),
    ("resize", [1, 2, 3, 4], None, {"size": 1}, [2.5]),
    ("resize", [1, 2, 3, 4], None, {"size": 1, "coordinates": "align_corners"}, [1]),
    ("max_pool2d", [1, NAN, 3, 4, 5], None, {"kernel": 2, "stride": 1}, [NAN, NAN, 4, 5]),
    ("conv2d", [1, NAN, 3, 4, -9], [1, 1], {"activation": "relu"}, [NAN, NAN, 7, 0]),
    ("depthwise_conv2d", [1, NAN, 3, 4, -9], [1, 1], {"activation": "relu6"}, [NAN, NAN, 6, 0]),
    (TRANSPOSED, [1, NAN, -3], [1, 2], {"stride": 3, "activation": "relu"}, [1, 2, 0, NAN, NAN, 0, 0, 0]),
]


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("axis", ["H", "W"])
@pytest.mark.parametrize(("name", "x", "w", "options", "expected"), ROWS)
def test_along_one_axis(name, x, w, options, expected, axis, layout):
    def image(values):
        return np.array(values, np.float32).reshape([-1 if letter == axis else 1 for letter in layout])

    def both_axes(key, value):
        if key not in NEUTRAL or isinstance(value, str):
            return value
        return (value, NEUTRAL[key]) if axis == "H" else (NEUTRAL[key], value)

    arrays = [image(x)] if w is None else [image(x), image(w)]
    actual = getattr(pineon, name)(*arrays, layout=layout, **{key: both_axes(key, options[key]) for key in options})
    assert actual.shape == image(expected).shape
    np.testing.assert_allclose(actual, image(expected), rtol=1e-6)


def test_grouped_transposed_convolution():
    x, w = np.float32([1, 2]).reshape(1, 1, 1, 2), np.float32([1, 10, 100, 1000]).reshape(4, 1, 1, 1)
    assert pineon.conv_transpose2d(x, w, groups=2).ravel().tolist() == [1, 10, 200, 2000]


def test_space_to_batch_pads_before_it_divides():
    x = np.arange(1, 26, dtype=np.int8).reshape(1, 5, 5, 1)
    y = pineon.space_to_batch(x, 2, padding=((1, 0), (0, 1)), value=-128)
    assert y.shape == (4, 3, 3, 1)
    assert y[1, :, :, 0].tolist() == [[-128] * 3, [7, 9, -128], [17, 19, -128]]


def test_col2im_keeps_leading_axes():
    cols = Cases(0).floats(2, 3, 20, 8)
    expected = cols.swapaxes(2, 3).reshape(2, 3, 8, 4, 5)
    assert_same(pineon.col2im(cols, (4, 5), layout="NCHW"), expected)
    assert_same(pineon.col2im(cols, (4, 5), groups=3, layout="NCHW"), expected.reshape(2, 24, 4, 5))


def test_a_pointwise_convolution_treats_each_image_as_if_alone(isa):
    x, w = Cases(0).floats(2, 5, 3, 7), Cases(1).floats(9, 1, 1, 7)
    together = pineon.conv2d(x, w)
    assert_close(together, x.astype(np.float64) @ w[:, 0, 0].T)
    assert_close(together[1:], pineon.conv2d(x[1:], w), tolerance=1e-6)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.transpose(0, 2, 1, 3),
        lambda x: x[:, ::-1, ::-1],
        lambda x: np.broadcast_to(x[:1, :1], x.shape),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    ],
)
def test_views_are_as_their_contiguous_copies(view):
    cases = Cases(0)
    arrays = view(cases.floats(2, 6, 5, 4)), view(cases.floats(3, 3, 2, 4)), cases.floats(6)[::2]
    assert_same(pineon.conv2d(*arrays), pineon.conv2d(*(array.copy() for array in arrays)))


@pytest.mark.parametrize("channels", [1, 6, 21])
def test_a_nan_reaches_its_own_windows_and_no_others(isa, channels):
    x = Cases(0).floats(1, 7, 7, channels)
    x[0, 3, 3, -1] = NAN
    expected = np.zeros(x.shape, bool)
    expected[0, 2:5, 2:5, -1] = True
    w = np.ones((1, 3, 3, channels), np.float32)
    assert_same(np.isnan(pineon.max_pool2d(x, 3, stride=1, padding=1)), expected)
    assert_same(np.isnan(pineon.avg_pool2d(x, 3, stride=1, padding=1)), expected)
    assert_same(np.isnan(pineon.depthwise_conv2d(x, w, padding=1, activation="relu")), expected)


def test_fold_sums_float16_in_float32():
    cols = np.float16([[1, 1, 1], [1, 2048, 1], [1, 1, 1]])[None]  # in float16, 2048 + 1 is 2048
    assert pineon.fold(cols, (1, 5), (1, 3)).ravel().tolist() == [1, 2, 2050, 2, 1]
