"""A stand-in for Picamera2, with the configurations and the arrays that it gives."""

import enum
from typing import NamedTuple

import numpy as np

Encoding = enum.Enum("YcbcrEncoding", "Null Rec601 Rec709 Rec2020")
Range = enum.Enum("Range", "Full Limited")


class ColorSpace(NamedTuple):
    ycbcrEncoding: Encoding
    range: Range


SYCC, SMPTE170M = ColorSpace(Encoding.Rec601, Range.Full), ColorSpace(Encoding.Rec601, Range.Limited)
REC709, SRGB = ColorSpace(Encoding.Rec709, Range.Limited), ColorSpace(Encoding.Null, Range.Full)


class Picamera2:
    """`scenes` are the RGB pictures that it sees, after which it is interrupted."""

    def __init__(self, scenes=()):
        self._scenes, self._configuration, self.started = list(scenes), None, False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def create_preview_configuration(self, main, lores=None, colour_space=SYCC):
        return {"colour_space": colour_space, "main": {"format": "XBGR8888"} | main, "lores": lores, "raw": None}

    create_still_configuration = create_preview_configuration

    def create_video_configuration(self, main, lores=None):
        width, height = main["size"]
        return self.create_preview_configuration(main, lores, SMPTE170M if width < 1280 or height < 720 else REC709)

    def configure(self, configuration):
        for stream in filter(None, (configuration["main"], configuration["lores"])):
            stream["stride"] = -(-stream["size"][0] // 128) * 128
        self._configuration = configuration

    def camera_configuration(self):
        return self._configuration

    def start(self):
        self.started = True

    def stop(self):
        self.started = False

    def capture_array(self, name="main"):
        if not self._scenes:
            raise KeyboardInterrupt
        stream, (encoding, levels) = self._configuration[name], self._configuration["colour_space"] or SMPTE170M
        rgb, stride = self._scenes.pop(0).astype(float), stream["stride"]
        red, blue = (0.2126, 0.0722) if encoding is Encoding.Rec709 else (0.299, 0.114)
        y = rgb @ [red, 1 - red - blue, blue]
        u, v = (rgb[::2, ::2, 2] - y[::2, ::2]) / (2 - 2 * blue), (rgb[::2, ::2, 0] - y[::2, ::2]) / (2 - 2 * red)
        if levels is Range.Limited:
            y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
        first, second = {"YUV420": (u, v), "YVU420": (v, u)}[stream["format"]]
        planes = (y, stride), (first + 128, stride // 2), (second + 128, stride // 2)
        padded = [np.pad(plane, [(0, 0), (0, wide - plane.shape[1])]).ravel() for plane, wide in planes]
        return np.concatenate(padded).round().clip(0, 255).astype(np.uint8).reshape(-1, stride)
