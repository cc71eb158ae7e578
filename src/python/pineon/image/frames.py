"""Pixel formats: where their samples lie, and what colours they mean."""

from __future__ import annotations

import numpy as np

from pineon.errors import ShapeError
from pineon.native.base import Array
from pineon.native.image import Frame, Plane
from pineon.shapes.arguments import Shape

# The bytes of a pixel, and which of them are red, green and blue.
_PACKED = {
    "RGB": (3, (0, 1, 2)),
    "BGR": (3, (2, 1, 0)),
    "RGBX": (4, (0, 1, 2)),
    "BGRX": (4, (2, 1, 0)),
    "GRAY": (1, (0, 0, 0)),
}
_PLANAR = ("I420", "YV12")
_HALF_HEIGHT = (*_PLANAR, "NV12", "NV21")
_INTERLEAVED = ("YUYV", "UYVY", "YVYU", "VYUY")  # each spells the bytes of two pixels
# The first four name the bits of a little-endian word from the top, so they read backwards.
_PICAMERA2 = {"XBGR8888": "RGBX", "XRGB8888": "BGRX", "RGB888": "BGR", "BGR888": "RGB", "R8": "GRAY"}
# Their stride, matrix and range change with the camera's configuration, and an array does not show them.
PICAMERA2_YUV = {"YUV420": "I420", "YVU420": "YV12"}
NAMES = (*_PACKED, *_HALF_HEIGHT, *_INTERLEAVED, *_PICAMERA2, *PICAMERA2_YUV)

# The shares of red and blue in luma.
MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def format_of(name: str) -> str:
    return (_PICAMERA2 | PICAMERA2_YUV).get(name, name)


def channel_order(format: str, to: str) -> tuple[int, ...]:
    """The bytes of a pixel that make the channels of `to`; grey is made from red, green and blue."""
    if format == to == "GRAY":
        return (0,)
    rgb = _PACKED.get(format, _PACKED["RGB"])[1]
    return rgb[::-1] if to == "BGR" else rgb


def yuv_matrix(format: str, matrix: str, full_range: bool) -> tuple[int, ...] | None:
    """The fields of the kernels' YuvMatrix."""
    if format in _PACKED:
        return None
    red, blue = MATRICES[matrix]
    green = 1 - red - blue
    black, luma, chroma = (0, 1, 1) if full_range else (16, 255 / 219, 255 / 224)
    terms = 1 - red, blue * (1 - blue) / green, red * (1 - red) / green, 1 - blue
    return black, round(128 * luma), *(round(128 * chroma * term) for term in terms)


def bytes_of(frame: Array, format: str) -> tuple[Array, int | None]:
    """The frame's memory, and its row stride if that is not the dense one. Rows cut from wider ones are not copied."""
    if frame.flags.c_contiguous:
        return frame, None
    # Planar chroma rows are halves of the array's, so a cut through them has to be copied.
    if format in _PLANAR or frame.ndim < 2 or not 0 < frame.strides[0] < 2**31 or not frame[0].flags.c_contiguous:
        return np.ascontiguousarray(frame), None
    stride = frame.strides[0]
    extent = (len(frame) - 1) * stride + frame[0].size
    return np.lib.stride_tricks.as_strided(frame, (extent,), (1,), writeable=False), stride


def _rows(op: str, shape: Shape, format: str, pixel_bytes: int, has_width: bool) -> tuple[int, int]:
    """How many rows the array has, and the pixels that each has room for."""
    if 0 not in shape:
        if len(shape) == 3 and shape[2] == pixel_bytes:
            return shape[0], shape[1]
        if len(shape) == 2 and (has_width or pixel_bytes == 1 or (format in _INTERLEAVED and shape[1] % 2 == 0)):
            return shape[0], shape[1] // pixel_bytes
    wanted = "(height, width)" if pixel_bytes == 1 else f"(height, width, {pixel_bytes})"
    wanted = "(height * 3 / 2, stride)" if format in _HALF_HEIGHT else wanted
    fitting = {(): "'GRAY' or 'I420'", (3,): "'RGB' or 'BGR'", (4,): "'RGBX' or 'BGRX'"}.get(shape[2:])
    hint = f"; that could be format {fitting}" if fitting and len(shape) > 1 and 0 not in shape else ""
    raise ShapeError(f"{op}: a frame in format {format!r} has shape {wanted} and is not empty, not {shape}{hint}")


def describe(op: str, shape: Shape, stride: int | None, format: str, width: int | None) -> Frame:
    """Checks a frame's shape, and finds its planes."""
    pixel_bytes = _PACKED[format][0] if format in _PACKED else 2 if format in _INTERLEAVED else 1
    rows, room = _rows(op, shape, format, pixel_bytes, width is not None)
    width = width or room
    if width > room:
        raise ShapeError(
            f"{op}: width is {width}, but a row of this {format} frame of shape {shape} holds {room} pixels"
        )
    row_bytes = shape[1] * (pixel_bytes if len(shape) == 3 else 1)
    stride = stride or row_bytes
    nbytes = (rows - 1) * stride + row_bytes
    if format in _PACKED:
        return Frame(rows, width, nbytes, (Plane(0, stride, pixel_bytes),))
    if width + width % 2 > room or (format in _PLANAR and room % 2):
        raise ShapeError(f"{op}: two {format} pixels share their colour, so rows must hold an even number, not {room}")
    if format in _INTERLEAVED:
        planes = (Plane(format.index(part), stride, 2 if part == "Y" else 4) for part in "YUV")
        return Frame(rows, width, nbytes, tuple(planes))
    if rows % 3:
        raise ShapeError(f"{op}: a frame in format {format!r} has height * 3 / 2 rows, a multiple of 3, not {rows}")
    height = rows // 3 * 2
    chroma = height * stride
    order = (0, 1) if format in ("I420", "NV12") else (1, 0)
    if format in _PLANAR:
        u, v = (Plane(chroma + n * chroma // 4, stride // 2, 1, 1) for n in order)
    else:
        u, v = (Plane(chroma + n, stride, 2, 1) for n in order)
    return Frame(height, width, nbytes, (Plane(0, stride, 1), u, v))
