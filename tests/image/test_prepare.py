import itertools
import pickle

import numpy as np
import pineon
import pytest
from pineon.image import Preparer, prepare
from support.frames import PACKED, YUV, guarded_prepare, picture, yuv_frame
from support.resizing import resized


@pytest.mark.parametrize("format", PACKED)
def test_packed_formats(format):
    for (height, width), size in [((1, 1), (3, 2)), ((5, 23), (7, 61)), ((9, 101), (4, 29)), ((3, 200), (5, 9))]:
        rgb = picture(height, width)
        want = resized(rgb, size)
        for to, mirror in [("RGB", False), ("BGR", True)]:
            got, _ = guarded_prepare(rgb[..., PACKED[format]], size, format=format, to=to, mirror=mirror, dtype="uint8")
            assert np.abs((got[:, ::-1, ::-1] if mirror else got) - want).max() <= 1.01, (width, size, to)


@pytest.mark.parametrize("format", YUV)
def test_yuv_is_converted_before_it_is_blended(format):
    standards = itertools.cycle(itertools.product(("bt601", "bt709"), (False, True)))
    cases = [(2, 0, 3), (70, 0, 99), (140, 6, 71), (141, 3, 37), (200, 0, 26), (300, 0, 9)]
    for (width, padding, wide), (matrix, full_range) in zip(cases, standards, strict=False):
        frame, rgb = yuv_frame(format, 6, width, padding, matrix, full_range)
        options = {"format": format, "width": width, "matrix": matrix, "full_range": full_range}
        got, _ = guarded_prepare(frame, (5, wide), to="BGR" if padding else "RGB", **options)
        assert np.abs((got[..., ::-1] if padding else got) - resized(rgb, (5, wide))).max() <= 2.2, options


@pytest.mark.parametrize("format", YUV)
def test_yuv_shrunk_by_even_whole_numbers(format):
    frame, rgb = yuv_frame(format, 12, 132)
    for size in [(6, 66), (3, 33), (2, 22), (5, 33)]:
        got, _ = guarded_prepare(frame, size, format=format)
        assert np.abs(got - resized(rgb, size)).max() <= 2.2, size


def test_each_count_of_pixels_left_over_from_a_vector(isa):
    for wide in range(8, 16):
        frame, rgb = yuv_frame("NV12", 2, 40)
        assert np.abs(guarded_prepare(frame, (1, wide), format="NV12")[0] - resized(rgb, (1, wide))).max() <= 2.2
        frame = picture(2, 60)
        assert np.abs(guarded_prepare(frame, (1, wide), dtype="uint8")[0] - resized(frame, (1, wide))).max() <= 1.01


def test_picamera2_names_have_their_real_byte_order():
    pixel = np.array([[[10, 20, 30, 255]]], np.uint8)
    orders = {"XBGR8888": [10, 20, 30], "XRGB8888": [30, 20, 10], "RGB888": [30, 20, 10], "bgr888": [10, 20, 30]}
    for name, want in orders.items():
        assert prepare(pixel if "X" in name else pixel[..., :3], 1, format=name)[0].ravel().tolist() == want


@pytest.mark.parametrize("size", [(3, 5), (4, 27)])
def test_grey_in_and_out(isa, size):
    rgb = picture(6, 50)
    want = resized(rgb, size)
    got, _ = guarded_prepare(rgb[..., ::-1], size, format="BGR", to="GRAY", dtype="uint8")
    assert np.abs(got[..., 0] - want @ [0.299, 0.587, 0.114]).max() <= 1.5
    for to, channels in [("GRAY", 1), ("RGB", 3)]:
        got, _ = guarded_prepare(rgb[..., 0], size, format="GRAY", to=to)
        assert got.shape == (*size, channels)
        assert np.abs(got - want[..., :1]).max() <= 1.01


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(
    ("dtype", "mean", "std", "quantization"),
    [
        ("float32", 127.5, 127.5, None),
        ("float32", (123.675, 116.28, 103.53), [58.395, 57.12, 57.375], None),
        ("float16", (1, 2, 3), 1e6, None),
        ("float16", 0, 255, None),
        ("uint8", 100, 0.3, None),
        ("uint8", 0, 1, None),
        ("int8", 0, 1, None),
        ("int8", 0, 255, (1 / 255, -128)),
        ("uint8", 127.5, 127.5, (0.0071, 121)),
    ],
)
def test_values_and_fill(layout, dtype, mean, std, quantization):
    q = quantization and pineon.Quantization(*quantization)
    for width in (5, 67):
        pixels = np.full((4, width + 3, 3), (114, 0, 255), np.uint8)
        pixels[:, 1:-2] = picture(4, width)
        options = {"mean": mean, "std": std, "dtype": dtype, "quantization": q, "layout": layout}
        got, _ = guarded_prepare(pixels[:, 1:-2], pixels.shape[:2], fit="letterbox", fill=(114, 0, 255), **options)
        got = got if layout == "NHWC" else got.transpose(1, 2, 0)
        want = (pixels - np.array(mean, float)) / std
        assert got.dtype == dtype
        if got.dtype.kind == "f":
            np.testing.assert_allclose(
                got, want, rtol=5e-4 if dtype == "float16" else 0, atol=1e-6 if std != 1e6 else 3.1e-8
            )
        else:
            want = want / q.scale + q.zero_point if q else want
            assert np.abs(got - want.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)).max() <= 0.501


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    "fit", ["letterbox", *(pytest.param(fit, marks=pytest.mark.host) for fit in ("stretch", "crop"))]
)
def test_geometry(rotate, mirror, fit):
    frame, size, roi = picture(30, 44), (21, 18), pineon.Region(3, 5, 20, 33)
    turned = np.rot90(frame[3:23, 5:38], -rotate // 90)[:, :: -1 if mirror else 1]
    ratios = np.divide(size, turned.shape[:2])
    ratios = {"stretch": ratios, "letterbox": ratios.min(), "crop": ratios.max()}[fit]
    scaled = np.floor(np.multiply(turned.shape[:2], ratios) + 0.5).astype(int).tolist()
    cut_top, cut_left = (max(n - m, 0) // 2 for n, m in zip(scaled, size, strict=True))
    part = resized(turned, scaled)[cut_top:, cut_left:][: size[0], : size[1]]
    region = ((size[0] - part.shape[0]) // 2, (size[1] - part.shape[1]) // 2, *part.shape[:2])
    inside = np.s_[region[0] : region[0] + region[2], region[1] : region[1] + region[3]]
    want = np.full((*size, 3), 114.0)
    want[inside] = part
    options = {"roi": roi, "rotate": rotate, "mirror": mirror, "fit": fit, "fill": 114}
    for dtype, layout in [("uint8", "NHWC"), ("float32", "NCHW")]:
        got, placement = guarded_prepare(frame, size, dtype=dtype, layout=layout, **options)
        assert np.abs((got if layout == "NHWC" else got.transpose(1, 2, 0)) - want).max() <= 1.01
        assert placement.region == region

    # A frame whose colours are its own coordinates shows where each tensor pixel came from.
    ramp = np.dstack([*np.meshgrid(np.arange(44) * 5, np.arange(30) * 5), np.zeros((30, 44))]).astype(np.uint8)
    seen = prepare(ramp, size, **options)[0][0][inside][1:-1, 1:-1, :2] / 5 + 0.5
    centres = np.dstack(np.meshgrid(np.arange(size[1]), np.arange(size[0])))[inside][1:-1, 1:-1] + 0.5
    np.testing.assert_allclose(placement.to_source(centres), seen, atol=0.15)
    if fit != "crop":
        box = [region[1], region[0], region[1] + region[3], region[0] + region[2]]
        np.testing.assert_allclose(placement.to_source([box]), [[5, 3, 38, 23]])


@pytest.mark.parametrize("rotate", [0, 90])
@pytest.mark.parametrize("shape", [(9, 40), (40, 9)])
@pytest.mark.parametrize(
    ("dtype", "layout", "offset"), [("uint8", "NHWC", 0), ("float32", "NCHW", 0), ("float32", "NHWC", 1)]
)
def test_no_fill_keeps_the_border_of_out(rotate, shape, dtype, layout, offset):
    frame = picture(*shape)
    memory = np.zeros(offset + 20 * 20 * 3 * np.dtype(dtype).itemsize, np.uint8)
    out = memory[offset:].view(dtype).reshape((1, 20, 20, 3) if layout == "NHWC" else (1, 3, 20, 20))
    preparer = Preparer(20, fit="letterbox", fill=None, rotate=rotate, dtype=dtype, layout=layout)
    for border in (77, 200):
        out.fill(border)
        top, left, height, width = preparer(frame, out=out)[1].region
        want = np.full((20, 20, 3), border, float)
        want[top : top + height, left : left + width] = resized(np.rot90(frame, -rotate // 90), (height, width))
        assert np.abs((out[0] if layout == "NHWC" else out[0].transpose(1, 2, 0)) - want).max() <= 1.01


@pytest.mark.parametrize("shape", [(9, 40), (40, 9)])
def test_the_default_fill_clears_the_border_of_out(shape):
    out = np.full((1, 20, 20, 3), 7, np.float32)
    top, left, height, width = prepare(np.full((*shape, 3), 9, np.uint8), 20, fit="letterbox", out=out)[1].region
    want = np.zeros_like(out)
    want[0, top : top + height, left : left + width] = 9
    np.testing.assert_array_equal(out, want)


def test_padded_rows_and_views():
    frame = picture(8, 40)
    want, _ = prepare(frame[:, :33].copy(), (5, 21))
    rows = frame.reshape(8, -1)[:, :101].copy()
    for same, width in [(frame[:, :33], None), (frame, 33), (rows, 33), (np.asfortranarray(frame), 33)]:
        np.testing.assert_array_equal(prepare(same, (5, 21), width=width)[0], want)
    np.testing.assert_array_equal(prepare(frame[::-1], 7)[0], prepare(frame[::-1].copy(), 7)[0])
    for format in YUV:
        view = yuv_frame(format, 8, 40)[0][:, :32]
        np.testing.assert_array_equal(prepare(view, 7, format=format)[0], prepare(view.copy(), 7, format=format)[0])


def test_like_takes_what_the_model_asks_for():
    frame, q = picture(9, 9), pineon.Quantization(1 / 128, 0)
    spec = pineon.TensorSpec("x", (1, 3, 4, 6), np.dtype(np.int8), q)
    want, _ = prepare(frame, (4, 6), layout="NCHW", dtype="int8", quantization=q, mean=128, std=128)
    np.testing.assert_array_equal(prepare(frame, like=spec, mean=128, std=128)[0], want, strict=True)
    free = pineon.TensorSpec("x", (None, None, None, 1), np.dtype(np.float16))
    assert prepare(frame, (2, 5), like=free)[0].shape == (1, 2, 5, 1)
    with pytest.raises(pineon.ShapeError, match="give `size`"):
        prepare(frame, like=free)
    with pytest.raises(pineon.ShapeError, match="does not fit"):
        prepare(frame, 5, like=spec)


def test_a_preparer_follows_sizes_and_regions_and_can_be_pickled():
    preparer = Preparer((40, 64), std=255, threads=3)
    preparer(picture(90, 70))
    preparer = pickle.loads(pickle.dumps(preparer))
    results = []
    for frame, roi in [
        (picture(90, 70), None),
        (picture(90, 70, 2), None),
        (picture(90, 70, 1), [1, 2, 30, 40]),
        (picture(7, 5), None),
    ]:
        part = frame[1:31, 2:42] if roi else frame
        results.append((preparer(frame, roi)[0], resized(part, (40, 64)) / 255))
    for got, want in results:
        assert np.abs(got - want).max() <= 1.01 / 255


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"size": None}, pineon.ArgumentError, "give a size"),
        ({"size": (4.0, 4)}, pineon.ShapeError, "integer"),
        ({"size": 2**40}, pineon.ShapeError, "too large"),
        ({"format": "JPEG"}, pineon.ArgumentError, "format"),
        ({"format": "RGBX"}, pineon.ShapeError, "could be format 'RGB' or 'BGR'"),
        ({"format": "I420", "frame": np.zeros((8, 8), np.uint8)}, pineon.ShapeError, "multiple of 3"),
        ({"format": "NV12", "frame": np.zeros((6, 7), np.uint8)}, pineon.ShapeError, "even"),
        ({"frame": np.zeros((0, 4, 3), np.uint8)}, pineon.ShapeError, "empty"),
        ({"frame": np.zeros((4, 4, 3), np.float32)}, pineon.DTypeError, "uint8"),
        ({"width": 9}, pineon.ShapeError, "holds 8"),
        ({"roi": (0, 4, 2, 5)}, pineon.ShapeError, "outside"),
        ({"roi": (0, 0, 0, 5)}, pineon.ShapeError, "empty"),
        ({"rotate": 45}, pineon.ArgumentError, "rotate"),
        ({"std": [1, 0, 1]}, pineon.ArgumentError, "std"),
        ({"mean": (1, 2)}, pineon.ArgumentError, "3 channels"),
        ({"mean": np.nan}, pineon.ArgumentError, "finite"),
        ({"fill": 256}, pineon.ArgumentError, "0 to 255"),
        ({"fill": None}, pineon.ArgumentError, "needs `out`"),
        ({"dtype": "int32"}, pineon.DTypeError, "dtype"),
        ({"quantization": pineon.Quantization(1.0)}, pineon.ArgumentError, "uint8"),
        ({"like": "model"}, pineon.ArgumentError, "like"),
        ({"out": np.zeros((4, 4, 3), np.float32)}, pineon.ShapeError, "out"),
    ],
)
@pytest.mark.host
def test_bad_input(options, error, words):
    with pytest.raises(error, match=words):
        prepare(**{"frame": picture(6, 8), "size": 4, **options})


@pytest.mark.host
@pytest.mark.parametrize("format", YUV[:-1])  # OpenCV has no VYUY
def test_yuv_within_two_levels_of_opencv(format):
    cv2 = pytest.importorskip("cv2")
    frame, _ = yuv_frame(format, 360, 640)
    rgb = cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2RGB_{format}"))
    for size in [(90, 160), (223, 225), (400, 700)]:
        assert np.abs(prepare(frame, size, format=format)[0][0] - cv2.resize(rgb, size[::-1])).max() <= 2


@pytest.mark.host
def test_an_8k_frame():
    cv2 = pytest.importorskip("cv2")
    frame = np.tile(picture(432, 7680), (10, 1, 1))
    want = cv2.resize(frame, (641, 361)).astype(int)
    assert np.abs(prepare(frame, (361, 641), dtype="uint8")[0][0] - want).max() <= 1
    want = cv2.resize(frame, (64, 36), interpolation=cv2.INTER_AREA).astype(int)
    assert np.abs(pineon.resize(frame, (36, 64), mode="area") - want).max() <= 1
