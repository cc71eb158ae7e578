"""The five rules that libraries get wrong, each against a brute-force definition that shares no code with it."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pineon import ShapeError, shapes
from support import array_oracles as oracles

pytestmark = pytest.mark.host
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
AXES = list(itertools.product(range(1, 8), range(1, 5), range(1, 5), range(1, 4)))  # size, kernel, stride, dilation
PADS = [(0, 0), (1, 1), (0, 2), (3, 1), (5, 4)]


def or_none(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except ShapeError:
        return None


def transposed_height(n, k, s, d, padding, extra=0, wanted=None):
    size = None if wanted is None else (wanted, 1)
    padding = padding if isinstance(padding, str) else (padding, (0, 0))
    options = {"stride": (s, 1), "dilation": (d, 1), "padding": padding, "output_padding": (extra, 0)}
    shape = or_none(shapes.conv_transpose2d, (1, n, 1, 1), (1, k, 1, 1), output_size=size, **options)
    return shape and shape[1]


def scattered(x, w, s, d):
    canvas = {}
    for (i, value), (t, weight) in itertools.product(enumerate(x), enumerate(w)):
        canvas[i * s + t * d] = canvas.get(i * s + t * d, 0) + value * weight
    return [canvas.get(position, 0) for position in range(max(canvas) + 1)]


@pytest.mark.parametrize("pad", PADS)
def test_transposed_size_is_what_scattering_leaves(pad):
    for (n, k, s, d), extra in itertools.product(AXES, range(5)):
        cells = scattered([1] * n, [1] * k, s, d) + [0] * extra
        kept = len(cells[pad[0] : max(0, len(cells) - pad[1])])
        assert transposed_height(n, k, s, d, pad, extra) == (kept if kept and extra < max(s, d) else None)


@pytest.mark.parametrize("padding", ["same", "same_lower", "valid"])
def test_transposed_output_size_is_any_that_convolves_back(padding):
    for n, k, s, d in AXES[::3]:
        sizes = range(1, 45)
        pads = {m: (0, 0) if padding == "valid" else oracles.least_same_pad(m, k, s, d) for m in sizes}
        possible = [m for m in sizes if len(oracles.window_starts(m, k, s, d, pads[m])) == n]
        assert [m for m in sizes if transposed_height(n, k, s, d, padding, wanted=m) == m] == possible
        assert transposed_height(n, k, s, d, padding) == (min if padding == "valid" else max)(possible)


def test_transposed_output_size_with_numbers_is_any_that_output_padding_gives():
    for (n, k, s, d), pad in itertools.product(AXES[::5], PADS):
        possible = {transposed_height(n, k, s, d, pad, extra) for extra in range(5)} - {None}
        assert {transposed_height(n, k, s, d, pad, wanted=m) for m in range(1, 45)} - {None} == possible


@pytest.mark.parametrize("pad", PADS)
def test_the_upsampled_convolution_gives_the_same_values(pad):
    for n, k, s, d in AXES:
        x, w, extra = [3 + i for i in range(n)], [100**t for t in range(k)], max(s, d) - 1
        cells = scattered(x, w, s, d) + [0] * extra
        expected = cells[pad[0] : max(0, len(cells) - pad[1])]
        found = or_none(shapes.conv_transpose_as_conv, n, k, stride=s, padding=pad, dilation=d, output_padding=extra)
        if not expected:
            assert found is None
            continue
        upsampled, before, after = found
        stuffed = dict(zip(range(0, upsampled, s), x, strict=True))
        assert upsampled - 1 in stuffed
        padded = [stuffed.get(i, 0) for i in range(-before, upsampled + after)]
        starts = range(len(padded) - (k - 1) * d)
        assert [sum(padded[i + t * d] * w[-1 - t] for t in range(k)) for i in starts] == expected


@pytest.mark.parametrize("lower", [False, True])
def test_same_padding_is_the_least_that_gives_every_stride_a_window(lower):
    for n, k, s, d in itertools.product(range(1, 20), range(1, 6), range(1, 7), range(1, 5)):
        assert shapes.same_padding(n, k, stride=s, dilation=d, lower=lower) == oracles.least_same_pad(n, k, s, d, lower)


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_output_size_counts_the_windows(ceil_mode):
    for (n, k, s, d), pad in itertools.product(AXES, PADS):
        options = {"stride": (1, s), "dilation": (1, d), "padding": (0, pad), "ceil_mode": ceil_mode}
        count = len(oracles.window_starts(n, k, s, d, pad, ceil_mode))
        assert or_none(shapes.max_pool2d, (2, 1, n, 3), (1, k), **options) == ((2, 1, count, 3) if count else None)


sizes = st.integers(1, 5)
pairs = st.tuples(sizes, sizes)
layouts = st.sampled_from(["NHWC", "NCHW"])


@seeded
@given(st.lists(st.integers(0, 3), max_size=3), pairs, st.none() | sizes, sizes, layouts)
def test_col2im_keeps_leading_axes_and_joins_groups(leading, size, groups, columns, layout):
    cols = (*leading, *[groups] * (groups is not None), size[0] * size[1], columns)
    expected = oracles.col2im(np.zeros(cols), size, groups, layout).shape
    assert shapes.col2im(cols, size, groups=groups, layout=layout) == expected
    assert or_none(shapes.col2im, cols, (size[0] + 1, size[1]), groups=groups, layout=layout) is None
    assert groups is None or or_none(shapes.col2im, cols, size, groups=groups + 1, layout=layout) is None


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_space_to_batch_has_one_image_for_each_offset(layout):
    order = (0, 1, 2, 3) if layout == "NHWC" else (0, 3, 1, 2)
    for size, block, pads in itertools.product(
        [(1, 6), (5, 5), (4, 7)], np.ndindex(3, 4), itertools.product(PADS, PADS)
    ):
        x, block = np.zeros((2, *size, 3)), (block[0] + 1, block[1] + 1)
        try:
            expected = oracles.space_to_batch(x, block, pads).transpose(order).shape
        except ValueError:
            expected = None
        shape = x.transpose(order).shape
        assert or_none(shapes.space_to_batch, shape, block, padding=pads, layout=layout) == expected
        assert expected is None or shapes.batch_to_space(expected, block, crops=pads, layout=layout) == shape


def covered(i, n, m):
    return [j for j in range(n) if Fraction(i * n, m) < j + 1 and j < Fraction((i + 1) * n, m)]


def taps(i, n, m, mode, coordinates):
    offset = Fraction(1, 2) if coordinates == "half_pixel" else 0
    position = (
        Fraction(i * (n - 1), max(m - 1, 1))
        if coordinates == "align_corners"
        else (i + offset) * Fraction(n, m) - offset
    )
    if mode == "nearest":
        return [math.floor(position + (Fraction(1, 2) if coordinates == "align_corners" else offset))]
    if mode == "bilinear":
        return [math.floor(position), math.ceil(position)]
    return covered(i, n, m) if mode == "area" else [math.floor(position) + t for t in (-1, 0, 1, 2)]


@pytest.mark.parametrize("border", ["undefined", "replicate", "constant"])
@pytest.mark.parametrize(
    ("mode", "coordinates"),
    [
        *itertools.product(["nearest", "bilinear", "bicubic"], ["half_pixel", "asymmetric", "align_corners"]),
        ("area", "half_pixel"),
    ],
)
def test_valid_region_is_found_by_looking_at_every_output(mode, coordinates, border):
    options = {"mode": mode, "coordinates": coordinates, "border": border}
    for n, m in itertools.product((1, 2, 4, 6, 7), (1, 2, 3, 4, 6, 7, 8, 14, 21)):
        sources = [taps(i, n, m, mode, coordinates) if border == "undefined" else covered(i, n, m) for i in range(m)]
        for begin, end in itertools.combinations_with_replacement(range(n + 1), 2):
            enough = all if border == "undefined" else any
            valid = [i for i in range(m) if enough(begin <= j < end for j in sources[i])]
            top, left, height, width = shapes.resize_valid_region(
                (n, 9), (m, 9), region=(begin, 0, end - begin, 9), **options
            )
            assert list(range(top, top + height)) == valid, (n, m, begin, end)
            assert valid or (top, left, height, width) == (0, 0, 0, 0)
            turned = shapes.resize_valid_region((9, n), (9, m), region=(0, begin, 9, end - begin), **options)
            assert turned == (left, top, width, height)


@seeded
@given(*[st.lists(st.integers(0, 3), max_size=4)] * 2)
def test_matmul_is_numpys(a, b):
    try:
        expected = np.matmul(np.zeros(a), np.zeros(b)).shape
    except ValueError:
        expected = None
    assert or_none(shapes.matmul, a, b) == expected
