"""Finds objects with a Pi's camera, or in a video or a photo: python detect.py MODEL [FILE]"""

import sys

import pineon


def show(source):
    for frame, result in pineon.vision.load(sys.argv[1]).stream(source):
        print(f"frame {frame.number}: {result.boxes.round().astype(int).tolist()}")


if len(sys.argv) > 2:
    show(sys.argv[2])
else:
    from picamera2 import Picamera2

    with Picamera2() as camera:
        show(camera)
