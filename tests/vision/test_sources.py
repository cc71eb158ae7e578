"""Pipes, open files and iterables, and what it is to be live."""

import contextlib
import io
import os
import threading
import time
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pineon
import pytest
from pineon.vision import StreamError, sources
from pineon.vision.sources import backlog, frames_of
from support import cameras, videos
from support.canned import canned_model

pytestmark = pytest.mark.host
av, Image = pytest.importorskip("av"), pytest.importorskip("PIL.Image")


@pytest.fixture
def reader(tmp_path):
    model = canned_model(tmp_path / "m.onnx", np.log([[0.2, 0.8]]), side=8, last="Softmax", mean=0, std=255)
    return pineon.vision.load(model)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert "pineon frames" not in [thread.name for thread in threading.enumerate()]


@contextlib.contextmanager
def piped(data, then_ends=True):
    out, into = os.pipe()
    with open(out, "rb") as file, open(into, "wb") as writer:
        thread = threading.Thread(target=lambda: (writer.write(data), writer.close() if then_ends else writer.flush()))
        thread.start()
        yield file
        thread.join()


def assert_same(frames, path):
    for frame, stored in zip(frames, frames_of(path), strict=True):
        np.testing.assert_array_equal(frame.pixels, stored.pixels)
        assert (frame.number, frame.time) == pytest.approx((stored.number, stored.time))


@pytest.mark.parametrize("name", ["v.h264", "v.ts", "v.mkv"])
def test_a_pipe_gives_what_its_file_does(tmp_path, name):
    path = videos.write(tmp_path / name, videos.moving(20))
    with piped(path.read_bytes()) as pipe:
        assert_same(frames_of(pipe), path)


def test_an_open_file_is_read_from_where_it_is_and_left_open(tmp_path):
    path = videos.write(tmp_path / "v é.mp4", videos.moving(20))
    file = io.BytesIO(b"header" + path.read_bytes())
    file.seek(6)
    assert_same(frames_of(file), path)
    assert not file.closed
    assert_same(frames_of(path.as_uri()), path)


def test_a_file_that_fails_is_no_end(tmp_path):
    class Failing(io.BytesIO):
        def read1(self, count):
            if self.tell() > 100_000:
                raise OSError(5, "Input/output error")
            return super().read1(count)

        def seekable(self):
            return False

    with pytest.raises(StreamError, match="Input/output error"):
        list(frames_of(Failing(videos.write(tmp_path / "v.ts", videos.noise(200)).read_bytes())))


def test_a_silent_pipe_can_be_left_and_if_live_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SILENT_SECONDS", 0.5)
    data = videos.write(tmp_path / "v.h264", videos.moving(200)).read_bytes()
    with piped(data, then_ends=False) as pipe, pytest.raises(StreamError, match=r"no frame for 0\.5 seconds"):
        list(frames_of(pipe, live=True))
    os.mkfifo(tmp_path / "unwritten")
    with pytest.raises(StreamError, match="no frame"):
        next(frames_of(tmp_path / "unwritten", live=True))


def test_a_live_file_plays_at_its_own_rate(tmp_path):
    path, start, numbers = videos.write(tmp_path / "v.mp4", videos.moving(25)), time.monotonic(), []
    for frame in frames_of(path, live=True):
        assert frame.time < time.monotonic() - start + 0.1
        numbers.append(frame.number)
        time.sleep(0.2)
    assert numbers[-1] == 24 and len(numbers) < 15


@pytest.mark.parametrize("key_every", [1, 10, 50])
@pytest.mark.parametrize(("decoding", "drift"), [(0.01, 1.0), (0.01, 1.05), (0.01, 0.6), (0.03, 0.999), (0.1, 1.0)])
def test_packets_do_not_pile_up(monkeypatch, decoding, drift, key_every):
    """On a clock of our own. A packet comes every 40 ms, and its stamp runs `drift` times as fast."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(backlog, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def arriving():
        for n in range(3000):
            clock.now = max(clock.now, n * 0.04)
            yield (
                SimpleNamespace(n=n, dts=n * 0.04 * drift, time_base=Fraction(1), is_keyframe=n % key_every == 0),
                True,
            )

    kept = []
    for packet, is_whole in backlog.timely(arriving(), 0.04, False, threading.Event()):
        if is_whole:
            assert clock.now - packet.n * 0.04 < 0.7 and (packet.is_keyframe or kept[-1] == packet.n - 1)
            clock.now += decoding
            kept.append(packet.n)
    assert kept[-1] > 2900 and len(kept) > (2900 if decoding < 0.04 else 400)


def test_any_iterable_of_frames(reader, tmp_path):
    path = videos.write(tmp_path / "v.mp4", videos.moving(4), clockwise=90)
    with av.open(str(path)) as container:
        pictures = list(container.decode(video=0))
    assert_same((frame for frame, _ in reader.stream(pictures)), path)
    assert pictures[0].colorspace == 2 and reader(pictures[0]).frame.rotation == 90
    assert_same((frame for frame, _ in reader.stream(frames_of(path))), path)
    noise = videos.noise(3)
    for source in (noise, iter(noise), map(Image.fromarray, noise)):
        frames = [frame for frame, _ in reader.stream(source)]
        assert [frame.number for frame in frames] == [0, 1, 2]
        np.testing.assert_array_equal(frames, noise)
    assert list(reader.stream([])) == []


def test_a_live_iterable_may_reuse_its_array(reader):
    def filled():
        array = np.zeros((4, 4, 3), np.uint8)
        for array[...] in range(100):
            yield array
            time.sleep(0.002)

    frames = [(frame, time.sleep(0.03))[0] for frame, _ in reader.stream(filled(), live=True)]
    assert len(frames) < 50 and frames[-1].number == 99
    assert [frame.pixels.max() for frame in frames] == [frame.number for frame in frames]


@pytest.mark.parametrize(
    ("source", "options", "says"),
    [
        (b"rtsp://me:secret@camera", {}, "not of type bytes"),
        (["rtsp://me:secret@camera"], {}, "not of type str"),
        (io.StringIO(), {}, "open as text"),
        ([], {"live": "no"}, "True or False"),
        ([], {"size": (480, 640), "rate": 5}, "leave out size and rate"),
        ("/dev/null", {"rate": 0}, "above 0"),
        ("/dev/null", {"size": (480, 640), "rate": 7.5, "format": "YUYV"}, "camera with 640x480, 7.5, yuyv422"),
    ],
)
def test_refusals(reader, source, options, says):
    with pytest.raises(pineon.Error, match=says) as caught:
        next(reader.stream(source, **options))
    assert "secret" not in str(caught.value)


def test_a_picamera_is_asked_for_a_mode(reader):
    camera = cameras.Picamera2([videos.noise(1)[0][:48]] * 9)
    with contextlib.closing(reader.stream(camera, size=(48, 64), rate=5, live=False)) as results:
        assert next(results)[0].shape == (48, 64, 3) and camera.controls == {"FrameRate": 5}
    with pytest.raises(pineon.ArgumentError, match="already configured"):
        next(reader.stream(camera, rate=5))
