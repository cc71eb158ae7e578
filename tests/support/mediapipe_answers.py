"""The `mediapipe` package's answers. It needs an old NumPy, so it runs in an environment of its own.

usage: python mediapipe_answers.py KIND IN.npz OUT.pickle [MODEL]
"""

import pickle
import sys
from pathlib import Path

import mediapipe
import numpy as np
from mediapipe.tasks.python.metadata.metadata_writers import metadata_info, metadata_writer
from mediapipe.tasks.python.metadata.metadata_writers import object_detector as writer

solutions = mediapipe.solutions


def points(objects, picture):
    return [[(p.x * picture.shape[1], p.y * picture.shape[0]) for p in each] for each in objects]


def hand(picture):
    with solutions.hands.Hands(static_image_mode=True) as graph:
        return points([each.landmark for each in graph.process(picture).multi_hand_landmarks or ()], picture)


def face(picture):
    with solutions.face_mesh.FaceMesh(static_image_mode=True) as graph:
        return points([each.landmark for each in graph.process(picture).multi_face_landmarks or ()], picture)


def pose(picture):
    with solutions.pose.Pose(static_image_mode=True) as graph:
        found = graph.process(picture).pose_landmarks
    return points([found.landmark] if found else [], picture)


def face_detector(picture):
    with solutions.face_detection.FaceDetection() as graph:
        found = graph.process(picture).detections
    return points([each.location_data.relative_keypoints for each in found], picture)


def selfie(picture):
    with solutions.selfie_segmentation.SelfieSegmentation(model_selection=0) as graph:
        return graph.process(picture).segmentation_mask.tolist()


def describe(path):
    """Gives a model of 9 anchors and 3 classes its metadata."""
    anchors = [writer.FixedAnchor(x / 4, y / 4, 0.2, 0.15) for y in (1, 2, 3) for x in (1, 2, 3)]
    decoding = writer.TensorsDecodingOptions(3, 9, 4, 0, 0, 2, 10, 8, 5, 4, True, False)
    options = writer.SsdAnchorsOptions(writer.FixedAnchorsSchema(anchors))
    order = metadata_info.RawDetectionOutputTensorsOrder.LOCATION_SCORE
    parts = [127.5], [127.5], metadata_writer.Labels().add([*"abc"]), options, decoding, order
    path.write_bytes(writer.MetadataWriter.create_for_models_without_nms(path.read_bytes(), *parts).populate()[0])


def objects(picture):
    describe(Path(sys.argv[4]))
    vision, image = mediapipe.tasks.vision, mediapipe.Image(mediapipe.ImageFormat.SRGB, picture)
    options = vision.ObjectDetectorOptions(mediapipe.tasks.BaseOptions(sys.argv[4]), score_threshold=0.3)
    with vision.ObjectDetector.create_from_options(options) as detector:
        found = [(each.bounding_box, each.categories[0]) for each in detector.detect(image).detections]
    return [(b.origin_x, b.origin_y, b.origin_x + b.width, b.origin_y + b.height, c.score) for b, c in found]


if __name__ == "__main__":
    with open(sys.argv[3], "wb") as file:
        pickle.dump([globals()[sys.argv[1]](picture) for picture in np.load(sys.argv[2]).values()], file)
