"""Steps that go band by band give the bytes that they give whole, and those are the right ones."""

import itertools

import numpy as np
import pytest
from pineon.native import pooling
from pineon.native.base import Plan, TensorType
from pineon.shapes.windows import Window
from support.chains import fuse_chain, fuse_chains
from support.native_layers import random_layer
from support.resizing import resize_operator
from support.steps import Operand, Step

INPUT, OUTPUT = 0, 1


def sequence(random, size, channels, recipes, batch=1):
    layers = []
    for kind, options in recipes:
        algorithm = options.pop("algorithm", None)
        layers.append(random_layer(random, kind, size=size, channels=channels, batch=batch, **options))
        layers[-1].algorithm = algorithm
        *size, channels = layers[-1].output_shape[1:]
    return layers


def steps_of(layers):
    buffers = [INPUT, *range(2, len(layers) + 1), OUTPUT]
    return [
        Step(layer.operator(), (Operand(buffers[n]),), (Operand(buffers[n + 1]),)) for n, layer in enumerate(layers)
    ]


def run(steps, x, threads):
    places, place_bytes = 16, 1 << 21
    y = np.full(steps[-1].operator.outputs[0][0], np.nan if x.dtype.kind == "f" else 99, x.dtype)
    Plan(steps, 2, [], [n * place_bytes for n in range(places)], places * place_bytes, threads).run(x, y)
    return y


def check(steps, x, expected, bands, threads=(1, 2, 3, 4), slabs=False, strips=(1, 3)):
    whole = run(steps, x, 1)
    assert np.abs(whole - expected).max() <= 1e-4 * np.abs(expected).max()
    for count in threads:
        assert run(steps, x, count).tobytes() == whole.tobytes()
        for band, across in itertools.product(bands, strips):
            chain = fuse_chain(steps, band, slabs=slabs, strips=min(across, whole.shape[2]))
            assert run([chain], x, count).tobytes() == whole.tobytes(), (band, across, count)


def check_layers(layers, bands, **options):
    expected = x = layers[0].inputs()[0]
    for layer in layers:
        expected = layer.expected(expected)
    check(steps_of(layers), x, expected, bands, **options)


@pytest.mark.parametrize("stride", [1, 2])
def test_inverted_block_at_every_band_height_and_thread_count(isa, stride):
    recipes = [
        ("pointwise", {"outputs": 36}),
        ("depthwise", {"kernel": (3, 3), "stride": (stride,) * 2}),
        ("pointwise", {}),
    ]
    layers = sequence(np.random.default_rng(0), (11, 13), 8, recipes)
    check_layers(layers, range(1, layers[-1].output_shape[1] + 1))


@pytest.mark.parametrize("tile", ["1x2", "2x2", "2x4", "4x4"])
def test_winograd_tiles_are_anchored_at_each_image(tile):
    winograd = {"kernel": (3, 3), "stride": (1, 1), "outputs": 8, "algorithm": tile}
    recipes = [("pointwise", {"outputs": 8}), ("dense", {**winograd}), ("dense", {**winograd}), ("pointwise", {})]
    check_layers(sequence(np.random.default_rng(1), (9, 18), 8, recipes, batch=2), (1, 3, 8))


@pytest.mark.parametrize("channels", [48, 150])
def test_slabs_of_channels(isa, channels):
    recipes = [
        ("pointwise", {"outputs": channels, "function": "prelu"}),
        ("depthwise", {"kernel": (3, 3)}),
        ("depthwise", {}),
    ]
    check_layers(sequence(np.random.default_rng(channels), (9, 8), 8, recipes), (1, 4), threads=(1, 4), slabs=True)


@pytest.mark.parametrize("seed", range(20))
def test_random_chains(seed):
    random = np.random.default_rng(seed)
    kinds = [*random.choice(["dense", "depthwise", "pointwise"], 3), "transposed"]
    layers = sequence(random, (23, 11), 6, [(kind, {}) for kind in random.permutation(kinds)], batch=2)
    check_layers(layers, (1, 2, 5), threads=(1, 4))


@pytest.mark.parametrize("kind", ["dense", "depthwise", "transposed"])
def test_one_long_row_is_shared_by_columns(kind):
    recipes = [(kind, {"kernel": (1, 5), "stride": (1, 2), "outputs": 8, "function": "silu"})]
    check_layers(sequence(np.random.default_rng(4), (1, 9001), 8, recipes), bands=())


def test_branches_that_meet_in_one_tensor():
    random = np.random.default_rng(2)
    size = {"size": (17, 16), "batch": 1}
    stem = random_layer(random, "pointwise", channels=5, outputs=12, **size)
    branches = [
        random_layer(random, "dense", channels=12, outputs=6, kernel=(k, k), stride=(1, 1), **size) for k in (5, 1)
    ]
    for branch in branches:
        branch.output_shape = (1, 17, 16, 6)
    head = random_layer(random, "pointwise", channels=12, outputs=12, residual="before", **size)
    steps = [
        Step(stem.operator(), (Operand(INPUT),), (Operand(2),)),
        *(Step(branch.operator(), (Operand(2),), (Operand(3, 24 * n, 48),)) for n, branch in enumerate(branches)),
        Step(head.operator(), (Operand(3), Operand(2)), (Operand(OUTPUT),)),
    ]
    (x,) = stem.inputs()
    wide = stem.expected(x)
    check(
        steps, x, head.expected(np.concatenate([branch.expected(wide) for branch in branches], 3), wide), (1, 2, 3, 7)
    )


def test_large_tensors_are_joined_unless_they_must_be_kept():
    recipes = [("pointwise", {"outputs": 96}), ("depthwise", {"kernel": (3, 3), "stride": (1, 1)}), ("pointwise", {})]
    steps = steps_of(sequence(np.random.default_rng(3), (120, 60), 16, recipes))
    assert len(fuse_chains(steps, {INPUT, OUTPUT}, 4)) < len(steps)
    assert [covered for _, covered in fuse_chains(steps, {INPUT, OUTPUT, 2}, 4)] == [range(1), range(1, 3)]


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("channels", [8, 20])
def test_pools_and_resizes_go_by_strips(dtype, channels):
    def pooled(x, kernel, stride):
        output, pad = tuple(-(-size // stride) for size in x.shape[1:3]), (kernel // 2,) * 2
        window = Window((kernel, kernel), (stride, stride), (1, 1), pad, pad, output)
        return pooling.max_pool(x, TensorType((x.shape[0], *output, channels), x.dtype), window)

    x = (np.random.default_rng(3).standard_normal((2, 9, 23, channels)) * 40).astype(dtype)
    smooth = "bilinear" if dtype == np.float32 else "nearest"  # blending bytes takes whole rows
    steps, type = [], TensorType.of(x)
    for number, make in enumerate(
        [
            lambda x: pooled(x, 5, 1),
            lambda x: resize_operator(x, (20, 51), smooth),
            lambda x: pooled(x, 3, 2),
            lambda x: resize_operator(x, (31, 40), "nearest"),
            lambda x: resize_operator(x, (12, 17), smooth),
        ]
    ):
        steps.append(
            Step(
                make(type),
                (Operand(number + 1 if number else INPUT),),
                (Operand(OUTPUT if number == 4 else number + 2),),
            )
        )
        type = TensorType(steps[-1].operator.outputs[0][0], x.dtype)
    whole = run(steps, x, 1)
    for strips, threads in itertools.product((2, 5, 17), (1, 4)):
        assert np.array_equal(run([fuse_chain(steps, 2, strips=strips)], x, threads), whole)
