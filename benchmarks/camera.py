"""What `pineon.vision` adds to a detector's own time, from a 1280x720 YUV420 frame of a photo to its boxes.

usage: python -m benchmarks.camera MODEL PHOTO {exact,fp16}        needs OpenCV, to make the frame
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import cv2
import pineon

from benchmarks import clock

_THREADS = 4


def _in_a_loop(call: Callable[[], object]) -> float:
    """After another call, since each leaves megabytes in the caches for the next to write back."""
    return (clock.once(call, warm=1) if clock.MODELLED else clock.steady(call, _THREADS, fits_in_cache=False)).ms


def main(path: str, photo: str, precision: str) -> None:
    model = pineon.load(path, threads=_THREADS, precision=precision)
    picture: Any = cv2.imread(photo)
    frame = cv2.cvtColor(cv2.resize(picture, (1280, 720)), cv2.COLOR_BGR2YUV_I420)
    reader = pineon.vision.load(model, format="YUV420", width=1280, matrix="bt601", full_range=False)
    result = reader(frame)
    whole = _in_a_loop(lambda: reader(frame))
    tensor, _ = pineon.image.prepare(frame, like=model.inputs[0], format="I420", fit="letterbox", fill=114, std=255)
    feed = {model.inputs[0].name: tensor}
    network = _in_a_loop(lambda: model.run(feed, result.outputs))
    print(f"{result!r} in {whole:.2f} ms; the network alone takes {network:.2f} ms: {whole / network - 1:.1%} more")


if __name__ == "__main__":
    main(*sys.argv[1:])
