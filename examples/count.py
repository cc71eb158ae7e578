"""Counts the people who enter a zone.

usage: python count.py yolox_nano.onnx VIDEO_OR_URL [X,Y X,Y X,Y ...]

The points are the zone's corners on the floor, as fractions of the picture.
It needs `pip install supervision trackers`.
"""

import contextlib
import sys

import numpy as np
import pineon
import supervision
import trackers

LOWER_HALF = ["0,0.5", "1,0.5", "1,1", "0,1"]


def main(model: str, source: str, *points: str) -> None:
    reader = pineon.vision.load(model, labels=pineon.vision.COCO, classes=["person"], min_score=0.2)
    corners = np.array([point.split(",") for point in points or LOWER_HALF], float)
    tracker, zone, visitors = trackers.ByteTrackTracker(), None, set[int]()
    with contextlib.suppress(KeyboardInterrupt):
        for frame, result in reader.stream(source):
            zone = zone or supervision.PolygonZone((corners * frame.shape[1::-1]).astype(int))
            people = tracker.update(result.to_supervision(), timestamp=frame.time)
            inside = people.tracker_id[zone.trigger(people)]
            for person in {*inside[inside >= 0]} - visitors:  # a track has no number until it is sure
                visitors.add(person)
                print(f"{frame.time:7.1f} s: visitor {len(visitors)}", flush=True)
    print(len(visitors))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
