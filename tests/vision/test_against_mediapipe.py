"""MediaPipe's models, against the `mediapipe` package, which `./dev test --all` installs apart."""

import itertools
import pickle
import runpy
import subprocess

import numpy as np
import pineon
import pytest
from support import corpus
from support.canned import canned_tflite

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
    example = runpy.run_path(str(TOP / "examples/landmarks.py"))
    detector, reader = pineon.vision.load(module(MODELS[kind][0]), iou=0.3), pineon.vision.load(module(MODELS[kind][1]))
    errors, frames = [], pictures()
    for frame, objects in zip(frames, theirs(kind, frames), strict=True):
        ours = [*example["landmarks"](example["CROPS"][kind], detector, reader, frame)]
        assert len(ours) >= len(objects)  # it drops a second sight of one hand
        for wanted in map(np.array, objects):
            distances = min((np.hypot(*(points - wanted).T) for points in ours), key=np.mean)
            errors.append(np.array([distances.mean(), distances.max()]) / np.ptp(wanted, axis=0).max())
    means, largest = np.transpose(errors)
    print(f"\n{len(errors)} of {kind}: mean {means.mean():.2%}, worst {means.max():.2%}, one point {largest.max():.2%}")
    assert len(errors) >= 4 and means.max() < 0.02


def test_the_face_detector(theirs):
    """At the model's own scale, so that nobody's resampling counts."""
    photo = np.asarray(astronaut().resize((128, 128)))[:100]
    ours = pineon.vision.load(module(MODELS["face"][0]), iou=0.3)(photo)
    np.testing.assert_allclose(ours.keypoints[..., :2], theirs("face_detector", [photo])[0], atol=0.1)


def test_the_selfie_matte(theirs):
    photo = np.asarray(astronaut().resize((256, 256)))
    ours = pineon.vision.load(module("selfie_segmentation/selfie_segmentation"))(photo)
    assert np.abs(ours.map - theirs("selfie", [photo])[0]).max() < 0.001


def test_an_object_detector(theirs, tmp_path):
    """Seeded outputs, with the metadata that its own writer gives them."""
    rng, photo = np.random.default_rng(0), np.zeros((200, 300, 3), np.uint8)
    scores = rng.uniform(0, 0.1, (1, 9, 3))
    scores[0, [0, 4, 8], [2, 0, 1]] = 0.9, 0.8, 0.7
    (model := tmp_path / "m.tflite").write_bytes(canned_tflite(rng.normal(0, 1, (1, 9, 4)), scores))
    (wanted,) = theirs("objects", [photo], model)
    ours = pineon.vision.load(model)(photo)
    np.testing.assert_allclose(
        np.column_stack([ours.boxes, 100 * ours.scores]), wanted * np.array([1, 1, 1, 1, 100]), atol=2
    )
    assert ours.labels.tolist() == ["c", "a", "b"]
