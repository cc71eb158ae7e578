"""Frames from a file or a camera."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Generator
from typing import Any

from pineon.errors import ArgumentError
from pineon.shapes.arguments import shown
from pineon.vision.frames import Frame
from pineon.vision.picamera import camera_frames
from pineon.vision.read_ahead import ReadAhead, Source

Frames = Generator[Frame, None, None]

SILENT_SECONDS = 15.0  # after which a camera is taken as lost
_CLOSING_SECONDS = 2.0
_OLDEST_PYAV = (14, 1)

_still_open: dict[str, ReadAhead] = {}  # devices whose last stream was left during a slow capture


def is_device(path: str | os.PathLike[str]) -> bool:
    return stat.S_ISCHR(os.stat(path).st_mode)


def frames_of(source: Any, stream: str = "main") -> Frames:
    if hasattr(source, "capture_array"):
        return camera_frames(source, stream, SILENT_SECONDS)
    if isinstance(source, bool) or not isinstance(source, int | str | os.PathLike):
        raise ArgumentError(f"stream: source must be a video's path, a device or a Picamera2, not {shown(source)}")
    path = f"/dev/video{source}" if isinstance(source, int) else os.fspath(source)
    is_live = is_device(path)
    _require_pyav()
    from pineon.vision.video import decoded

    frames = decoded(path, is_live)
    return _of_device(frames, os.path.realpath(path)) if is_live else _of_file(frames)


def _require_pyav() -> None:
    oldest = ".".join(map(str, _OLDEST_PYAV))
    need = f"stream: reading video needs PyAV {oldest} or later, of pineon's `video` extra"
    try:
        import av
    except ImportError:
        raise ArgumentError(f"{need}: pip install av") from None
    if tuple(map(int, re.findall(r"\d+", av.__version__))) < _OLDEST_PYAV:
        raise ArgumentError(f"{need}, and this is {av.__version__}: pip install --upgrade av")


def _of_file(frames: Source) -> Frames:
    ahead = ReadAhead(frames, patience=None)
    try:
        yield from ahead
    finally:
        ahead.stop(_CLOSING_SECONDS)


def _of_device(frames: Source, device: str) -> Frames:
    if earlier := _still_open.pop(device, None):
        earlier.stop(SILENT_SECONDS)  # the device is busy until then
    ahead = ReadAhead(frames, SILENT_SECONDS)
    try:
        yield from ahead
    finally:
        _still_open[device] = ahead
        if ahead.stop(_CLOSING_SECONDS):
            _still_open.pop(device, None)
