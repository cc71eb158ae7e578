"""A decoded picture as players show it: in its own colours, upright, and with square pixels."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter

from pineon.native.base import Array
from pineon.vision.errors import StreamError
from pineon.vision.frames import Encoding, Frame
from pineon.vision.sources.orientation import orientation

# What `prepare` reads as it is. Anything else becomes RGB.
_FORMATS = {"yuv420p": "I420", "yuvj420p": "I420", "nv12": "NV12", "yuyv422": "YUYV"}
# FFmpeg's numbers for colour.
_BT709, _FCC, _BT601, _SMPTE240M, _BT2020 = 1, 4, 6, 7, 9
_READ_AS = {0: _BT601, 2: _BT601, 3: _BT601, 5: _BT601, 10: _BT2020}  # none, unstated, reserved, and near namesakes
_LIMITED, _FULL = 1, 2
_MATRICES = {_BT709: "bt709", _BT601: "bt601"}
_ITU601 = 5  # the scaler's own number, which is none of the above
_WIDEST = 1 << 15


class Display:
    """Makes frames of one stream's pictures. `name` is for errors."""

    def __init__(self, name: str, codec: str) -> None:
        self._name, self._codec, self._scaler = name, codec, VideoReformatter()

    def frame(self, picture: Any, aspect: Fraction, number: int, seconds: float) -> Frame:
        """`aspect` is a stored pixel's width over its height."""
        rotation, is_flipped = orientation(picture, self._codec)
        data, encoding = self._converted(picture, self._width(picture, aspect))
        return Frame(_flipped(data, encoding.format) if is_flipped else data, encoding, rotation, number, seconds)

    def _width(self, picture: Any, aspect: Fraction) -> int:
        if aspect == 1:
            return int(picture.width)
        width = 2 * round(picture.width * aspect / 2)  # two pixels share their colour
        if not 0 < width <= _WIDEST:
            raise StreamError(
                f"{self._name} says that its pixels are {aspect} times as wide as they are tall, "
                f"which makes its {picture.width} columns {width}; the most is {_WIDEST}"
            )
        return int(width)

    def _converted(self, picture: Any, width: int) -> tuple[Array, Encoding]:
        picture.colorspace = matrix = _READ_AS.get(int(picture.colorspace), int(picture.colorspace))
        if matrix not in (_BT709, _FCC, _BT601, _SMPTE240M, _BT2020):
            raise StreamError(f"{self._name} has colour matrix {matrix} of H.273, which FFmpeg cannot turn into RGB")
        format = _FORMATS.get(picture.format.name)
        is_full = picture.color_range == _FULL or picture.format.name.startswith("yuvj")
        if format and matrix in _MATRICES and not (picture.width | picture.height) % 2:
            scaled = picture if width == picture.width else self._scaler.reformat(picture, width)
            return scaled.to_ndarray(), Encoding(format, None, _MATRICES[matrix], is_full)
        # Before 17, PyAV heeds the source's tags only if they are spelled out and the destination's differ.
        levels = _FULL if is_full else _LIMITED
        rgb = self._scaler.reformat(picture, width, format="rgb24", dst_colorspace=_ITU601, src_color_range=levels)
        return rgb.to_ndarray(), Encoding()


def lone_frame(picture: Any) -> Frame:
    """Of a picture that the caller decoded, and which stays as it is. Any but YUV may be from a PNG."""
    tag, display = picture.colorspace, Display("the frame", "" if "yuv" in picture.format.name else "png")
    try:
        return display.frame(picture, Fraction(1), 0, 0.0)
    finally:
        picture.colorspace = tag


def _flipped(data: Array, format: str) -> Array:
    if format not in ("I420", "NV12"):
        return np.ascontiguousarray(data[::-1])
    height = len(data) // 3 * 2
    chroma = data[height:].reshape(2 if format == "I420" else 1, height // 2, -1)
    return np.concatenate([data[:height][::-1], chroma[:, ::-1].reshape(height // 2, -1)])
