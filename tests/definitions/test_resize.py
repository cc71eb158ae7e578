import itertools

import numpy as np
import pineon
import pytest
from support.graphs import run_node
from support.networks import Network
from support.other_sizes import counted_traces
from support.resizing import resized

COORDINATES = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")


def resize(x, roi=None, scales=None, sizes=None, **attributes):
    given = [
        None if values is None else np.array(values, dtype)
        for values, dtype in ((roi, np.float32), (scales, np.float32), (sizes, np.int64))
    ]
    return run_node("Resize", x, *given, constant=(1, 2, 3), **attributes)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (range(20), {"sizes": [6]}, [1, 4, 8, 11, 14, 18]),
        ([0, 1, 2], {"scales": [1.5], "mode": "linear"}, [0, 0.5, 7 / 6, 11 / 6]),
        ([0, 1, 2], {"sizes": [4], "mode": "linear"}, [0, 0.625, 1.375, 2]),
        (range(10), {"scales": [0.7], "nearest_mode": "ceil"}, [1, 2, 4, 5, 6, 8, 9]),
        (range(4), {"sizes": [2], "coordinate_transformation_mode": "tf_half_pixel_for_nn"}, [1, 3]),
    ],
)
def test_known_rows(values, options, expected, axis):
    x = np.expand_dims(np.array(values, np.float32), 1 - axis)
    np.testing.assert_allclose(resize(x, axes=[axis], **options).ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, np.int8, np.int32])
def test_linear_in_either_layout(dtype):
    x = np.random.default_rng(0).integers(0, 120, (2, 3, 4, 21)).astype(dtype)
    want, tolerance = resized(x, (7, 9)), 1e-4 if x.dtype.kind == "f" else 1
    got = resize(x, sizes=[2, 7, 9, 21], mode="linear")
    assert got.dtype == dtype
    np.testing.assert_allclose(got, want, atol=tolerance)
    planes = resize(x.transpose(0, 3, 1, 2), sizes=[7, 9], axes=[-2, -1], mode="linear")
    np.testing.assert_allclose(planes.transpose(0, 2, 3, 1), want, atol=tolerance)


@pytest.mark.parametrize("dtype", [bool, np.float16, np.int64])
def test_nearest_takes_any_dtype(dtype):
    x = np.random.default_rng(0).integers(0, 3, (1, 3, 20, 2)).astype(dtype)
    np.testing.assert_array_equal(resize(x, scales=[1, 2, 3, 1]), x.repeat(2, 1).repeat(3, 2), strict=True)


def reference(x, inputs, attributes):
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    names = [name if name in inputs else "" for name in ("roi", "scales", "sizes")]
    feeds = {name: np.array(values, np.int64 if name == "sizes" else np.float32) for name, values in inputs.items()}
    node = helper.make_node("Resize", ["x", *names], ["y"], **attributes)
    values = [helper.make_empty_tensor_value_info(name) for name in ("y", "x", *feeds)]
    model = helper.make_model(helper.make_graph([node], "resize", values[1:], values[:1]))
    return ReferenceEvaluator(model).run(None, {"x": x, **feeds})[0]


@pytest.mark.host
@pytest.mark.parametrize("coordinates", [*COORDINATES, "tf_crop_and_resize"])
def test_against_onnx_reference(coordinates):
    pytest.importorskip("onnx")
    rng = np.random.default_rng(len(coordinates))
    methods = [{"nearest_mode": name} for name in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")]
    methods += [
        {"mode": mode, "antialias": antialias, "exclude_outside": exclude, "cubic_coeff_a": -0.5}
        for mode, antialias, exclude in itertools.product(("linear", "cubic"), (0, 1), (0, 1))
    ]
    for method, policy in itertools.product(methods, ("scales", "stretch", "not_larger", "not_smaller")):
        rank = int(rng.integers(1, 6))
        x = rng.standard_normal(rng.choice([4, 8], rank)).astype(np.float32)  # powers of two keep ties exact
        axes = rng.permutation(rank)[: rng.integers(1, 4)].tolist()
        attributes = {"mode": "nearest", "coordinate_transformation_mode": coordinates, "axes": axes, **method}
        if policy == "scales":
            inputs = {"scales": rng.choice([0.3125, 0.5, 1.125, 2], len(axes))}
        else:
            inputs = {"sizes": rng.choice([2, 4, 16] if "mode" not in method else [2, 3, 7, 11], len(axes))}
            attributes["keep_aspect_ratio_policy"] = policy
        if coordinates == "tf_crop_and_resize":
            inputs["roi"] = rng.choice([-0.25, 0.125, 0.375, 0.75, 1.25], 2 * len(axes))
            attributes["extrapolation_value"] = 10.0
        got, want = resize(x, **inputs, **attributes), reference(x, inputs, attributes)
        np.testing.assert_allclose(got, want, atol=2e-5, err_msg=f"{x.shape} {inputs} {attributes}")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "exactly one"),
        ({"scales": [1, 2], "sizes": [2, 2]}, "exactly one"),
        ({"scales": [2]}, "2 values"),
        ({"scales": [1, 0]}, "positive"),
        ({"scales": [1, np.nan]}, "range"),
        ({"sizes": [2, -1]}, "range"),
        ({"sizes": [2, 2], "axes": [1, -1]}, "distinct"),
    ],
)
@pytest.mark.host
def test_inconsistent_nodes(options, words):
    with pytest.raises(pineon.Error, match=words):
        resize(np.zeros((2, 2), np.float32), **options)


@pytest.mark.parametrize("divisor", [3, 7, 25, 300])
def test_shrinking_by_a_whole_factor_gives_float32s_size(divisor):
    net, scale = Network(), np.float32(1 / divisor)
    net.Resize(net.input(1), "", np.array([scale]))
    model = net.model(shapes=[(None,)])
    with counted_traces() as programs:
        for size in (n * divisor + more for n in (5, 13, 127, 1000) for more in (-1, 0, 1)):
            assert model(np.zeros(size, np.float32)).size == int(np.float32(size) * scale)
    assert len(programs) == 1
