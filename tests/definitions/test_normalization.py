import numpy as np
import pytest
from pineon.errors import ShapeError
from support.graphs import run_node
from support.numbers import FLOATS, assert_close, sample

each_float = pytest.mark.parametrize("dtype", FLOATS)
each_layout = pytest.mark.parametrize("layout", ["NCHW", "NHWC"])


def standardized(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def run_in(layout, op, x, *parameters, **attributes):
    """Takes and gives NCHW."""
    if layout == "NCHW":
        return run_node(op, x, *parameters, **attributes)
    return np.moveaxis(run_node(op, np.moveaxis(x, 1, -1).copy(), *parameters, layout=layout, **attributes), -1, 1)


def channel_parameters(count, channels, dtype):
    return [abs(sample(channels, dtype, seed + 1)) for seed in range(count)]


def planes(parameters):
    return [each.astype(np.float64)[:, None, None] for each in parameters]


@each_float
@each_layout
def test_batch_norm(dtype, layout):
    x, parameters = sample((2, 6, 5, 7), dtype), channel_parameters(4, 6, dtype)
    scale, bias, mean, variance = planes(parameters)
    expected = (x - mean) / np.sqrt(variance + 0.01) * scale + bias
    for constant in [(), (1, 2, 3, 4)]:
        actual = run_in(layout, "BatchNormalization", x, *parameters, constant=constant, epsilon=0.01)
        assert_close(actual, expected, dtype)


def test_batch_norm_in_training():
    x, parameters = sample((2, 3, 4, 5)), channel_parameters(4, 3, np.float32)
    y, mean, variance = run_node("BatchNormalization", x, *parameters, outputs=3, training_mode=1, momentum=0.75)
    scale, bias = planes(parameters[:2])
    assert_close(y, standardized(x, (0, 2, 3)) * scale + bias, np.float32)
    assert_close(mean, 0.75 * parameters[2] + 0.25 * x.mean((0, 2, 3)), np.float32)
    assert_close(variance, 0.75 * parameters[3] + 0.25 * x.var((0, 2, 3)), np.float32)


@each_float
@each_layout
def test_instance_and_group_norm(dtype, layout):
    x, parameters = sample((2, 6, 5, 7), dtype), channel_parameters(2, 6, dtype)
    scale, bias = planes(parameters)
    assert_close(run_in(layout, "InstanceNormalization", x, *parameters), standardized(x, (2, 3)) * scale + bias, dtype)
    for groups in (1, 3):
        expected = standardized(x.reshape(2, groups, -1), 2).reshape(x.shape) * scale + bias
        assert_close(run_in(layout, "GroupNormalization", x, *parameters, num_groups=groups), expected, dtype)


def test_group_norm_with_parameters_for_each_group():
    x, parameters = sample((2, 6, 5, 7)), channel_parameters(2, 3, np.float32)
    scale, bias = planes(parameters)
    expected = standardized(x.reshape(2, 3, 10, 7), (2, 3)) * scale + bias
    assert_close(run_node("GroupNormalization", x, *parameters, num_groups=3), expected.reshape(x.shape), np.float32)


def test_variance_is_taken_about_the_mean():
    x, ones = sample((1, 2, 300)) + np.float32(1000), np.ones(300, np.float32)
    assert_close(run_node("LayerNormalization", x, ones), standardized(x, 2), np.float32, slack=10)
    assert_close(run_node("InstanceNormalization", x, ones[:2], 0 * ones[:2]), standardized(x, 2), np.float32, slack=10)


@each_float
@pytest.mark.parametrize(("axis", "weights"), [(-1, (19,)), (1, (5, 19)), (1, (5, 1)), (0, (19,)), (2, (3, 1, 19))])
def test_layer_and_rms_norm(dtype, axis, weights):
    x, scale, bias = sample((3, 5, 19), dtype), sample(weights, dtype, 1), sample(weights, dtype, 2)
    wide, axes = x.astype(np.float64), tuple(range(axis % 3, 3))
    y, mean, inverse = run_node("LayerNormalization", x, scale, bias, axis=axis, outputs=3)
    assert_close(y, standardized(x, axes) * scale + bias, dtype)
    assert_close(mean, wide.mean(axes, keepdims=True), np.float32)
    assert_close(inverse, (wide.var(axes, keepdims=True) + 1e-5) ** -0.5, np.float32)
    expected = wide / np.sqrt((wide**2).mean(axes, keepdims=True) + 0.5) * scale
    assert_close(run_node("RMSNormalization", x, scale, axis=axis, epsilon=0.5), expected, dtype)


@each_float
def test_lp_and_mean_variance_norm(dtype):
    x = sample((2, 3, 4, 5), dtype)
    x[0, :, 0, 0] = 0
    for p in (1, 2):
        norm = np.linalg.norm(x.astype(np.float64), p, axis=1, keepdims=True)
        assert_close(run_node("LpNormalization", x, axis=1, p=p), x / np.maximum(norm, 1e-30), dtype)
    assert_close(run_node("MeanVarianceNormalization", x, epsilon=0.0), standardized(x, (0, 2, 3), 0), dtype)


@each_float
@each_layout
@pytest.mark.parametrize("size", [1, 4, 5, 100])
def test_local_response_norm(dtype, layout, size):
    x = sample((1, 23, 4, 5), dtype)
    squares = x.astype(np.float64) ** 2
    sums = np.stack([squares[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1].sum(1) for c in range(23)], 1)
    actual = run_in(layout, "LRN", x, size=size, alpha=0.5, beta=0.6, bias=2.0)
    assert_close(actual, x / (2 + 0.5 / size * sums) ** 0.6, dtype)


def test_empty_batch():
    x, parameters = sample((0, 4, 3, 3)), channel_parameters(2, 4, np.float32)
    assert run_node("GroupNormalization", x, *parameters, num_groups=2).shape == x.shape
    assert run_node("LayerNormalization", x, sample(3)).shape == x.shape


def test_bad_input():
    x, parameters = sample((1, 6, 2, 2)), channel_parameters(4, 6, np.float32)
    with pytest.raises(ShapeError, match=r"variance has shape \(5,\), but the input has 6 channels"):
        run_node("BatchNormalization", x, *parameters[:3], sample(5))
    with pytest.raises(ShapeError, match="4 groups"):
        run_node("GroupNormalization", x, *parameters[:2], num_groups=4)
    with pytest.raises(ShapeError, match="do not broadcast"):
        run_node("LayerNormalization", x, sample(3))
    with pytest.raises(ShapeError, match="size"):
        run_node("LRN", x, size=0)
