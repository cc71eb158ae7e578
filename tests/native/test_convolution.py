"""The native convolutions, with every epilogue, against float64 definitions."""

import numpy as np
import pytest
from pineon import _native
from pineon.native import layers
from pineon.native.base import TensorType
from support import guard
from support.native_layers import FUNCTIONS, Layer, random_layer


def float_types():
    return [(np.float32, 1e-4)] + [(np.float16, 3e-2)] * (_native.cpu()[0] == "neon-v8.2")


def check(layer, dtype, tolerance):
    operator, inputs = layer.operator(dtype), layer.inputs(dtype)
    (result,) = guard.run(operator, *inputs)
    expected = layer.expected(*inputs)
    assert np.abs(result - expected).max() <= tolerance * max(np.abs(expected).max(), 1), layer.describe()
    return operator


@pytest.mark.parametrize(
    "kind", ["dense", "pointwise", "first", "grouped", "depthwise", "transposed", "depthwise transposed"]
)
def test_random_layers(isa, kind):
    random = np.random.default_rng(len(kind))
    for dtype, tolerance in float_types():
        for _ in range(25):
            check(random_layer(random, kind), dtype, tolerance)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("residual", ["none", "before", "after"])
def test_epilogues(isa, function, residual):
    random = np.random.default_rng(1)
    for dtype, tolerance in float_types():
        for kind in ("pointwise", "grouped", "depthwise"):
            check(random_layer(random, kind, function=function, residual=residual), dtype, tolerance)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)])
def test_sliding_depthwise_over_several_blocks_of_columns(isa, kernel, stride):
    random = np.random.default_rng(kernel)
    for dtype, tolerance in float_types():
        layer = random_layer(random, "depthwise", size=(9, 45), kernel=(kernel,) * 2, stride=(stride,) * 2, channels=19)
        check(layer, dtype, tolerance)


@pytest.mark.parametrize(("groups", "width"), [(40, 21), (2, 140)])
def test_groups_whose_weights_take_several_chunks(isa, groups, width):
    random = np.random.default_rng(groups)
    weights = random.standard_normal((groups * width, 3, 3, width), np.float32) / width
    shape = (1, 3, 7, groups * width)
    check(Layer(shape, shape, weights, weights[:, 0, 0, 0].copy(), before=(1, 1), groups=groups), np.float32, 1e-4)


def test_depthwise_larger_than_the_cache(isa):
    layer = random_layer(
        np.random.default_rng(5), "depthwise", size=(90, 30), kernel=(3, 3), stride=(1, 1), channels=40, batch=2
    )
    check(layer, np.float32, 1e-4)


def test_depthwise_whose_output_shares_cache_sets_with_its_input(isa):
    """Both guarded arrays begin on a page, which makes the A72's plan put each row together in scratch."""
    _native.assume_cpu(_native.cpu()[0], "cortex-a72")
    layer = random_layer(np.random.default_rng(5), "depthwise", size=(9, 12), kernel=(3, 3), stride=(1, 1), channels=64)
    check(layer, np.float32, 1e-4)


@pytest.mark.parametrize("tile", ["1x2", "2x2", "2x4", "4x4", "strided"])
def test_winograd(isa, tile):
    random, stride = np.random.default_rng(4), (2, 2) if tile == "strided" else (1, 1)
    for dtype, tolerance in float_types():
        for finish in [{}, {"residual": "before"}, {"function": "silu", "residual": "after"}] * 2:
            channels, outputs = (8 * random.integers(1, 10, 2)).tolist()
            layer = random_layer(
                random, "dense", kernel=(3, 3), stride=stride, channels=channels, outputs=outputs, **finish
            )
            layer.algorithm = tile
            assert check(layer, dtype, tolerance).kernels[0].startswith(f"winograd/{tile}/")
            layer.algorithm = f"{tile} in passes"
            check(layer, dtype, tolerance)


@pytest.mark.parametrize(("size", "channels", "outputs"), [((23, 30), 16, 40), ((6, 5), 264, 200)])
def test_winograd_in_passes_gives_the_bits_of_blocks(isa, size, channels, outputs):
    window = {"kernel": (3, 3), "stride": (1, 1), "function": "silu", "residual": "before"}
    layer = random_layer(
        np.random.default_rng(6), "dense", size=size, channels=channels, outputs=outputs, batch=2, **window
    )
    layer.algorithm = "2x4"
    inputs = layer.inputs(np.float32)
    (in_blocks,) = guard.run(check(layer, np.float32, 1e-4), *inputs)
    layer.algorithm = "2x4 in passes"
    for threads in (1, 4):
        assert guard.run(layer.operator(np.float32), *inputs, threads=threads)[0].tobytes() == in_blocks.tobytes()


def test_inputs_too_long_for_the_first_level_cache(isa):
    random = np.random.default_rng(2)
    for dtype, tolerance in float_types():
        check(random_layer(random, "pointwise", size=(3, 5), channels=531, outputs=70), dtype, tolerance)


@pytest.mark.parametrize("transpose_b", [False, True])
def test_matmul_broadcasts(isa, transpose_b):
    random = np.random.default_rng(3)
    for dtype, tolerance in float_types():
        a, b = (random.standard_normal(shape).astype(dtype) for shape in [(2, 1, 11, 13), (1, 3, 13, 21)])
        expected = a.astype(np.float64) @ b
        b = np.ascontiguousarray(b.swapaxes(2, 3)) if transpose_b else b
        y = TensorType(expected.shape, a.dtype)
        (result,) = guard.run(layers.matmul(TensorType.of(a), TensorType.of(b), y, transpose_b=transpose_b), a, b)
        assert np.abs(result - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize("function", layers.FUNCTIONS_IN_REGISTERS)
def test_a_residual_of_fewer_channels_is_as_if_padded_with_zeros(isa, function):
    random = np.random.default_rng(2)
    for dtype, _ in float_types():
        for _ in range(30):
            width, depth, outputs = (int(n) for n in random.integers(1, (40, 20, 60)))
            kept, order = int(random.integers(1, outputs + 1)), str(random.choice(["before", "after"]))
            x, added = (random.standard_normal((1, 2, width, n)).astype(dtype) for n in (depth, outputs))
            added[..., kept:] = 0
            weights, slopes = (random.standard_normal(shape, np.float32) for shape in ((outputs, 1, 1, depth), outputs))
            finish = layers.Epilogue(function, residual=order, slopes=slopes)
            types = TensorType.of(x), TensorType.of(added)
            (whole,) = guard.run(layers.conv2d(*types, weights, None, finish=finish), x, added)
            short = layers.conv2d(*types, weights, None, finish=finish, residual_channels=kept)
            np.testing.assert_array_equal(guard.run(short, x, added[..., :kept].copy())[0], whole)


@pytest.mark.parametrize(("function", "groups"), [("silu", 1), ("none", 2), ("none", 8)])
def test_other_layers_refuse_a_residual_of_fewer_channels(function, groups):
    x, weights = TensorType((1, 2, 2, 8), np.dtype(np.float32)), np.ones((8, 1, 1, 8 // groups), np.float32)
    finish = layers.Epilogue(function, residual="before")
    with pytest.raises(ValueError, match="residual"):
        layers.conv2d(x, x, weights, None, groups=groups, finish=finish, residual_channels=4)
