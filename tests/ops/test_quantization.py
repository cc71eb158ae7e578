import pickle

import numpy as np
import pineon
import pytest
from pineon import Quantization
from support.quantized import BYTES, assert_rounds, integers, real, unrounded


def test_quantize_rounds_ties_to_even_and_saturates(isa):
    x = np.array([0.25, 0.75, -0.25, -0.75, 1e30, -1e30, np.inf, -np.inf, np.nan], np.float32)
    assert pineon.quantize(x, Quantization(0.5, 1)).tolist() == [1, 3, 1, -1, 127, -128, 127, -128, 1]
    assert pineon.quantize(x, Quantization(0.5, 9), "uint8").tolist() == [9, 11, 9, 7, 255, 0, 255, 0, 9]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_per_axis_round_trip_of_a_strided_array(isa, axis):
    random = np.random.default_rng(0)
    steps = integers(random, (5, 6, 14), np.uint8)[::-1, :, ::2]
    shape = np.where(np.arange(3) == axis % 3, steps.shape, 1)
    scale, zero = random.uniform(0.1, 1, shape).astype(np.float32), integers(random, shape, np.uint8)
    q = Quantization(scale.ravel(), zero.ravel(), axis)
    values = pineon.dequantize(steps, q)
    np.testing.assert_allclose(values, real(steps, scale, zero), rtol=1e-6)
    out = np.empty(steps.shape, np.uint8)
    assert pineon.quantize(values, q, np.uint8, out=out, threads=2) is out
    assert np.array_equal(out, steps)


@pytest.mark.parametrize("shape", [(), (0, 3), (70001,)])
def test_any_shape(shape):
    x = np.random.default_rng(1).standard_normal(shape).astype(np.float32)
    assert np.array_equal(pineon.quantize(x, Quantization(0.0625), threads=4), np.rint(x * 16))


def test_quantization_is_a_value():
    q = Quantization([0.5, 0.25], 3, axis=0)
    assert q == pickle.loads(pickle.dumps(q)) != Quantization([0.5, 0.25], 3, axis=1)
    assert len({Quantization(0.1), Quantization(np.float32(0.1), np.int8(0))}) == 1
    assert repr(q) == "Quantization(scale=(0.5, 0.25), zero_point=(3, 3), axis=0)"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        *[(lambda s=s: Quantization(s), pineon.ArgumentError, "scale") for s in (0, -1, np.nan, 1e60, "1", [], None)],
        (lambda: Quantization(1, 0.5), pineon.ArgumentError, "zero_point"),
        (lambda: Quantization(1, 2**40), pineon.ArgumentError, "32 bits"),
        (lambda: Quantization([1, 2]), pineon.ArgumentError, "need an axis"),
        (lambda: Quantization([1, 2], [0, 0, 0], 0), pineon.ShapeError, "2 scales but 3"),
        (lambda: Quantization(1, 0, "0"), pineon.ArgumentError, "axis"),
        (lambda: pineon.quantize(np.zeros(2), Quantization(1)), pineon.DTypeError, "astype"),
        (lambda: pineon.quantize(np.zeros(2, "f4"), Quantization(1), "float32"), pineon.DTypeError, "dtype"),
        (lambda: pineon.quantize(np.zeros(2, "f4"), 0.5), pineon.ArgumentError, "pineon.Quantization"),
        (lambda: pineon.quantize(np.zeros(2, "f4"), Quantization(1, 128)), pineon.ArgumentError, "-128..127"),
        (lambda: pineon.dequantize(np.zeros(3, "i1"), Quantization([1, 2], 0, 0)), pineon.ShapeError, "size 3"),
        (lambda: pineon.dequantize(np.zeros(2, "i1"), Quantization([1, 2], 0, 1)), pineon.ShapeError, "axis 1"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


def quantizations(x=(1.0,), w=(1.0,), y=(1.0,)):
    names = ("input_quantization", "weight_quantization", "output_quantization")
    return {name: Quantization(*fields) for name, fields in zip(names, (x, w, y), strict=True)}


@pytest.mark.parametrize("layer", [pineon.Conv2d, pineon.DepthwiseConv2d, pineon.ConvTranspose2d])
def test_a_requantisation_scale_of_one_or_more(isa, layer):
    x, w = np.full((1, 1, 1, 1), 3, np.int8), np.full((1, 1, 1, 1), 2, np.int8)
    assert layer(w, **quantizations(y=(0.5,)))(x).item() == 12


def test_int8_extremes(isa):
    x = np.full((1, 1, 1, 32), -128, np.int8)
    assert pineon.Conv2d(x, **quantizations(y=(8192.0,)))(x).item() == 64


@pytest.mark.parametrize("layer", [pineon.Conv2d, pineon.DepthwiseConv2d])
def test_same_padding_is_the_zero_point(isa, layer):
    x = np.full((1, 2, 2, 8), -127, np.int8)
    w = np.ones((1, 3, 3, 8), np.int8)
    y = layer(w, padding="same", **quantizations(x=(1.0, -128)))(x)
    assert np.unique(y).tolist() == [32 if layer is pineon.Conv2d else 4]


ACTIVATIONS = {
    None: lambda v: v,
    "relu6": lambda v: np.clip(v, 0, 6),
    (-1.3, 2.2): lambda v: np.clip(v, -1.3, 2.2),
    "sigmoid": lambda v: 1 / (1 + np.exp(-v)),
    "silu": lambda v: v / (1 + np.exp(-v)),
    "hard_swish": lambda v: v * np.clip(v / 6 + 0.5, 0, 1),
}


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_linear_with_an_activation(isa, dtype, activation):
    random = np.random.default_rng(2)
    x, w, bias = integers(random, (5, 30), dtype), integers(random, (19, 30), np.int8), np.arange(19, dtype="i4") * 99
    scales, zero = random.uniform(0.001, 0.003, 19), int(np.iinfo(dtype).min) + 110
    layer = pineon.Linear(w, bias, activation=activation, **quantizations((0.05, zero), (scales, 0, 0), (0.04, zero)))
    exact = ACTIVATIONS[activation]((real(x, 1, zero) @ w.T + bias) * 0.05 * scales)
    assert_rounds(layer(x), unrounded(exact, 0.04, zero, dtype))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"x": ([1, 2], 0, 3)}, pineon.ArgumentError, "input_quantization must have one scale"),
        ({"w": ([1, 2], 0, 3)}, pineon.ArgumentError, "along the output channels"),
        ({"w": ([1, 2, 3], 0, 0)}, pineon.ShapeError, "3 scales for 2"),
        ({"y": (1, 200)}, pineon.ArgumentError, "output_quantization is outside int8"),
    ],
)
def test_a_layer_checks_its_quantisations(options, error, words):
    with pytest.raises(error, match=words):
        pineon.Conv2d(np.ones((2, 1, 1, 2), np.int8), **quantizations(**options))(np.ones((1, 1, 1, 2), np.int8))
