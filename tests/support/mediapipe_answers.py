"""The `mediapipe` package's answers. It needs an old NumPy, so it runs in an environment of its own.

usage: python mediapipe_answers.py KIND IN.npz OUT.pickle [MODEL]
"""

import pickle
import sys

import mediapipe
import numpy as np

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


def objects(picture):
    vision, image = mediapipe.tasks.vision, mediapipe.Image(mediapipe.ImageFormat.SRGB, picture)
    options = vision.ObjectDetectorOptions(mediapipe.tasks.BaseOptions(sys.argv[4]), score_threshold=0.3)
    with vision.ObjectDetector.create_from_options(options) as detector:
        found = [(each.bounding_box, each.categories[0]) for each in detector.detect(image).detections]
    return [(b.origin_x, b.origin_y, b.origin_x + b.width, b.origin_y + b.height, c.score) for b, c in found]


if __name__ == "__main__":
    with open(sys.argv[3], "wb") as file:
        pickle.dump([globals()[sys.argv[1]](picture) for picture in np.load(sys.argv[2]).values()], file)
