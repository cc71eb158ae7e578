"""Frames that the caller holds: arrays, Pillow's images and PyAV's pictures."""

from __future__ import annotations

import sys
import time
from collections.abc import Generator, Iterable
from typing import Any

import numpy as np

from pineon.errors import DTypeError
from pineon.vision.frames import Encoding, Frame


def as_frame(value: Any, encoding: Encoding) -> Frame:
    """`encoding` is an array's."""
    if isinstance(value, Frame):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype != np.uint8:
            raise DTypeError(f"vision: a frame must be uint8, not {value.dtype}")
        return Frame(value, encoding)
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(value, pillow.Image):
        from pineon.vision.photos import pixels_of

        return Frame(pixels_of(value))
    if _is_pyavs(value):
        from pineon.vision.sources.pictures import lone_frame

        return lone_frame(value)
    # Only its type, since it may be a URL with a password.
    kinds = "an array, a Pillow image or an av.VideoFrame"
    raise DTypeError(f"vision: a frame must be {kinds}, not of type {type(value).__name__}")


def numbered(values: Iterable[Any], encoding: Encoding, copies: bool) -> Generator[Frame, None, None]:
    """Those with no time of their own get the clock's. A source that runs ahead may reuse its array, so it `copies`."""
    start = first_stamp = None
    for number, value in enumerate(values):
        frame, now = as_frame(value, encoding), time.monotonic()
        start = now if start is None else start
        if frame is not value:
            frame.number, frame.time = number, now - start
            if _is_pyavs(value) and value.time is not None:
                first_stamp = value.time if first_stamp is None else first_stamp
                frame.time = value.time - first_stamp
            if copies:
                frame.data = frame.data.copy()
        yield frame


def _is_pyavs(value: Any) -> bool:
    return "av" in sys.modules and isinstance(value, sys.modules["av"].VideoFrame)
