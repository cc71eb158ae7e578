import numpy as np
import pineon
import pytest
from pineon.native.base import Plan, TensorType
from support import corpus, guard
from support.resizing import resize_operator, resized
from support.steps import Operand, Step

CHANNELS = (1, 2, 3, 4, 5, 8, 21, 37)


def noise(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(0, 256, shape, np.uint8).view(dtype)


def assert_close(got, want, note):
    assert got.shape == want.shape, note
    if got.dtype.kind == "f":
        tolerance = (1e-5 if got.dtype == np.float32 else 4e-3) * max(np.abs(want).max(), 1)
    else:
        want, tolerance = np.clip(want, np.iinfo(got.dtype).min, np.iinfo(got.dtype).max), 1.01
    assert np.abs(got - want).max() <= tolerance, note


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_random_cases_match_the_definition(mode, dtype):
    rng = np.random.default_rng(len(mode))
    for case in range(16):
        source, size = rng.integers(1, (6, 40), (2, 2)).tolist()
        if mode == "area" and (size[0] > source[0]) != (size[1] > source[1]):  # that case is OpenCV's own
            size[0] = source[0]
        x = noise(rng, (1 + case % 2, *source, CHANNELS[case % 8]), dtype)
        options = {
            "mode": mode,
            "coordinates": "half_pixel" if mode == "area" else ("half_pixel", "asymmetric", "align_corners")[case % 3],
            "border": "constant" if case % 5 == 0 else "replicate",
            "value": 9,
        }
        if case % 7 == 3:
            got = pineon.resize(x.transpose(0, 3, 1, 2), size, layout="NCHW", **options).transpose(0, 2, 3, 1)
        else:
            got = pineon.resize(x, size, **options)
        want = resized(x, size, **options)
        assert_close(got, want, (x.shape, size, options))
        if mode == "nearest":
            np.testing.assert_array_equal(got, want.astype(dtype))


def _dtypes():
    return [np.float32, np.uint8, np.int8, *([np.float16] if pineon.cpu_info().isa == "neon-v8.2" else [])]


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_every_width_of_look_up_stays_inside_its_buffers(mode):
    rng = np.random.default_rng(0)
    for source, size in [
        ((1, 2), (2, 3)),
        ((2, 19), (3, 43)),
        ((3, 71), (2, 21)),
        ((2, 131), (3, 19)),
        ((3, 150), (2, 7)),
    ]:
        for channels in (1, 3, 4, 9):
            pixels = rng.integers(0, 100, (1, *source, channels))
            want = resized(pixels, size, mode)
            for dtype in _dtypes():
                x = pixels.astype(dtype)
                (got,) = guard.run(resize_operator(TensorType.of(x), size, mode), x)
                assert_close(got, want, (x.shape, size, dtype))


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("size", [(9, 11), (3, 11)])
def test_channels_of_wider_tensors(mode, size):
    rng = np.random.default_rng(1)
    for dtype in _dtypes():
        for channels in (2, 10, 36):
            wide = noise(rng, (2, 4, 5, channels + 3), dtype)
            x = wide[..., 1:-2]
            operator = resize_operator(TensorType.of(x), size, mode)
            if operator.strided:
                out, step = np.zeros((2, *size, channels + 1), dtype), wide.itemsize
                operands = [Operand(0, step, wide.strides[2])], [Operand(1, step, out.strides[2])]
                Plan([Step(operator, *operands)], 2, [], [], 0, 1).run(wide, out)
                assert_close(out[..., 1:], resized(x, size, mode), (dtype, channels))
                assert not out[..., 0].any()


def test_a_band_asks_for_exactly_the_rows_that_it_reads():
    x = TensorType((2, 4, 3, 8), np.dtype(np.float32))
    operator = resize_operator(x, (8, 3), "bilinear")
    bands = {(0, 1): (0, 1), (1, 3): (0, 2), (3, 4): (1, 3), (7, 10): (3, 6)}
    assert {band: operator.input_rows(0, *band) for band in bands} == bands


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_threads_do_not_change_a_byte(dtype):
    x = noise(np.random.default_rng(2), (2, 20, 25, 8), dtype)
    for mode in ("nearest", "bilinear", "bicubic"):
        one = pineon.resize(x, (43, 37), mode=mode, threads=1)
        np.testing.assert_array_equal(pineon.resize(x, (43, 37), mode=mode, threads=3), one)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (range(20), {"mode": "nearest"}, [1, 5, 8, 11, 15, 18]),
        ([1, 2, 3, 4], {}, [2.5]),
        ([1, 2, 3, 4], {"coordinates": "ALIGN_CORNERS"}, [1]),
        ([4, 8], {"border": "constant", "value": 0}, [3, 5, 7, 6]),
    ],
)
def test_known_rows(values, options, expected, transposed):
    x, want = np.array([values], np.float32), np.array([expected], np.float32)
    x, want = (x.T, want.T) if transposed else (x, want)
    np.testing.assert_array_equal(pineon.resize(x, want.shape, **options), want)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic", "area"])
@pytest.mark.parametrize("size", [(4, 5), (12, 15), (36, 45), (17, 23)])
def test_the_valid_region_never_sees_what_is_outside(mode, size):
    x = np.full((12, 15), np.nan, np.float32)
    x[2:11, 3:12] = 1
    top, left, height, width = pineon.shapes.resize_valid_region(
        x.shape, size, region=(2, 3, 9, 9), mode=mode, border="undefined"
    )
    inside = pineon.resize(x, size, mode=mode, border="undefined")[top : top + height, left : left + width]
    assert inside.size
    np.testing.assert_allclose(inside, 1, rtol=1e-5)


def test_out_views_and_an_empty_batch():
    x = noise(np.random.default_rng(3), (6, 7, 3), np.uint8)[::-1, ::2]
    out = np.empty((5, 9, 3), np.uint8)
    assert pineon.resize(x, [5, np.int64(9)], out=out) is out
    assert_close(out, resized(x, (5, 9)), "view")
    assert pineon.resize(np.empty((0, 4, 4, 3), np.float32), 2).shape == (0, 2, 2, 3)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"size": 0}, pineon.ShapeError, "size"),
        ({"size": (1, 2**40)}, pineon.ShapeError, "too long"),
        ({"size": 2**40}, pineon.ShapeError, "too large"),
        ({"mode": "lanczos"}, pineon.ArgumentError, "mode"),
        ({"mode": ["area"]}, pineon.ArgumentError, "mode"),
        ({"mode": "area", "coordinates": "asymmetric"}, pineon.ArgumentError, "half_pixel"),
        ({"border": "constant", "value": 256}, pineon.ArgumentError, "0 to 255"),
        ({"value": "black"}, pineon.ArgumentError, "number"),
        ({"x": np.zeros((4, 4))}, pineon.DTypeError, "astype"),
        ({"x": np.zeros((4, 4), np.uint8), "layout": "NCHW"}, pineon.ShapeError, "4 axes"),
    ],
)
@pytest.mark.host
def test_bad_input(options, error, words):
    with pytest.raises(error, match=words):
        pineon.resize(**{"x": np.zeros((4, 4, 3), np.uint8), "size": 2, **options})


@pytest.mark.host
@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "area"])
def test_within_one_level_of_opencv(mode):
    cv2 = pytest.importorskip("cv2")
    flag = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC, "area": cv2.INTER_AREA}[mode]
    rng = np.random.default_rng(4)
    images = [noise(rng, shape, np.uint8) for shape in [(1, 1, 3), (97, 131), (97, 131, 3), (61, 200, 4)]]
    for x in [*images, cv2.imread(str(corpus.photo("chelsea.png")))]:
        for size in [(1, 1), (31, 47), (150, 225), (301, 463), (40, 503), (401, 50)]:
            want = cv2.resize(x, size[::-1], interpolation=flag).astype(int)
            assert np.abs(pineon.resize(x, size, mode=mode) - want).max() <= 1, (x.shape, size)
