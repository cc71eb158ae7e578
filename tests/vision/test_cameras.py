import contextlib
import threading

import numpy as np
import pytest
from pineon.vision import Frame, StreamError, sources
from pineon.vision.sources import frames_of, picamera
from support.cameras import Picamera2

SCENE = np.full((4, 8, 3), (200, 30, 40))


@pytest.fixture(autouse=True)
def no_thread_is_left(monkeypatch):
    monkeypatch.setattr(picamera, "_CAPTURE_SECONDS", 0.2)
    yield
    for thread in threading.enumerate():
        if thread.name == "pineon frames":
            thread.join(5)
            assert not thread.is_alive()


def small_camera(frames_due):
    camera, stream = Picamera2([SCENE] * 20, frames_due), {"format": "YUV420", "size": (8, 4)}
    camera.configure(camera.create_preview_configuration(stream, dict(stream)))
    return camera


def test_stale_frames_are_dropped():
    camera = small_camera(frames_due=1)
    with contextlib.closing(frames_of(camera)) as frames:
        assert next(frames).number == 0
        camera.deliver(4)
        camera.await_starved_capture()
        frame = next(frames)
    assert frame.number == 4
    np.testing.assert_allclose(frame.pixels, SCENE, atol=3)


@pytest.mark.parametrize("was_started", [False, True])
def test_leaving_the_loop_leaves_the_camera_as_it_was(was_started):
    camera = Picamera2([np.zeros((720, 1280, 3))], frames_due=1)
    camera.started = was_started
    with contextlib.suppress(KeyboardInterrupt):
        for frame in frames_of(camera):
            assert (camera.started, frame.shape) == (True, (720, 1280, 3))
            raise KeyboardInterrupt
    assert camera.started == was_started


@pytest.mark.parametrize("was_started", [False, True])
def test_a_lost_camera_is_an_error_and_can_be_stopped(monkeypatch, was_started):
    monkeypatch.setattr(sources, "SILENT_SECONDS", 0.2)
    camera = small_camera(frames_due=0)
    camera.started = was_started
    with pytest.raises(StreamError, match=r"no frame for 0\.2 seconds"):
        next(frames_of(camera))
    assert camera.started == was_started
    camera.stop()
    assert not camera.started


def test_a_capture_that_someone_else_cancels_is_a_loss():
    camera = small_camera(frames_due=1)
    frames = frames_of(camera)
    next(frames)
    camera.await_starved_capture()
    camera.cancel_all_and_flush()
    with pytest.raises(StreamError, match="lost after 1 frames: its capture was cancelled"):
        next(frames)
    assert not camera.started


def test_a_picamera2_that_cannot_cancel_is_named(monkeypatch):
    monkeypatch.setattr(sources, "SILENT_SECONDS", 0.01)
    camera = small_camera(frames_due=0)
    with monkeypatch.context() as older, pytest.raises(StreamError, match=r"Picamera2 0\.3\.20"):
        older.delattr(Picamera2, "cancel_all_and_flush")
        next(frames_of(camera))
    camera.cancel_all_and_flush()


def test_the_next_stream_outlives_a_slow_capture_of_the_last():
    camera = small_camera(frames_due=1)
    with contextlib.closing(frames_of(camera)) as first:
        next(first)
        camera.await_starved_capture()
    with contextlib.closing(frames_of(camera)) as second:
        for number in range(3):
            camera.deliver(1)
            assert (next(second).number, camera.started) == (number, True)
    assert not camera.started


def test_a_shared_camera_runs_until_its_last_stream_ends():
    camera = small_camera(frames_due=1)
    first, second = frames_of(camera), frames_of(camera, "lores")
    next(first)
    camera.await_starved_capture()
    threading.Timer(0.05, camera.deliver, [4]).start()  # the two take turns
    next(second)
    first.close()
    assert camera.started
    second.close()
    assert not camera.started


@pytest.mark.host
def test_a_device_is_opened_again_only_once_its_slow_capture_has_ended(monkeypatch):
    events, capture_ends = [], threading.Event()

    def slow_device(_origin, _is_live):
        events.append("opened")
        try:
            yield Frame(SCENE)
            capture_ends.wait(5)
            yield Frame(SCENE)
        finally:
            events.append("closed")

    monkeypatch.setattr(sources, "_CLOSING_SECONDS", 0.01)
    monkeypatch.setattr("pineon.vision.sources.video.decoded", slow_device)
    with contextlib.closing(frames_of("/dev/null")) as first:
        next(first)
    threading.Timer(0.1, capture_ends.set).start()
    with contextlib.closing(frames_of("/dev/null")) as second:
        next(second)
    assert events[:3] == ["opened", "closed", "opened"]
