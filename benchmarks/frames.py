"""Camera frames to tensors, in pineon and in the quickest OpenCV pipelines that we know, with every buffer reused."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pipeline = Callable[[], Array]

_GREY = 114  # the border; black would flatter us, since pisim charges nothing for clearing memory
_TURNED = np.array([[585, 155], [845, 305], [695, 565], [435, 415]], np.float32)  # 300 pixels a side, by 30 degrees
_RESIZES = {
    "resize_1080_to_360": ((1080, 1920), (360, 640)),
    "resize_1080_to_234": ((1080, 1920), (234, 416)),
    "resize_240_to_480": ((240, 320), (480, 640)),
}


def _frame(*shape: int) -> Array:
    return (np.arange(np.prod(shape), dtype=np.uint32) // 7 % 64 + 96).astype(np.uint8).reshape(shape)


def _turned_squares() -> Iterator[Array]:
    """No two in a row are alike, as for an object that moves."""
    return itertools.cycle([_TURNED * (1 + n / 200) for n in range(16)])


def pineon(name: str, threads: int) -> Pipeline:
    import pineon
    import pineon.image

    if name in _RESIZES:
        source, size = _RESIZES[name]
        image, resized = _frame(*source, 3), np.empty((*size, 3), np.uint8)
        return lambda: pineon.resize(image, size, out=resized, threads=threads)
    if name == "i420_turned_crop":
        frame, tensor = _frame(720 * 3 // 2, 1280), np.empty((1, 224, 224, 3), np.float32)
        crop = pineon.image.Preparer(224, format="I420", std=255.0, threads=threads)
        corners = _turned_squares()
        return lambda: crop(frame, next(corners), tensor)[0]
    if name.startswith("i420"):
        frame, tensor = _frame(720 * 3 // 2, 1280), np.full((1, 320, 320, 3), _GREY / 255, np.float32)
        fill = None if name == "i420_border_kept" else _GREY
        prepare = pineon.image.Preparer(320, format="I420", fit="letterbox", fill=fill, std=255.0, threads=threads)
    else:
        frame, tensor = _frame(480, 640, 4), np.empty((1, 224, 224, 3), np.uint8)
        prepare = pineon.image.Preparer(224, format="RGBX", dtype="uint8", threads=threads)
    return lambda: prepare(frame, out=tensor)[0]


def opencv(name: str, threads: int) -> Pipeline:
    import cv2

    cv2.setNumThreads(threads)
    if name in _RESIZES:
        source, size = _RESIZES[name]
        image, resized = _frame(*source, 3), np.empty((*size, 3), np.uint8)
        return lambda: cv2.resize(image, size[::-1], resized)
    if name.startswith("i420"):
        return _opencv_turned_crop() if name == "i420_turned_crop" else _opencv_letterbox()
    frame, small, rgb = _frame(480, 640, 4), np.empty((224, 224, 4), np.uint8), np.empty((224, 224, 3), np.uint8)
    return lambda: cv2.cvtColor(cv2.resize(frame, (224, 224), small), cv2.COLOR_RGBA2RGB, rgb)


def _planes(frame: Array) -> list[Array]:
    height, width = len(frame) * 2 // 3, frame.shape[1]
    return [frame[:height], *frame[height:].reshape(2, height // 2, width // 2)]


def _opencv_turned_crop() -> Pipeline:
    """Turns the planes first, so that only the crop is converted."""
    import cv2

    small, rgb = np.empty((224 * 3 // 2, 224), np.uint8), np.empty((224, 224, 3), np.uint8)
    pairs = list(zip(_planes(_frame(720 * 3 // 2, 1280)), _planes(small), (1, 2, 2), strict=True))
    tensor, scale = np.empty((224, 224, 3), np.float32), np.arange(256, dtype=np.float32) / 255
    square, flags = np.array([[0, 0], [224, 0], [224, 224]], np.float32) - 0.5, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

    corners = _turned_squares()

    def run() -> Array:
        matrix = cv2.getAffineTransform(square, next(corners)[:3] - 0.5)
        for source, target, step in pairs:
            cv2.warpAffine(source, matrix / (1, 1, step), target.shape[::-1], target, flags)
        return cv2.LUT(cv2.cvtColor(small, cv2.COLOR_YUV2RGB_I420, rgb), scale, tensor)

    return run


def _opencv_letterbox() -> Pipeline:
    """Shrinks the planes first, so that only a sixteenth of the pixels is converted."""
    import cv2

    small = np.empty((180 * 3 // 2, 320), np.uint8)
    pairs = list(zip(_planes(_frame(720 * 3 // 2, 1280)), _planes(small), strict=True))
    rgb, tensor = np.empty((180, 320, 3), np.uint8), np.full((320, 320, 3), _GREY / 255, np.float32)
    scale, picture = np.arange(256, dtype=np.float32) / 255, tensor[70:250]

    def run() -> Array:
        for source, target in pairs:
            cv2.resize(source, target.shape[::-1], target)
        cv2.LUT(cv2.cvtColor(small, cv2.COLOR_YUV2RGB_I420, rgb), scale, picture)
        return tensor

    return run


PIPELINES = {"pineon": pineon, "opencv": opencv}
