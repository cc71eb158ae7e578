"""The families of models. Each has a `match`, which gives a decoder for an outline of its own, and None for others."""

from collections.abc import Callable

from pineon.vision.decoder import Decoder
from pineon.vision.families import (
    classifiers,
    face_mesh,
    fastestdet,
    kept_lists,
    kept_rows,
    maps,
    mediapipe,
    mediapipe_objects,
    movenet,
    nanodet,
    ssd,
    ultralytics,
    yolo,
    yolo_nas,
    yolox,
    yunet,
)
from pineon.vision.outline import Outline

FAMILIES: tuple[Callable[[Outline], Decoder | None], ...] = (
    classifiers.match,
    face_mesh.match,
    fastestdet.match,
    kept_lists.match,
    kept_rows.match,
    maps.match,
    mediapipe.match,
    mediapipe_objects.match,
    movenet.match,
    nanodet.match,
    ssd.match,
    ultralytics.match,
    yolo.match,
    yolo_nas.match,
    yolox.match,
    yunet.match,
)
