"""A `roi` of four corners, against a float64 definition and against OpenCV."""

import pickle

import numpy as np
import pineon
import pytest
from pineon.image import Preparer, prepare
from pineon.native import image as native
from pineon.native.base import TensorType
from support import guard
from support.frames import PACKED, YUV, guarded_prepare, picture, yuv_frame

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
TURNED = [(20.3, -6), (58, 14.5), (41, 47), (3.3, 26.5)]
SKEWED = [(5, 4), (44, 9), (49.5, 30), (2, 37)]


def projection(source, target):
    rows = [
        row
        for (x, y), (u, v) in zip(source, target, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    return np.append(np.linalg.solve(rows, np.ravel(target)), 1).reshape(3, 3)


def warped(rgb, corners, size, fill):
    """The picture, and which of its pixels are too near the frame's edge to be sure of."""
    y, x = np.indices(size) + 0.5
    u, v, w = np.tensordot(projection(SQUARE * size[::-1], corners), [x, y, np.ones(size)], 1)
    (height, width), x, y = rgb.shape[:2], u / w, v / w
    is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    is_doubtful = np.minimum.reduce(np.abs([x, x - width, y, y - height])) < 1e-3
    x, y = (x - 0.5).clip(0, width - 1), (y - 0.5).clip(0, height - 1)
    padded, left, top = np.pad(rgb * 1.0, ((0, 1), (0, 1), (0, 0))), x.astype(int), y.astype(int)
    a, b = (x - left)[..., None], (y - top)[..., None]
    upper, lower = (padded[row, left] * (1 - a) + padded[row, left + 1] * a for row in (top, top + 1))
    return np.where(is_inside[..., None], upper * (1 - b) + lower * b, fill), is_doubtful


def assert_near(got, rgb, corners, fill, tolerance):
    want, is_doubtful = warped(rgb, corners, got.shape[:2], fill)
    assert np.abs(got - want)[~is_doubtful].max() <= tolerance


@pytest.mark.parametrize("corners", [TURNED, SKEWED])
@pytest.mark.parametrize("format", [*PACKED, *YUV, "GRAY"])
def test_each_format(isa, format, corners):
    frame = rgb = picture(40, 52)
    if format in YUV:
        frame, rgb = yuv_frame(format, 40, 52, padding=4, matrix="bt709")
    elif format == "GRAY":
        frame, rgb = rgb[..., 0].copy(), rgb[..., [0, 0, 0]]
    else:
        frame = rgb[..., PACKED[format]]
    options = {"format": format, "width": 52, "matrix": "bt709", "roi": corners, "dtype": "uint8", "fill": (9, 80, 200)}
    for to, size in [("RGB", (13, 21)), ("BGR", (50, 141)), ("RGB", (1, 3))]:
        got, _ = guarded_prepare(frame, size, to=to, **options)
        assert_near(got, rgb[..., :: 1 if to == "RGB" else -1], corners, (9, 80, 200), 3.5 if format in YUV else 1.7)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("to", "dtype"), [("RGB", "float32"), ("GRAY", "float16"), ("BGR", "int8")])
@pytest.mark.parametrize(
    ("fit", "rotate", "mirror"), [("letterbox", 90, False), ("crop", 180, True), ("stretch", 0, True)]
)
def test_upright_corners_give_what_a_region_does(layout, to, dtype, fit, rotate, mirror):
    frame, corners = picture(40, 52), SQUARE * (36, 24) + (9, 5)
    options = dict(layout=layout, to=to, dtype=dtype, fit=fit, rotate=rotate, mirror=mirror, fill=77, mean=128, std=2)
    (want, region), (got, quad) = (prepare(frame, (12, 14), roi=roi, **options) for roi in ((5, 9, 24, 36), corners))
    np.testing.assert_allclose(got, want, atol=1)
    assert quad.region == region.region
    for places in ([[1, 2.5], [9, 3]], [[1, 2, 7, 9]]):
        np.testing.assert_allclose(quad.to_source(places), region.to_source(places))


def test_the_edge_may_stand_for_what_is_outside(isa):
    frame = picture(40, 52)
    got, _ = guarded_prepare(frame, (30, 31), roi=TURNED, border="replicate", fill=9)
    assert_near(got, np.pad(frame, ((20, 20), (20, 20), (0, 0)), "edge"), np.add(TURNED, 20), 9, 1.7)


def test_rows_too_long_for_16_bits(isa):
    frame, corners = picture(3, 23000), np.add(SKEWED, (22900, -20))
    assert_near(prepare(frame, (60, 150), roi=corners)[0][0], frame, corners, 0, 3)


def test_the_tensors_corners_go_back_to_those_given():
    _, placement = prepare(picture(40, 52), (10, 20), roi=SKEWED)
    np.testing.assert_allclose(placement.to_source(SQUARE * (20, 10)), SKEWED)
    np.testing.assert_allclose(placement.to_source([0, 0, 20, 10]), [2, 4, 49.5, 37])


@pytest.mark.host
def test_against_opencv():
    cv2, (frame, _) = pytest.importorskip("cv2"), yuv_frame("I420", 720, 1280)
    corners = np.float32([[585, 155], [845, 305], [695, 565], [435, 415]])
    matrix = cv2.getAffineTransform(corners[:3] - 0.5, np.float32(SQUARE[:3] * 224 - 0.5))
    want = cv2.warpAffine(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420), matrix, (224, 224))
    assert np.abs(prepare(frame, 224, format="I420", roi=corners)[0][0] - want).max() <= 3


def test_new_corners_need_no_plan_and_threads_change_nothing():
    frame, one, four = picture(200, 200), Preparer(96, threads=1), Preparer(96, threads=4)
    one(frame, TURNED), four(frame, TURNED)
    plans = pineon._native.plans_made()
    for shift in range(0, 200, 30):
        np.testing.assert_array_equal(one(frame, np.add(SKEWED, shift))[0], four(frame, np.add(SKEWED, shift))[0])
    assert pineon._native.plans_made() == plans


def test_a_view_and_a_pickle():
    wide, crop = picture(40, 70), Preparer(9, roi=TURNED)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(crop))(wide[:, 7:59])[0], crop(wide[:, 7:59].copy())[0])


@pytest.mark.parametrize(
    ("roi", "says"),
    [
        (TURNED[::-1], "anticlockwise"),
        ([TURNED[n] for n in (0, 2, 1, 3)], "cross"),
        ([(0, 0), (1, 1), (2, 2), (3, 3)], "one line"),
        (TURNED[:3], "four corners"),
        ([(0, 0, 0)] * 4, "four corners"),
        ([("0", "1")] * 4, "four corners"),
        ([(np.nan, 0), *TURNED[1:]], "within"),
        (SQUARE * 1e30, "within"),
    ],
)
def test_corners_that_make_no_picture(roi, says):
    with pytest.raises(pineon.ShapeError, match=says):
        prepare(picture(4, 4), 4, roi=roi)


def test_corners_need_a_fill():
    with pytest.raises(pineon.ArgumentError, match="needs a fill"):
        prepare(picture(4, 4), 4, roi=TURNED, fill=None, out=np.empty((1, 4, 4, 3), np.float32))


@pytest.mark.parametrize("repeats_edges", [False, True])
def test_no_geometry_reads_outside_the_frame(isa, repeats_edges):
    rng, frame = np.random.default_rng(0), native.Frame(3, 5, 45, (native.Plane(0, 15, 3),))
    values = native.Values("none", np.zeros((3, 3), np.float32), None)
    operator = native.warp(
        frame,
        TensorType((1, 3, 11, 3), np.dtype("u1")),
        values,
        fill=[7] * 3,
        repeats_edges=repeats_edges,
        channels=[0, 1, 2],
        matrix=None,
    )
    for _ in range(200):
        geometry = rng.choice([0, 1, -1, 0.3, 5, 1e-30, 1e9, -1e30, np.inf, np.nan], 13).astype(np.float32)
        geometry[9:] = (0, 0, 3, 11) if rng.random() < 0.8 else geometry[9:]
        assert {*np.unique(guard.run(operator, np.full(45, 200, np.uint8), geometry))} <= {7, 200}
