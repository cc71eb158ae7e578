"""GridSample and RoiAlign against float64 definitions, and against ONNX Runtime."""

import itertools
import math

import numpy as np
import pytest
from pineon import errors
from support.graphs import run_node
from support.moves import noise
from support.single_nodes import in_onnx_runtime

MODES, BORDERS = ("nearest", "linear", "cubic"), ("zeros", "border", "reflection")


def axis_weights(g, size, mode, border, aligned):
    """For each coordinate, the weight of each position of one axis."""
    at = (g + 1) / 2 * (size - 1) if aligned else ((g + 1) * size - 1) / 2
    taps = np.arange(-4 * size - 4, 4 * size + 4)
    d = np.abs(at[..., None] - taps)
    weights = {
        "nearest": taps == np.rint(at)[..., None],
        "linear": np.maximum(1 - d, 0),
        "cubic": np.where(d < 1, 1.25 * d**3 - 2.25 * d**2 + 1, np.where(d < 2, -0.75 * (d - 1) * (d - 2) ** 2, 0)),
    }[mode]
    pad = {"zeros": "constant", "border": "edge", "reflection": "reflect" if aligned else "symmetric"}[border]
    return weights @ (np.pad(np.arange(1, size + 1), (4 * size + 4, 3 * size + 4), pad)[:, None] == np.r_[1 : size + 1])


@pytest.mark.parametrize(("mode", "border", "aligned"), list(itertools.product(MODES, BORDERS, (0, 1))))
def test_grid_sample(mode, border, aligned):
    rng = np.random.default_rng(0)
    for channels, size, points in [(3, (5, 7), (9, 11)), (21, (4,), (6,)), (2, (3, 1, 4), (2, 2, 3))]:
        x = noise(rng, (2, channels, *size), "f4")
        grid = rng.uniform(-2.5, 2.5, (2, *points, len(size))).astype("f4")
        flat = grid.astype("f8").reshape(2, -1, len(size))
        expected = x[:, :, None]
        for axis, length in enumerate(size):
            weights = axis_weights(flat[..., -1 - axis], length, mode, border, aligned)
            expected = (expected * weights.reshape(2, 1, -1, length, *[1] * (len(size) - axis - 1))).sum(3)
        y = run_node("GridSample", x, grid, mode=mode, padding_mode=border, align_corners=aligned)
        np.testing.assert_allclose(y, expected.reshape(2, channels, *points), atol=3e-5)


@pytest.mark.parametrize("border", BORDERS)
def test_a_wild_grid_stays_in_the_image(border):
    grid = np.array([np.nan, np.inf, -np.inf, 1e30], np.float32).repeat(2).reshape(1, 2, 2, 2)
    y = run_node("GridSample", np.ones((1, 3, 3, 1), np.float32), grid, padding_mode=border, layout="NHWC")
    assert (y == (border != "zeros")).all()


def roi_bin(image, starts, lengths, ratio, mode):
    def samples(start, length, size):
        count = ratio or math.ceil(length)
        for at in start + (np.arange(count) + 0.5) * length / max(count, 1):
            inside, at = -1 <= at <= size, min(max(at, 0), size - 1)
            yield [(int(at), inside * (1 - at % 1)), (min(int(at) + 1, size - 1), inside * (at % 1))]

    pairs = list(itertools.product(*map(samples, starts, lengths, image.shape[1:])))
    terms = [image[:, r, c] * (u * v) for rows, columns in pairs for r, u in rows for c, v in columns]
    if not terms:
        return np.zeros(len(image))
    return np.sum(terms, 0) / len(pairs) if mode == "avg" else np.max(terms, 0)


REGIONS = np.array([[1.1, 2.3, 15.2, 12.1], [-9.3, -6.1, 35.2, 24.7], [4.2, 4.2, 4.2, 4.9]], np.float32)
ROI_OPTIONS = list(itertools.product(("avg", "max"), (0, 2), ("half_pixel", "output_half_pixel")))


@pytest.mark.parametrize(("mode", "ratio", "coordinates"), ROI_OPTIONS)
def test_roi_align(mode, ratio, coordinates):
    x, images = noise(np.random.default_rng(1), (2, 19, 8, 9), "f4"), np.array([1, 0, 1])
    options = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": coordinates}
    y = run_node("RoiAlign", x, REGIONS, images, output_height=2, output_width=3, spatial_scale=0.5, **options)
    for n, *place in np.ndindex(3, 2, 3):
        first, last = REGIONS[n].astype("f8").reshape(2, 2)[:, ::-1] * 0.5 - 0.5 * (coordinates == "half_pixel")
        lengths = np.maximum(last - first, coordinates != "half_pixel") / (2, 3)
        expected = roi_bin(x[images[n]], first + lengths * place, lengths, ratio, mode)
        np.testing.assert_allclose(y[n, :, place[0], place[1]], expected, atol=2e-5)


def test_a_vast_region_costs_only_the_image():
    x, regions = np.full((1, 1, 4, 4), 1e12, np.float32), np.array([[-1e6, -1e6, 1e6, 1e6]], np.float32)
    assert run_node("RoiAlign", x, regions, np.array([0])).item() == pytest.approx(36 / 4, rel=0.35)


@pytest.mark.parametrize(("corner", "image", "message"), [(np.nan, 0, "not finite"), (1, 1, "out of range")])
def test_a_bad_region_is_refused(corner, image, message):
    with pytest.raises(errors.Error, match=message):
        run_node("RoiAlign", np.ones((1, 1, 4, 4), "f4"), np.array([[0, 0, 2, corner]], "f4"), np.array([image]))


@pytest.mark.host
def test_onnx_runtime_agrees():
    rng = np.random.default_rng(2)
    x, grid = noise(rng, (2, 5, 8, 9), "f4"), rng.uniform(-2, 2, (2, 6, 7, 2)).astype("f4")
    cases = [
        ("GridSample", [x, grid], {"mode": mode, "padding_mode": border, "align_corners": aligned})
        for mode, border, aligned in itertools.product(MODES, BORDERS, (0, 1))
    ]
    for mode, ratio, coordinates in ROI_OPTIONS:
        options = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": coordinates}
        cases.append(("RoiAlign", [x, REGIONS, np.array([1, 0, 1])], {"output_height": 3, **options}))
    for op, inputs, attributes in cases:
        expected = in_onnx_runtime(op, *inputs, **attributes)
        np.testing.assert_allclose(run_node(op, *inputs, **attributes), expected, atol=3e-5, err_msg=str(attributes))
