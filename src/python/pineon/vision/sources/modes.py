"""What a camera is asked to give."""

from __future__ import annotations

import math
import numbers
from typing import Any

from pineon.errors import ArgumentError
from pineon.records import NamedTuple
from pineon.shapes.arguments import Pair, pair, shown


class Mode(NamedTuple):
    size: Pair | None = None  # height and width
    rate: float | None = None
    format: str | None = None

    @classmethod
    def checked(cls, size: Any, rate: Any, format: Any) -> Mode:
        is_rate = isinstance(rate, numbers.Real) and not isinstance(rate, bool) and 0 < float(rate) < math.inf
        if rate is not None and not is_rate:
            raise ArgumentError(f"stream: rate must be a number of frames a second above 0, not {shown(rate)}")
        if format is not None and not isinstance(format, str):
            raise ArgumentError(f"stream: format must be a name such as 'MJPEG' or 'YUYV', not {shown(format)}")
        return cls(None if size is None else pair("stream", "size", size), rate and float(rate), format)

    def refuse(self, reason: str = "only a V4L2 device or a Picamera2 can be asked for that") -> None:
        if given := [name for name, value in self._asdict().items() if value is not None]:
            raise ArgumentError(f"stream: leave out {' and '.join(given)}: {reason}")
