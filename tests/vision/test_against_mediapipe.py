"""MediaPipe's models, against the `mediapipe` package, which `./dev test --all` installs apart."""

import importlib.util
import itertools
import pickle
import subprocess

import numpy as np
import pineon
import pytest
from support import corpus

from tools.host import MEDIAPIPE
from tools.shell import TOP

pytestmark = [pytest.mark.host, pytest.mark.slow]
Image = pytest.importorskip("PIL.Image")
MODELS = {
    "face": ("face_detection/face_detection_short_range", "face_landmark/face_landmark"),
    "hand": ("palm_detection/palm_detection_full", "hand_landmark/hand_landmark_full"),
    "pose": ("pose_detection/pose_detection", "pose_landmark/pose_landmark_full"),
}


@pytest.fixture
def theirs(tmp_path):
    if not (MEDIAPIPE / "bin/python").exists():
        pytest.skip("the mediapipe package is not installed; ./dev test --all does that")

    def answers(kind, pictures, *more):
        np.savez(tmp_path / "in.npz", *pictures)
        script, files = TOP / "tests/support/mediapipe_answers.py", [tmp_path / "in.npz", tmp_path / "out"]
        subprocess.run([MEDIAPIPE / "bin/python", "-I", script, kind, *files, *more], check=True)
        return pickle.loads(files[1].read_bytes())

    return answers


def module(name):
    return next(MEDIAPIPE.glob(f"lib/*/site-packages/mediapipe/modules/{name}.tflite"))


def astronaut():
    return Image.open(corpus.photo("astronaut.png")).convert("RGB")


def pictures():
    """Upright and turned."""
    with pytest.importorskip("av").open(str(corpus.video("thanks.mkv"))) as film:
        frames = [frame.to_image() for frame in itertools.islice(film.decode(video=0), 0, None, 8)]
    turns = itertools.product([astronaut(), *frames], (0, 25, -40, 90))
    return [np.asarray(image.rotate(degrees, Image.BILINEAR, expand=True)) for image, degrees in turns]


@pytest.mark.parametrize("kind", MODELS)
def test_the_example_gives_its_landmarks(theirs, kind):
    spec = importlib.util.spec_from_file_location("landmarks", TOP / "examples/landmarks.py")
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    detector, reader = pineon.vision.load(module(MODELS[kind][0]), iou=0.3), pineon.vision.load(module(MODELS[kind][1]))
    errors, missed, frames = [], 0, pictures()
    for frame, objects in zip(frames, theirs(kind, frames), strict=True):
        ours = [*example.landmarks(example.CROPS[kind], reader, frame, detector(frame))]
        missed += max(len(objects) - len(ours), 0)
        for wanted in map(np.array, objects if len(ours) >= len(objects) else ()):
            distances = min((np.hypot(*(each - wanted[:, :2]).T) for each in (p[:, :2] for p in ours)), key=np.mean)
            size = np.ptp(wanted[:, :2], axis=0).max()
            errors.append((distances.mean() / size, distances.max() / size))
    means, largest = np.transpose(errors)
    print(
        f"\n{kind}: {len(errors)} objects, {missed} missed; mean {means.mean():.2%}, worst {means.max():.2%}; a point {largest.max():.2%}"
    )
    print(np.round(100 * means, 1), np.round(100 * largest, 1))
    assert len(errors) >= 8 and missed <= 1 and means.max() < 0.02


def test_the_face_detector(theirs):
    photo = np.asarray(astronaut())[:400]
    ours = pineon.vision.load(module(MODELS["face"][0]), iou=0.3)(photo)
    np.testing.assert_allclose(ours.keypoints[..., :2], theirs("face_detector", [photo])[0], atol=2)


def test_the_selfie_matte(theirs):
    photo = np.asarray(astronaut())
    ours = pineon.vision.load(module("selfie_segmentation/selfie_segmentation"))(photo)
    assert np.abs(ours.map - theirs("selfie", [photo])[0]).mean() < 0.005
