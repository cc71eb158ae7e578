"""A `roi` for one call, upright or turned. Results come back in the frame's pixels."""

import numpy as np
import pineon
import pytest
from pineon.vision import Frame
from support import corpus
from support.networks import Network

Image = pytest.importorskip("PIL.Image")
TURN = np.array([[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]])  # by a radian, clockwise
WHOLE = np.array([[0, 0], [512, 0], [512, 512], [0, 512]])


def to_turned(points):
    return (np.asarray(points) - 256) @ TURN + 400


@pytest.fixture(scope="module")
def upright():
    return np.asarray(Image.open(corpus.photo("astronaut.png")).convert("RGB"))


@pytest.fixture(scope="module")
def turned(upright):
    padded = Image.fromarray(np.pad(upright, ((144, 144), (144, 144), (0, 0))))
    return np.asarray(padded.rotate(-np.degrees(1), Image.BICUBIC))


def test_a_calls_region_stands_in_for_the_readers(upright):
    model, roi = pineon.load(corpus.model("face_detection_short_range.tflite")), (10, 100, 250, 300)
    reader = pineon.vision.load(model, roi=(400, 0, 100, 100))
    np.testing.assert_array_equal(reader(upright, roi=roi).boxes, pineon.vision.load(model, roi=roi)(upright).boxes)
    assert (len(reader(upright, roi=roi).boxes), len(reader(upright).boxes)) == (1, 0)
    for wrong, says in (((0, 0, 600, 9), "outside"), ((0, 0, 0, 9), "empty"), (WHOLE[::-1], "anticlockwise")):
        with pytest.raises(pineon.ShapeError, match=says):
            reader(upright, roi=wrong)


@pytest.mark.parametrize("fit", ["letterbox", "top_left", "stretch"])
def test_points_in_a_turned_region(upright, turned, fit):
    reader = pineon.vision.load(corpus.model("face_detection_short_range.tflite"), fit=fit)
    want, corners = reader(upright, roi=(0, 60, 256, 320)), [(60, 0), (380, 0), (380, 256), (60, 256)]
    for frame in (turned, Frame(np.ascontiguousarray(np.rot90(turned)), rotation=90)):
        got = reader(frame, roi=to_turned(corners))
        np.testing.assert_allclose(got.keypoints[..., :2], to_turned(want.keypoints[..., :2]), atol=2)
        box = to_turned(want.boxes[0, [[0, 1], [2, 1], [2, 3], [0, 3]]])
        np.testing.assert_allclose(got.boxes, [[*box.min(axis=0), *box.max(axis=0)]], atol=3)


def test_a_map_of_a_turned_region(upright, turned):
    reader = pineon.vision.load(corpus.model("selfie_segmentation.tflite"), roi=to_turned(WHOLE))
    got, want = reader(turned).map, reader(upright, roi=WHOLE).map
    x, y = to_turned(np.indices((500, 500)).T + 6.5).astype(int).transpose(2, 0, 1)
    assert np.abs(got[y, x] - want[6:506, 6:506]).mean() < 0.02
    assert got.sum() == pytest.approx(want.sum(), rel=0.03)  # so it is 0 outside
    assert not reader(turned, roi=WHOLE + 5000).map.any()


@pytest.mark.host
@pytest.mark.parametrize(("options", "outside"), [({}, 0), ({"fill": 77}, 77), ({"border": "replicate"}, 200)])
def test_what_the_model_sees_outside_the_frame(options, outside):
    net = Network()
    model = net.model(net.Identity(net.input(2, 3, 4, 8)))
    reader = pineon.vision.load(model, task="raw", normalize="none", **options)
    (seen,) = reader(np.full((4, 4, 3), 200, np.uint8), roi=[(0, 0), (8, 0), (8, 4), (0, 4)]).outputs.values()
    np.testing.assert_array_equal(seen[0], np.broadcast_to([200] * 4 + [outside] * 4, (3, 4, 8)))
