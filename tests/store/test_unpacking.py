"""A packed layer is its weights' only copy, so each kernel's packing must give them back."""

import numpy as np
import pytest
from pineon.native.base import TensorType
from pineon.native.layers import Requantization, conv2d
from pineon.native.products import narrow_linear

ROUNDED, EXACT = 1, 2
LAYERS = {  # the input's and the output's height and width, the weights' shape, and options
    "1x1": ((3, 3), (3, 3), (37, 1, 1, 29), {}),
    "one row": ((1, 1), (1, 1), (37, 1, 1, 29), {}),
    "3x3": ((5, 5), (3, 3), (21, 3, 3, 13), {"algorithm": "direct"}),
    "first layer": ((9, 9), (4, 4), (16, 3, 3, 3), {"stride": (2, 2)}),
    "grouped": ((5, 5), (3, 4), (18, 3, 2, 5), {"groups": 3}),
    "transposed": ((3, 3), (7, 7), (11, 3, 3, 9), {"stride": (2, 2), "transposed": True}),
}


def layer(name, weights, dtype, **more):
    source, result, _, options = LAYERS[name]
    x = TensorType((1, *source, weights.shape[3] * options.get("groups", 1)), np.dtype(dtype))
    return conv2d(x, TensorType((1, *result, len(weights)), x.dtype), weights, None, **options, **more)


def normal(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize("name", LAYERS)
def test_float_weights_come_back_bit_for_bit(isa, name):
    weights = normal(LAYERS[name][2])
    packed = layer(name, weights, np.float32)
    assert packed.recall == EXACT
    assert packed.unpack("weights").tobytes() == weights.tobytes()


@pytest.mark.parametrize("name", LAYERS)
def test_half_weights_come_back_rounded(isa, name):
    if isa.isa != "neon-v8.2":
        pytest.skip("these kernels compute in float32 only")
    weights = normal(LAYERS[name][2])
    packed = layer(name, weights, np.float16)
    assert packed.recall == ROUNDED
    np.testing.assert_array_equal(packed.unpack("weights").reshape(weights.shape), weights.astype(np.float16))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(("dtype", "zero"), [(np.int8, 0), (np.uint8, 131), (np.uint8, 128)])
def test_8_bit_weights_come_back_bit_for_bit(isa, name, dtype, zero):
    shape = LAYERS[name][2]
    weights = np.random.default_rng(0).integers(0, 256, shape, np.uint8).view(dtype)
    ending = Requantization(np.full(shape[0], 0.01, np.float32), 3, np.full(shape[0], zero, np.int32), 0, 0, 100)
    packed = layer(name, weights, dtype, finish=ending)
    assert packed.recall == EXACT
    assert packed.unpack("weights").tobytes() == weights.tobytes()


@pytest.mark.parametrize(
    ("algorithm", "kernel", "stride"),
    [*((tile, (3, 3), 1) for tile in ("1x2", "2x2", "2x4", "4x4")), *(("signal", (1, n), 1) for n in (3, 5, 7, 11))],
)
def test_winograds_weights_come_back_to_rounding(isa, algorithm, kernel, stride):
    weights, f32 = normal((24, *kernel, 16)), np.dtype(np.float32)
    x, y = TensorType((1, kernel[0], 40, 16), f32), TensorType((1, 1, 41 - kernel[1], 24), f32)
    packed = conv2d(x, y, weights, None, algorithm=algorithm, stride=(stride, stride))
    assert packed.recall == ROUNDED and "winograd" in packed.packed.format
    np.testing.assert_allclose(packed.unpack("weights").reshape(weights.shape), weights, rtol=0, atol=2e-6)


def test_float32_weights_that_are_held_as_halves_come_back_bit_for_bit(isa):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    weights, f32 = np.where(np.isnan(halves), 0, halves).astype(np.float32), np.dtype(np.float32)
    x = TensorType((1, 1, 256), f32)
    for given in (weights, weights.T):
        packed = narrow_linear(x, x, given)
        assert packed.packed.bytes.tobytes() == narrow_linear(x, x, given.astype(np.float16)).packed.bytes.tobytes()
        assert packed.unpack("weights").tobytes() == given.tobytes()
