"""How shapes and options may be spelt, and the answers that users have reported wrong elsewhere."""

import numpy as np
import pytest
from pineon import ArgumentError, ShapeError, shapes

pytestmark = pytest.mark.host


def test_reported_answers():
    assert shapes.same_padding(56, 1, stride=2) == (0, 0)
    assert shapes.same_padding(6, 3, stride=2, dilation=2) == (1, 2)
    assert shapes.same_padding(8, 1, stride=4) == (0, 0)
    assert shapes.conv_transpose_as_conv(4, 3, stride=2, padding=(3, 3)) == (7, -1, -1)
    assert sum(shapes.conv_transpose_as_conv(4, 4, stride=2, padding=(1, 1))) == 11
    assert shapes.space_to_batch((1, 5, 5, 1), 2, padding=((1, 0), (0, 1))) == (4, 3, 3, 1)
    assert shapes.col2im((2, 3, 20, 8), (4, 5), layout="NCHW") == (2, 3, 8, 4, 5)
    assert shapes.col2im((2, 3, 20, 8), (4, 5), groups=3, layout="NCHW") == (2, 24, 4, 5)
    assert shapes.resize_valid_region(10, 40, mode="nearest", border="undefined") == (0, 0, 40, 40)
    assert shapes.resize_valid_region(4, 8, border="undefined") == shapes.Region(1, 1, 6, 6)
    assert shapes.resize_valid_region(8, 8, border="undefined") == (0, 0, 8, 8)


def test_numpy_integers_lists_and_any_case_give_plain_integers():
    result = shapes.conv2d(
        np.array([1, 8, 200, 200], np.uint8),
        [np.int64(16), 8, 3, 3],
        stride=np.array(2),
        padding=np.array([[100, 100], [0, 1]], np.uint8),
        dilation=[1, np.int8(1)],
        layout="nchw",
    )
    assert result == (1, 16, 199, 100)
    assert {type(size) for size in result} == {int}


def test_sizes_beyond_a_float_stay_exact():
    n = 10**30 + 1
    assert shapes.conv2d((1, n, 3, 1), (1, 3, 3, 1), stride=2, padding="SAME") == (1, 5 * 10**29 + 1, 2, 1)
    assert shapes.resize_valid_region(n, 3 * n, region=(n - 1, 0, 1, 1)) == (3 * n - 3, 0, 3, 3)


def test_resize_keeps_the_rank():
    assert shapes.resize((4, 6), (2, 3)) == (2, 3)
    assert shapes.resize((4, 6, 3), 5) == (5, 5, 3)
    assert shapes.resize((2, 3, 4, 6), (7, 8), layout="NCHW") == (2, 3, 7, 8)


def test_same_fills_the_last_block():
    assert shapes.space_to_batch((1, 5, 7, 2), (2, 3), padding="same") == (6, 3, 3, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: shapes.space_to_batch((1, 5, 5, 1), 2), ShapeError, "height 5 is not a multiple of block height 2"),
        (lambda: shapes.space_to_batch((1, 5, 4, 1), 2, padding=1), ShapeError, r"7 \(5 \+ 1 \+ 1\).*pad by 1 more"),
        (lambda: shapes.resize((3, 4, 6), 2, layout="NCHW"), ShapeError, "4 axes"),
        (lambda: shapes.resize((4, 6), 0), ShapeError, "size must be at least 1"),
        (lambda: shapes.resize_valid_region(4, 8, region=(2, 0, 3, 1)), ShapeError, "outside the image"),
        (lambda: shapes.resize_valid_region(4, 8, region=(-1, 0, 3, 1)), ShapeError, "region.top"),
        (lambda: shapes.resize_valid_region(4, 8, region=(0, 0, 3)), ShapeError, "top, left, height, width"),
        (lambda: shapes.resize_valid_region(4, 8, mode="area", coordinates="asymmetric"), ArgumentError, "half_pixel"),
        (lambda: shapes.resize_valid_region(4, 8, border="wrap"), ArgumentError, "'replicate'"),
        (lambda: shapes.max_pool2d((1, -4, 4, 1), 2), ShapeError, "at least 0, not -4"),
        (lambda: shapes.max_pool2d((None, 4, 4, 1), 2), ShapeError, "integer, not None"),
        (lambda: shapes.max_pool2d(7, 2), ShapeError, "sequence of integers"),
        (lambda: shapes.same_padding(4, 3, stride=0), ShapeError, "stride must be at least 1"),
    ],
)
def test_refusals_name_the_numbers(call, error, message):
    with pytest.raises(error, match=message):
        call()
