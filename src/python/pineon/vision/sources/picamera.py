"""Frames from a Picamera2. The package itself is never imported."""

from __future__ import annotations

import collections
import itertools
import threading
import time
from collections.abc import Generator
from concurrent.futures import CancelledError
from typing import Any

from pineon.image.camera import stream_options
from pineon.shapes.arguments import option
from pineon.vision.errors import StreamError
from pineon.vision.frames import Encoding, Frame
from pineon.vision.sources.modes import Mode
from pineon.vision.sources.read_ahead import ReadAhead, Source

_USUAL_SIZE = 720, 1280
_FORMATS = ("YUV420", "YVU420", "YUYV", "XBGR8888", "XRGB8888", "RGB888", "BGR888")
_CAPTURE_SECONDS = 1.0  # that a capture under way is given to end by itself

# By the camera's id. Streams may share a camera, which then runs until the last of them ends.
_lock = threading.RLock()
_stream_counts = collections.Counter[int]()
_started_by_us = set[int]()


def camera_frames(camera: Any, stream: str, mode: Mode, drops: bool, patience: float) -> Generator[Frame, None, None]:
    """The caller's thread starts and stops the camera, so that a late capture cannot stop it under the next stream."""
    if camera.camera_configuration():
        mode.refuse("the camera is already configured")
    else:
        _configure(camera, mode)
    encoding = Encoding(**stream_options(camera, stream, {}))
    _enter(camera)
    ahead = None
    try:
        ahead = ReadAhead(_captured(camera, stream, encoding), drops, patience, threading.Event())
        yield from ahead
    finally:
        _leave(camera, ahead)


def _configure(camera: Any, mode: Mode) -> None:
    format = option("stream", "format", mode.format or "YUV420", _FORMATS)
    controls = {"controls": {"FrameRate": mode.rate}} if mode.rate else {}
    main = {"format": format, "size": (mode.size or _USUAL_SIZE)[::-1]}
    camera.configure(camera.create_video_configuration(main, **controls))


def _captured(camera: Any, stream: str, encoding: Encoding) -> Source:
    start = None
    for number in itertools.count():
        try:
            data = camera.capture_array(stream)
        except (RuntimeError, OSError, CancelledError) as error:
            reason = str(error) or "its capture was cancelled"
            raise StreamError(f"the camera was lost after {number} frames: {reason}") from error
        now = time.monotonic()
        start = now if start is None else start
        yield Frame(data, encoding, number=number, time=now - start)


def _enter(camera: Any) -> None:
    with _lock:
        if not camera.started:
            camera.start()
            _started_by_us.add(id(camera))
        _stream_counts[id(camera)] += 1


def _leave(camera: Any, ahead: ReadAhead | None) -> None:
    is_idle = False
    try:
        is_idle = ahead is None or ahead.stop(_CAPTURE_SECONDS)
    finally:  # a second Ctrl-C must not leave it running
        with _lock:
            _stream_counts[id(camera)] -= 1
            if not _stream_counts[id(camera)]:
                del _stream_counts[id(camera)]
                _release(camera, is_idle)
    if ahead and not is_idle:
        ahead.stop(_CAPTURE_SECONDS)


def _release(camera: Any, is_idle: bool) -> None:
    was_started_by_us = id(camera) in _started_by_us
    _started_by_us.discard(id(camera))
    if not is_idle:  # jobs run in turn, so any `stop` would wait for ever behind a lost camera's capture
        if not hasattr(camera, "cancel_all_and_flush"):
            raise StreamError("the camera does not answer, and giving up a capture needs Picamera2 0.3.20 or later")
        camera.cancel_all_and_flush()
    if was_started_by_us:
        try:
            camera.stop()
        except (RuntimeError, OSError) as error:
            raise StreamError(f"the camera was lost, and cannot be stopped: {error}") from error
