"""Layers keep their own weights, serve any input shape, and can be shared and pickled."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pineon
import pytest
from support import array_oracles as oracles
from support.array_cases import Cases, in_layout, transposed_weights
from support.array_oracles import assert_close, assert_same

UNIT, PADS = (1, 1), ((1, 1), (1, 1))
# The weights' shape, the options, and the definition.
LAYERS = {
    "Conv2d": ((6, 3, 3, 3), {"padding": 1, "groups": 2}, lambda x, w: oracles.conv(x, w, UNIT, UNIT, PADS, 2)),
    "DepthwiseConv2d": (
        (1, 3, 3, 6),
        {"padding": 1},
        lambda x, w: oracles.conv(x, w.swapaxes(0, 3), UNIT, UNIT, PADS, 6),
    ),
    "ConvTranspose2d": (
        (6, 3, 3, 6),
        {"padding": 1},
        lambda x, w: oracles.conv_transpose(x, w, UNIT, UNIT, UNIT, x.shape[1:3], 1),
    ),
    "Linear": ((6, 6), {}, lambda x, w: x.astype(np.float64) @ w.T),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_keeps_its_own_weights_through_many_shapes_and_a_pickle(name):
    shape, options, definition = LAYERS[name]
    cases = Cases(name)
    w, bias = cases.floats(*shape), cases.floats(6)
    given = w.copy(), bias.copy()
    layer = getattr(pineon, name)(*given, activation="relu", **options)
    for array in given:
        array[...] = np.nan
    inputs = [cases.floats(1, size, 3, 6) for size in (*range(1, 13), 1, 1)]
    results = [layer(x) for x in inputs]
    for x, y in zip(inputs, results, strict=True):
        assert_close(y, np.maximum(definition(x, w) + bias, 0))
    assert_same(pickle.loads(pickle.dumps(layer))(inputs[5]), results[5])


def test_threads_share_a_layer_while_it_plans():
    cases = Cases(0)
    w, inputs = cases.floats(8, 4, 3, 3), [cases.floats(1, 4, size, 9) for size in range(3, 15)]
    expected = [pineon.conv2d(x, w, layout="NCHW", threads=1) for x in inputs]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(pineon.Conv2d(w, layout="NCHW"), inputs * 5))
    for actual, wanted in zip(results, expected * 5, strict=True):
        assert_same(actual, wanted)


def test_a_known_shape_does_not_let_a_wrong_dtype_through():
    layer, x = pineon.Linear(np.ones((2, 3), np.float32)), np.ones(3, np.float32)
    assert layer(x).tolist() == [3, 3]
    with pytest.raises(pineon.DTypeError):
        layer(x.astype(np.int32))


@pytest.mark.parametrize(("dtype", "activation"), [("int8", "relu"), ("uint8", "relu"), ("int8", "hard_swish")])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_quantised_layer_takes_scales_along_its_own_output_axis(name, layout, dtype, activation):
    shape, options, definition = LAYERS[name]
    cases, middle = Cases(name), 128 * (dtype == "uint8")
    x, w, bias = cases.array(dtype, 2, 5, 4, 6), cases.array("int8", *shape), cases.array("int32", 6) * 50
    scales = np.linspace(0.001, 0.004, 6, dtype=np.float32)
    real = (definition(x.astype(np.float64) - (middle + 3), w) + bias) * 0.5 * scales
    expected = np.clip(np.rint(oracles.ACTIVATIONS[activation](real) / 0.75) + middle - 20, middle - 128, middle + 127)
    axis = 3 if name == "DepthwiseConv2d" else 0
    if layout == "NCHW" and name != "Linear":
        x, expected, options = in_layout(x, layout), in_layout(expected, layout), {**options, "layout": layout}
        transposed = name == "ConvTranspose2d"
        w, axis = (transposed_weights(w, 1, layout), 1) if transposed else (in_layout(w.swapaxes(0, axis), layout), 0)
    layer = getattr(pineon, name)(
        w,
        bias,
        activation=activation,
        input_quantization=pineon.Quantization(0.5, middle + 3),
        weight_quantization=pineon.Quantization(scales, axis=axis),
        output_quantization=pineon.Quantization(0.75, middle - 20),
        **options,
    )
    actual = pickle.loads(pickle.dumps(layer))(x)
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    assert np.abs(actual - expected).max() <= 1


def test_nchw_images_larger_than_the_cache():
    cases = Cases(0)
    x, w = cases.floats(2, 150, 130, 16), cases.floats(1, 2, 1, 16)
    layer = pineon.DepthwiseConv2d(w, layout="NCHW", weight_layout="NHWC")
    for threads in (1, 3):
        assert_close(
            layer(in_layout(x, "NCHW"), threads=threads), in_layout(x[:, :-1] * w[0, 0] + x[:, 1:] * w[0, 1], "NCHW")
        )


def test_a_repeated_call_plans_nothing_and_sees_changed_weights(monkeypatch):
    x, w = np.ones((1, 6, 6, 2), np.float32), np.ones((3, 1, 1, 2), np.float32)
    calls = [
        lambda: pineon.conv2d(x, w), lambda: pineon.max_pool2d(x, 2), lambda: pineon.avg_pool2d(x, [2, 3]),
        lambda: pineon.resize(x, 3), lambda: pineon.matmul(x, w[:, 0, 0].T), lambda: pineon.space_to_depth(x, 2),
        lambda: pineon.im2col(x, 3), lambda: pineon.quantize(x, pineon.Quantization(0.5, 1)),
    ]  # fmt: skip
    first = [call() for call in calls]
    with monkeypatch.context() as patch:
        patch.delattr("pineon.ops.routine._session")
        for call, y in zip(calls, first, strict=True):
            assert_same(call(), y)
    w *= 2
    assert_same(calls[0](), 2 * first[0])
    with pytest.raises(pineon.Error):
        pineon.max_pool2d(x, 2.0)
