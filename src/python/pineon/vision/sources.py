"""Frames from a file or a camera, read by a thread of their own while the network runs."""

from __future__ import annotations

import itertools
import os
import stat
import threading
import time
from collections.abc import Generator
from typing import Any

from pineon.errors import ArgumentError
from pineon.image.camera import stream_options
from pineon.shapes.arguments import shown
from pineon.vision.errors import StreamError
from pineon.vision.frames import Encoding, Frame

Frames = Generator[Frame, None, None]

SILENT_SECONDS = 15.0  # after which a camera is taken as lost
_CLOSING_SECONDS = 2.0


def is_device(path: str | os.PathLike[str]) -> bool:
    return stat.S_ISCHR(os.stat(path).st_mode)


def frames_of(source: Any, stream: str = "main") -> Frames:
    if hasattr(source, "capture_array"):
        return _ahead(_captured(source, stream), is_live=True)
    if isinstance(source, bool) or not isinstance(source, int | str | os.PathLike):
        raise ArgumentError(f"stream: source must be a video's path, a device or a Picamera2, not {shown(source)}")
    path = f"/dev/video{source}" if isinstance(source, int) else os.fspath(source)
    is_live = is_device(path)
    try:
        from pineon.vision.video import decoded
    except ImportError:
        raise ArgumentError("stream: reading video needs PyAV, of pineon's `video` extra: pip install av") from None
    return _ahead(decoded(path, is_live), is_live)


def _captured(camera: Any, stream: str) -> Frames:
    """A camera that is not running is started, and stopped again afterwards."""
    if not camera.camera_configuration():
        camera.configure(camera.create_video_configuration({"format": "YUV420", "size": (1280, 720)}))
    encoding, was_started = Encoding(**stream_options(camera, stream, {})), getattr(camera, "started", False)
    if not was_started:
        camera.start()
    try:
        start = None
        for number in itertools.count():
            try:
                data = camera.capture_array(stream)
            except (RuntimeError, OSError) as error:
                raise StreamError(f"the camera was lost after {number} frames: {error}") from error
            now = time.monotonic()
            start = now if start is None else start
            yield Frame(data, encoding, number=number, time=now - start)
    finally:
        if not was_started:
            camera.stop()


class _Slot:
    """Holds one frame. A live source replaces it, and any other waits until it is taken."""

    def __init__(self, is_live: bool) -> None:
        self._is_live, self._changed = is_live, threading.Condition()
        self._frame: Frame | None = None
        self._end: BaseException | None = None
        self._is_closed = False

    def fill(self, frames: Frames) -> None:
        end: BaseException = StopIteration()
        try:
            try:
                for frame in frames:
                    with self._changed:
                        self._frame = frame
                        self._changed.notify_all()
                        self._changed.wait_for(lambda: self._is_live or self._is_closed or self._frame is None)
                    if self._is_closed:
                        break
            finally:
                frames.close()
        except BaseException as error:  # it is raised where the frames are taken
            end = error
        with self._changed:
            self._end = end
            self._changed.notify_all()

    def take(self) -> Frame | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._frame or self._end, SILENT_SECONDS if self._is_live else None):
                raise StreamError(f"the camera has given no frame for {SILENT_SECONDS:g} seconds")
            frame, self._frame = self._frame, None
            self._changed.notify_all()
        if frame is None and self._end and not isinstance(self._end, StopIteration):
            raise self._end
        return frame

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()


def _ahead(frames: Frames, is_live: bool) -> Frames:
    slot = _Slot(is_live)
    thread = threading.Thread(target=slot.fill, args=(frames,), name="pineon frames", daemon=True)
    thread.start()
    try:
        while frame := slot.take():
            yield frame
    finally:
        slot.close()
        thread.join(_CLOSING_SECONDS)  # a lost camera may never answer
