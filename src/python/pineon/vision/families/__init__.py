"""The families of models, each known by metadata and by the structure of its outputs."""

from pineon.vision.families import (
    classifiers,
    face_mesh,
    fastestdet,
    maps,
    mediapipe,
    movenet,
    nanodet,
    post_process,
    ssd,
    ultralytics,
    yunet,
)

# The first that knows a model is taken, so the more particular come first.
FAMILIES = (
    ultralytics.STATED,
    post_process.FAMILY,
    yunet.FAMILY,
    mediapipe.FAMILY,
    face_mesh.FAMILY,
    nanodet.FAMILY,
    ssd.FAMILY,
    movenet.FAMILY,
    fastestdet.FAMILY,
    ultralytics.UNSTATED,
    classifiers.FAMILY,
    maps.MASKS,
    maps.DEPTHS,
    maps.PICTURES,
)
