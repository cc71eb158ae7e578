"""From each of MediaPipe's detectors to its landmarks, through the turned crop that MediaPipe makes.

usage: python landmarks.py {face,hand,pose} DETECTOR.tflite LANDMARKS.tflite PHOTO_OR_VIDEO
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import pineon
from pineon.vision import Frame, Reader

Array = np.ndarray


def square(centre: Array, side: float, right: Array) -> Array:
    """Its corners, clockwise from the top left, where `right` points along the top."""
    across = right / np.hypot(*right) * side / 2
    down = np.array([-across[1], across[0]])
    return centre + np.array([-across - down, across - down, across + down, down - across])


def to_the_right_of(up: Array) -> Array:
    return np.array([-up[1], up[0]])


def face(box: Array, points: Array) -> Array:
    """Level with the eyes."""
    return square((box[:2] + box[2:]) / 2, 1.5 * max(box[2:] - box[:2]), points[1] - points[0])


def hand(box: Array, points: Array) -> Array:
    """Upright from the wrist to the middle finger, and moved towards the fingers."""
    up, side = points[2] - points[0], max(box[2:] - box[:2])
    return square((box[:2] + box[2:]) / 2 + up / np.hypot(*up) * side / 2, 2.6 * side, to_the_right_of(up))


def pose(box: Array, points: Array) -> Array:
    """Around the circle that the hips and a point above the head make."""
    up = points[1] - points[0]
    return square(points[0], 1.25 * 2 * np.hypot(*up), to_the_right_of(up))


CROPS = {"face": face, "hand": hand, "pose": pose}


def look(reader: Reader, frame: Frame, corners: Array) -> Iterator[tuple[Array, Array]]:
    """Each object's box and points, in the frame's pixels.

    The `mediapipe` package samples its pixels' corners and not their middles. The shift is only to give its numbers.
    """
    shift = 0.5 - (corners[2] - corners[0]) / (2 * reader.model.inputs[0].shape[1])
    result = reader(frame, roi=corners + shift)
    return zip(result.boxes - np.tile(shift, 2), result.keypoints[..., :2] - shift, strict=True)


def landmarks(crop: Callable[[Array, Array], Array], detector: Reader, reader: Reader, frame: Frame) -> Iterator[Array]:
    """Of each object that the second model sees too."""
    extent = np.array(frame.shape[1::-1])
    for box, points in look(detector, frame, square(extent / 2, max(extent), np.array([1, 0]))):
        yield from (points for _, points in look(reader, frame, crop(box, points)))


def main(kind: str, detector_file: str, landmarks_file: str, source: str) -> None:
    detector, reader = pineon.vision.load(detector_file, iou=0.3), pineon.vision.load(landmarks_file)
    for frame in pineon.vision.frames_of(source):
        for points in landmarks(CROPS[kind], detector, reader, frame):
            print(f"frame {frame.number}: {points.round(1).tolist()}")


if __name__ == "__main__":
    if len(sys.argv) != 5 or sys.argv[1] not in CROPS:
        sys.exit(__doc__)
    main(*sys.argv[1:])
