import gc
import threading
import tracemalloc

import numpy as np
import pineon
import pytest
from pineon.vision import StreamError
from support import corpus, videos
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")
FACE = [180, 60, 270, 177]


@pytest.fixture(scope="module")
def faces():
    return pineon.vision.load(corpus.model("yunet_n_320_320.onnx"))


@pytest.fixture(scope="module")
def astronaut():
    return np.asarray(Image.open(corpus.photo("astronaut.png")).convert("RGB"))[:400]


@pytest.fixture
def classes(tmp_path):
    return pineon.vision.load(
        canned_model(tmp_path / "m.onnx", np.log([[0.2, 0.8]]), side=8, last="Softmax", mean=0, std=255)
    )


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert "pineon frames" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(
    ("name", "options", "format"),
    [
        ("a:b é.mp4", {}, "I420"),
        ("long sound.mkv", {"sound": 2}, "I420"),
        ("deep.mov", {"pixel_format": "yuv420p10le"}, "RGB"),
        ("full.avi", {"codec": "mjpeg", "pixel_format": "yuvj420p"}, "I420"),
        ("bare.h264", {}, "I420"),
        *((f"phone{degrees}.mp4", {"clockwise": degrees}, "I420") for degrees in (90, 180, 270)),
    ],
)
def test_videos(faces, astronaut, tmp_path, name, options, format):
    stored = np.rot90(astronaut, options.get("clockwise", 0) // 90)
    pairs = list(faces.stream(videos.write(tmp_path / name, [stored] * 3, **options)))
    assert [(frame.number, round(frame.time, 2)) for frame, _ in pairs] == [(0, 0), (1, 0.04), (2, 0.08)]
    for frame, result in pairs:
        assert (frame.shape, frame.encoding.format) == (astronaut.shape, format)
        assert np.abs(np.asarray(frame).astype(int) - astronaut).mean() < 6
        np.testing.assert_allclose(result.boxes, [FACE], atol=6)


def test_a_region_is_of_the_upright_picture(astronaut, tmp_path):
    reader = pineon.vision.load(corpus.model("yunet_n_320_320.onnx"), roi=(10, 100, 250, 300))
    ((_, result),) = reader.stream(videos.write(tmp_path / "v.mp4", [np.rot90(astronaut)], clockwise=90))
    np.testing.assert_allclose(result.boxes, [FACE], atol=8)


@pytest.mark.parametrize(("name", "options"), [("v.mp4", {"movflags": "faststart"}), ("v.mkv", {}), ("v.avi", {})])
@pytest.mark.parametrize("kept", [0.5, 0.71, 0.9])
def test_a_cut_video_gives_its_frames_and_then_an_error(classes, tmp_path, name, options, kept):
    path, seen = videos.write(tmp_path / name, videos.noise(50), **options), []
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(StreamError, match=rf"{name} is damaged or cut off after \d+ frames"):
        seen.extend(classes.stream(path))
    assert 50 * kept - 5 < len(seen) < 50


def test_unreadable_sources(classes, tmp_path):
    whole = videos.write(tmp_path / "v.mp4", videos.noise(9)).read_bytes()
    for contents in (b"", b"<html>", whole[: len(whole) // 2]):
        (tmp_path / "v.mp4").write_bytes(contents)
        with pytest.raises(StreamError, match="not a video, or was cut off"):
            next(classes.stream(tmp_path / "v.mp4"))
    with pytest.raises(StreamError, match="/dev/null as a camera"):
        next(classes.stream("/dev/null"))
    with pytest.raises(FileNotFoundError):
        classes.stream(tmp_path / "absent.mp4")
    with pytest.raises(pineon.ArgumentError, match="source"):
        classes.stream(2.5)


def test_an_old_pyav_is_named(classes, tmp_path, monkeypatch):
    path = videos.write(tmp_path / "v.mp4", videos.noise(1))
    monkeypatch.setattr("av.__version__", "12.3.0")
    with pytest.raises(pineon.ArgumentError, match=r"PyAV 14\.1 or later.* this is 12\.3\.0"):
        classes.stream(path)


def test_nothing_is_kept_from_frame_to_frame(classes, tmp_path):
    """Frames go with no help from the collector of cycles. Older PyAVs need it for a frame's small `format`."""
    path, held = videos.write(tmp_path / "v.mp4", videos.noise(1000, 32)), {}
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        for frame, result in classes.stream(path):
            result.to_json()
            if frame.number in (200, 999):
                assert sum(type(each).__name__ in ("Frame", "VideoFrame", "Result") for each in gc.get_objects()) < 30
                gc.collect()
                held[frame.number] = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held[999] - held[200] < 40_000
