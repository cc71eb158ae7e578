import numpy as np
import pineon
import pytest
from pineon.image import Preparer, prepare
from support.cameras import REC709, SRGB, ColorSpace, Encoding, Picamera2, Range

BARS = np.uint8(
    [[0, 0, 0], [255, 255, 255], [200, 30, 40], [20, 180, 60], [40, 50, 220], [20, 20, 20], [235] * 3, [99] * 3]
)


def bars(width, height):
    return np.broadcast_to(BARS.repeat(width // len(BARS), 0), (height, width, 3))


@pytest.mark.parametrize("format", ["YUV420", "YVU420"])
@pytest.mark.parametrize(
    ("kind", "size"), [("preview", (704, 396)), ("still", (640, 480)), ("video", (704, 576)), ("video", (1280, 720))]
)
def test_a_cameras_colours_come_back(format, kind, size):
    camera = Picamera2([bars(*size)])
    camera.configure(getattr(camera, f"create_{kind}_configuration")({"format": format, "size": size}))
    camera.start()
    tensor, _ = Preparer.for_camera(camera, size=(1, 8))(camera.capture_array())
    np.testing.assert_allclose(tensor[0, 0], BARS, atol=3)


@pytest.mark.parametrize("encoding", [Encoding.Rec601, Encoding.Rec709])
@pytest.mark.parametrize("levels", Range)
@pytest.mark.parametrize("transfer", ["Rec709", "Srgb"])
def test_a_usb_cameras_matrix_is_not_the_one_that_picamera2_reports(encoding, levels, transfer):
    camera, space = Picamera2([bars(128, 4)]), ColorSpace(encoding, levels, transferFunction=transfer)
    camera.configure(camera.create_preview_configuration({"format": "YUYV", "size": (128, 4)}, None, space))
    camera.start()
    tensor, _ = Preparer.for_camera(camera, size=(1, 8))(camera.capture_array())
    np.testing.assert_allclose(tensor[0, 0], BARS, atol=3)


@pytest.mark.parametrize("space", [REC709, SRGB, None], ids=["with a matrix", "with none", "unstated"])
def test_a_yuv_stream_beside_an_rgb_one(space):
    camera = Picamera2([bars(96, 4)])
    camera.configure(
        camera.create_preview_configuration({"size": (640, 480)}, {"format": "YUV420", "size": (96, 4)}, space)
    )
    camera.start()
    tensor, _ = Preparer.for_camera(camera, "lores", size=(1, 8), to="BGR")(camera.capture_array("lores"))
    np.testing.assert_allclose(tensor[0, 0], BARS[:, ::-1], atol=3)


@pytest.mark.parametrize(
    ("format", "frame", "expected"),
    [("XRGB8888", [[[1, 2, 3, 0]]], [3, 2, 1]), ("MJPEG", [[[1, 2, 3]]], [1, 2, 3]), ("R8", [[7, 0, 0, 0]], [7] * 3)],
)
def test_streams_that_are_not_yuv(format, frame, expected):
    camera = Picamera2()
    camera.configure(camera.create_preview_configuration({"format": format, "size": (1, 1)}))
    assert Preparer.for_camera(camera, size=1)(np.uint8(frame))[0].ravel().tolist() == expected


def test_what_cannot_be_prepared_is_named():
    camera = Picamera2()
    with pytest.raises(pineon.ArgumentError, match="not configured"):
        Preparer.for_camera(camera, size=1)
    for format, stream, message in [
        ("YUV420", "lores", "main, not 'lores'"),
        ("SRGGB10", "main", "'SRGGB10'"),
        ("YUYV", "main", "Rec2020"),
    ]:
        space = ColorSpace(Encoding.Rec2020, Range.Limited, "Rec2020")
        camera.configure(camera.create_preview_configuration({"format": format, "size": (2, 2)}, None, space))
        with pytest.raises(pineon.ArgumentError, match=message):
            Preparer.for_camera(camera, stream, size=1)


@pytest.mark.parametrize(("name", "same"), [("YUV420", "I420"), ("yvu420", "YV12")])
def test_picamera2s_yuv_names_assume_nothing(name, same):
    frame = np.random.default_rng(0).integers(0, 256, (6, 4), np.uint8)
    stream = {"width": 4, "matrix": "bt601", "full_range": False}
    np.testing.assert_array_equal(prepare(frame, 3, format=name, **stream)[0], prepare(frame, 3, format=same)[0])
    for missing in stream:
        with pytest.raises(pineon.ArgumentError, match=f"for_camera.*give {missing}$"):
            prepare(frame, 3, format=name, **{key: value for key, value in stream.items() if key != missing})


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("steps", [None, (1 / 128, 100), (1 / 255, 0), (3.7, 14), ([0.01, 0.02, 0.4], [1, 2, 3], 3)])
def test_pixels_fill_the_range_of_an_8_bit_input(dtype, steps):
    like = pineon.TensorSpec("x", (1, 1, 256, 3), np.dtype(dtype), steps and pineon.Quantization(*steps))
    ramp = np.arange(256, dtype=np.uint8)[None]
    tensor, _ = prepare(ramp, like=like, format="GRAY")
    np.testing.assert_array_equal(tensor[0, 0].T, [np.arange(256) + np.iinfo(dtype).min] * 3)


def test_a_mean_or_a_deviation_that_is_given_still_counts():
    like = pineon.TensorSpec("x", (1, 1, 1, 1), np.dtype("u1"), pineon.Quantization(0.5, 10))
    pixel = np.uint8([[20]])
    assert [prepare(pixel, like=like, format="GRAY", **o)[0].item() for o in ({}, {"mean": 0}, {"std": 2})] == [
        20,
        50,
        30,
    ]
