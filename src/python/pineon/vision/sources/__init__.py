"""Frames from wherever they come."""

from __future__ import annotations

import io
import os
import re
import stat
import threading
from collections.abc import Generator, Iterable
from typing import Any

from pineon.errors import ArgumentError
from pineon.shapes.arguments import PairLike, flag
from pineon.vision.frames import Encoding, Frame
from pineon.vision.sources.addresses import Address, is_url
from pineon.vision.sources.modes import Mode
from pineon.vision.sources.picamera import camera_frames
from pineon.vision.sources.read_ahead import ReadAhead, Source
from pineon.vision.sources.values import numbered

Frames = Generator[Frame, None, None]

SILENT_SECONDS = 15.0  # after which a camera is taken as lost
_CLOSING_SECONDS = 1.0
_OLDEST_PYAV = (14, 1)

_still_open: dict[str, ReadAhead] = {}  # devices whose last stream was left during a slow capture


def is_device(path: str | os.PathLike[str]) -> bool:
    return stat.S_ISCHR(os.stat(path).st_mode)


def frames_of(
    source: Any,
    stream: str = "main",
    *,
    live: bool | None = None,
    size: PairLike | None = None,
    rate: float | None = None,
    format: str | None = None,
) -> Frames:
    """The frames of a video's path or URL, a binary file, a V4L2 device, a `Picamera2`'s `stream`, or any iterable.

    A `live` source drops stale frames and, on a network, reconnects. Cameras, RTSP and UDP are live by default.
    `size`, `rate` and `format` are what a camera is asked for.
    """
    return frames_in(Encoding(), source, stream, live, Mode.checked(size, rate, format))


def frames_in(encoding: Encoding, source: Any, stream: str, live: bool | None, mode: Mode) -> Frames:
    """`encoding` is that of an iterable's arrays. Nothing is opened until the first frame is asked for."""
    live = None if live is None else flag("stream", "live", live)
    if hasattr(source, "capture_array"):
        return camera_frames(source, stream, mode, live is not False, SILENT_SECONDS)
    if isinstance(source, int) and not isinstance(source, bool):
        source = f"/dev/video{source}"
    if isinstance(source, str) and is_url(source):
        address = Address.of(source)
        if address.scheme != "file":
            mode.refuse()
            return _of_address(address, address.is_live if live is None else live)
        source = address.local_path()
    if isinstance(source, str | os.PathLike) and is_device(source):
        _require_pyav()
        return _of_device(os.fspath(source), mode, live is not False)
    mode.refuse()
    if isinstance(source, str | os.PathLike) or hasattr(source, "readable") or _only_reads(source):
        if isinstance(source, io.TextIOBase):
            raise ArgumentError("stream: source is open as text; open it with 'rb', or give its `buffer`")
        _require_pyav()
        return _of_bytes(source, bool(live))
    if isinstance(source, bytes | bytearray | memoryview) or not isinstance(source, Iterable):
        raise ArgumentError(
            "stream: source must be a path, a URL, a binary file, a device, a Picamera2 or an iterable of frames, "
            f"not of type {type(source).__name__}"
        )
    frames = numbered(source, encoding, copies=bool(live))
    return _read_ahead(frames, threading.Event(), True, SILENT_SECONDS) if live else frames


def _only_reads(source: Any) -> bool:
    """OpenCV's capture has a `read` too, which gives no bytes."""
    return hasattr(source, "read") and not hasattr(source, "grab") and not isinstance(source, Iterable)


def _require_pyav() -> None:
    oldest = ".".join(map(str, _OLDEST_PYAV))
    need = f"stream: reading video needs PyAV {oldest} or later, of pineon's `video` extra"
    try:
        import av
    except ImportError:
        raise ArgumentError(f"{need}: pip install av") from None
    if tuple(map(int, re.findall(r"\d+", av.__version__))) < _OLDEST_PYAV:
        raise ArgumentError(f"{need}, and this is {av.__version__}: pip install --upgrade av")


def _read_ahead(
    frames: Source, unwanted: threading.Event, drops: bool, patience: float | None, device: str | None = None
) -> Frames:
    if device and (earlier := _still_open.pop(device, None)):
        earlier.stop(SILENT_SECONDS)  # the device is busy until then
    ahead = ReadAhead(frames, drops, patience, unwanted)
    try:
        yield from ahead
    finally:
        if device:
            _still_open[device] = ahead
        if ahead.stop(_CLOSING_SECONDS) and device:
            _still_open.pop(device, None)


def _of_bytes(source: Any, is_live: bool) -> Frames:
    from pineon.vision.sources import origins, video

    origin = origins.Bytes(source)
    patience = SILENT_SECONDS if is_live and not origin.is_stored else None
    return _read_ahead(video.decoded(origin, is_live), origin.unwanted, is_live, patience)


def _of_address(address: Address, is_live: bool) -> Frames:
    _require_pyav()
    from pineon.vision.sources import network, video

    origin = network.origin_of(address)
    frames = network.reconnecting(origin) if is_live else video.decoded(origin, False)
    return _read_ahead(frames, origin.unwanted, is_live, None)  # its thread keeps the time


def _of_device(path: str, mode: Mode, is_live: bool) -> Frames:
    from pineon.vision.sources import origins, video

    origin = origins.Device(path, mode)
    frames = video.decoded(origin, is_live)
    return _read_ahead(frames, origin.unwanted, is_live, SILENT_SECONDS, os.path.realpath(path))
