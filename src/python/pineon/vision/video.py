"""Video files and V4L2 devices. Importing this needs PyAV."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import Any

import av

from pineon.vision.errors import StreamError
from pineon.vision.frames import Encoding, Frame

_FORMATS = {"yuv420p": "I420", "yuvj420p": "I420", "nv12": "NV12", "yuyv422": "YUYV"}
_MATRICES = {1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601"}  # by FFmpeg's numbers, where 2 is unstated
_FULL_RANGE = 2
# By which a file's stated length may pass its last packet.
_SPARE_FRAMES, _SOUND_DELAY = 1.5, 0.25


def _opened(path: str, is_device: bool) -> Any:
    """Only this file is read, whatever its name or its contents point to."""
    try:
        if is_device:
            return av.open(path, format="v4l2")
        return av.open(
            f"file:{os.path.abspath(path)}", options={"protocol_whitelist": "file"}, metadata_errors="replace"
        )
    except av.FFmpegError as error:
        if isinstance(error, PermissionError | IsADirectoryError) or is_device:
            raise StreamError(f"cannot open {path}{' as a camera' * is_device}: {error.strerror}") from None
        raise StreamError(f"{path} is not a video, or was cut off before its index was written") from None


def count_and_rate(path: str) -> tuple[int | None, Fraction | None]:
    """How many frames a file says that it has, and how many a second."""
    with _opened(path, False) as container:
        for stream in container.streams.video[:1]:
            rate = stream.average_rate and Fraction(stream.average_rate).limit_denominator(1001)
            return stream.frames or round((container.duration or 0) / av.time_base * (rate or 0)) or None, rate
    return None, None


def decoded(path: str, is_device: bool) -> Generator[Frame, None, None]:
    with _opened(path, is_device) as container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise StreamError(f"{path} holds no video that can be decoded")
        stream = container.streams.video[0]
        count, start, rate = 0, None, float(stream.average_rate or 30)
        try:
            for picture in _pictures(container, stream, rate):
                now = count / rate if picture.time is None else picture.time
                start = now if start is None else start
                yield _frame(picture, count, now - start)
                count += 1
            if is_device or not count:
                raise EOFError("it gives no more frames")
        except (av.FFmpegError, EOFError) as error:
            what = "was lost" if is_device else "is damaged or cut off"
            raise StreamError(f"{path} {what} after {count} frames: {getattr(error, 'strerror', error)}") from None


def _pictures(container: Any, stream: Any, rate: float) -> Iterator[Any]:
    """All that can be decoded, before any error. Most demuxers end quietly where a file is cut off."""
    end, error = 0.0, None
    try:
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index and packet.size:
                if packet.is_corrupt and container.format.name != "video4linux2,v4l2":
                    raise EOFError("a frame is incomplete")
                yield from packet.decode()
    except (av.FFmpegError, EOFError) as caught:
        error = caught
    for picture in stream.codec_context.decode(None):  # those that the decoder holds back
        picture.time_base = stream.time_base
        yield picture
    if error:
        raise error
    stated = stream.frames / rate if container.format.name == "avi" else (container.duration or 0) / av.time_base
    if end and end < stated - _SPARE_FRAMES / rate - _SOUND_DELAY * bool(container.streams.audio):
        raise EOFError(f"it ends at {end:.2f} of its {stated:.2f} seconds")


def _frame(picture: Any, number: int, seconds: float) -> Frame:
    format, matrix = _FORMATS.get(picture.format.name), _MATRICES.get(int(picture.colorspace))
    rotation = round(-picture.rotation / 90) * 90 % 360
    if format is None or matrix is None or (picture.width | picture.height) % 2:
        return Frame(picture.to_ndarray(format="rgb24"), Encoding(), rotation, number, seconds)
    is_full = picture.color_range == _FULL_RANGE or picture.format.name.startswith("yuvj")
    return Frame(picture.to_ndarray(), Encoding(format, None, matrix, is_full), rotation, number, seconds)
