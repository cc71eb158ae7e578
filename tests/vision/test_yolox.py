"""The published YOLOX, against its makers' way of feeding and decoding it. All but the video also run under QEMU."""

import itertools

import numpy as np
import pineon
import pytest
from support import corpus

Image = pytest.importorskip("PIL.Image")
MODEL, SIDE = "yolox_nano.onnx", 416
PERSON, CAT = 0, 15


def bilinear(pixels, height, width):
    for axis, count in enumerate((height, width)):
        at = ((np.arange(count) + 0.5) * pixels.shape[axis] / count - 0.5).clip(0, pixels.shape[axis] - 1)
        low, share = at.astype(int), np.expand_dims(at % 1, [n for n in range(3) if n != axis])
        pixels = pixels.take(low, axis) * (1 - share) + pixels.take(low + 1, axis, mode="clip") * share
    return np.rint(pixels)


def makers_best(network, pixels, resize=bilinear):
    """The best object's class, score and box."""
    ratio = min(SIDE / n for n in pixels.shape[:2])
    height, width = (int(n * ratio) for n in pixels.shape[:2])
    padded = np.full((SIDE, SIDE, 3), 114, np.float32)
    padded[:height, :width] = resize(pixels[..., ::-1], height, width)
    table = network(padded.transpose(2, 0, 1)[None].copy())[0]
    scores = table[:, 4:5] * table[:, 5:]
    row, kind = np.unravel_index(scores.argmax(), scores.shape)
    x, y, stride = [(x, y, n) for n in (8, 16, 32) for y in range(SIDE // n) for x in range(SIDE // n)][row]
    centre, sides = (table[row, :2] + (x, y)) * stride, np.exp(table[row, 2:4]) * stride
    box = np.concatenate([centre - sides / 2, centre + sides / 2]) / ratio
    return kind, scores.max(), box.clip(0, pixels.shape[1::-1] * 2)


def check(reader, pixels, theirs, kind):
    result = reader(pixels)
    assert result.classes[0] == theirs[0] == kind
    assert result.scores[0] == pytest.approx(theirs[1], abs=0.03)
    np.testing.assert_allclose(result.boxes[0], theirs[2], atol=2)


@pytest.fixture(scope="module")
def reader():
    return pineon.vision.load(corpus.model(MODEL))


def photo(name):
    return np.asarray(Image.open(corpus.photo(name)).convert("RGB"))


def test_the_astronaut(reader):
    pixels = photo("astronaut.png")
    check(reader, pixels, makers_best(reader.model, pixels), PERSON)


@pytest.mark.host
@pytest.mark.parametrize(
    ("name", "columns", "kind"),
    [("astronaut.png", None, PERSON), ("astronaut.png", 390, PERSON), ("chelsea.png", None, CAT)],
)
def test_against_opencv_and_onnx_runtime(reader, name, columns, kind):
    cv2, session = pytest.importorskip("cv2"), pytest.importorskip("onnxruntime").InferenceSession(corpus.model(MODEL))
    pixels = photo(name)[:, :columns]
    theirs = makers_best(
        lambda x: session.run(None, {"images": x})[0], pixels, lambda x, height, width: cv2.resize(x, (width, height))
    )
    check(reader, pixels, theirs, kind)


@pytest.mark.host
def test_it_boxes_a_visitor(reader):
    pytest.importorskip("av")
    from pineon.vision.sources import frames_of

    empty_room, visit = itertools.islice(frames_of(corpus.video("one_by_one.mp4")), 0, 81, 80)
    assert PERSON not in reader(empty_room).classes
    theirs = makers_best(reader.model, visit.pixels)
    check(reader, visit.pixels, theirs, PERSON)
    np.testing.assert_allclose(reader(visit).boxes[0], theirs[2], atol=8)  # resampled in YUV
