"""The native moves against NumPy, between guard pages."""

import itertools

import numpy as np
import pytest
from pineon.native import movement
from pineon.native.base import Plan, TensorType
from pineon.native.movement import FILL, Loop
from support import guard
from support.chains import fuse_chain
from support.moves import SIZES, assert_same, noise, random_shape, run_on_channel_views, types
from support.steps import Operand, Step


def check(operator, expected, *inputs, threads=1):
    assert_same(guard.run(operator, *inputs, threads=threads)[0], expected)


@pytest.mark.parametrize("dtype", SIZES)
def test_transposes_of_every_tile_and_remainder(dtype):
    rng = np.random.default_rng(0)
    for shape in itertools.product((2, 3, 4, 5, 9, 16, 19, 133), repeat=2):
        x = noise(rng, shape, dtype)
        check(movement.transpose(TensorType.of(x), (1, 0)), x.T, x)


@pytest.mark.parametrize("order", [(0, 2, 3, 1), (0, 3, 1, 2)])
@pytest.mark.parametrize("dtype", SIZES)
def test_layouts_change_on_dense_and_strided_tensors(order, dtype):
    rng = np.random.default_rng(1)
    for channels in (1, 2, 3, 4, 7, 24):
        x = noise(rng, (2, 5, 7, channels), dtype).transpose(np.argsort(order) if order[1] == 2 else range(4)).copy()
        operator = movement.transpose(TensorType.of(x), order)
        check(operator, x.transpose(order), x)
        assert_same(run_on_channel_views(operator, x), x.transpose(order))


def test_any_permutation():
    rng = np.random.default_rng(2)
    for case in range(60):
        x = noise(rng, random_shape(rng, case % 6 + 1), SIZES[case % 4])
        order = rng.permutation(x.ndim).tolist()
        check(movement.transpose(TensorType.of(x), order), x.transpose(order), x)


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((300, 333), (1, 0)),
        ((3, 40001), (1, 0)),
        ((40001, 3), (1, 0)),
        ((3, 2, 20000), (1, 0, 2)),
        ((30, 70, 50), (2, 1, 0)),
        ((2, 3, 131, 150), (0, 2, 3, 1)),
        ((2, 131, 50, 9), (0, 3, 1, 2)),
        ((1, 261, 33, 35), (0, 2, 3, 1)),
        ((1, 70, 57, 69), (0, 3, 1, 2)),
    ],
)
def test_large_transposes_are_shared_between_threads(shape, order):
    x = noise(np.random.default_rng(3), shape, "u4")
    check(movement.transpose(TensorType.of(x), order), x.transpose(order), x, threads=3)


def test_slices_with_any_steps():
    rng = np.random.default_rng(4)
    for case in range(60):
        x = noise(rng, random_shape(rng, case % 4 + 1, 20 if case % 4 < 3 else 8), SIZES[case // 4 % 4])
        starts, steps = [int(rng.integers(n)) for n in x.shape], rng.choice([-3, -1, 1, 1, 2], x.ndim).tolist()
        y = x[tuple(slice(start, None, step) for start, step in zip(starts, steps, strict=True))]
        check(movement.strided_slice(*types(x, y), starts, steps), y, x)


def test_tiles_and_broadcasts():
    rng = np.random.default_rng(5)
    for case in range(48):
        x = noise(rng, random_shape(rng, case % 3 + 1, 3), SIZES[case % 4])
        repeats = random_shape(rng, x.ndim, 18 // x.ndim)
        y = np.tile(x, repeats)
        check(movement.tile(*types(x, y), repeats), y, x)
        y = np.broadcast_to(x, (2, *(r if n == 1 else n for n, r in zip(x.shape, repeats, strict=True))))
        check(movement.broadcast(*types(x, y)), y, x)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pads_even_wider_than_the_input(mode):
    rng = np.random.default_rng(6)
    for case in range(36):
        x = noise(rng, random_shape(rng, case % 3 + 1), SIZES[case % 4])
        pads = rng.choice([0, 0, 1, 2, 13], (x.ndim, 2))
        value = noise(rng, (), x.dtype)
        # Along one axis at a time and by index, because old NumPy wraps wide pads wrongly.
        y = x
        for axis, (before, after) in enumerate(pads):
            n = x.shape[axis]
            at = np.arange(-before, n + after)
            cycle = {"wrap": np.r_[:n], "reflect": np.r_[:n, n - 2 : 0 : -1], "symmetric": np.r_[:n, n - 1 : -1 : -1]}
            y = y.take(cycle[mode][at % len(cycle[mode])] if mode in cycle else at.clip(0, n - 1), axis)
            if mode == "constant":
                np.moveaxis(y, axis, 0)[(at < 0) | (at >= n)] = value
        check(movement.pad(*types(x, y), pads[:, 0].tolist(), mode=mode, value=value), y, x)


def test_a_long_padded_line_is_cut_into_pieces():
    x = noise(np.random.default_rng(7), (2, 30000), "f4")
    y = np.pad(x, ((0, 1), (9000, 5)), constant_values=-1.5)
    check(movement.pad(*types(x, y), (0, 9000), value=-1.5), y, x, threads=3)


@pytest.mark.parametrize("dtype", SIZES)
def test_copies_and_channel_pads_of_every_width(dtype):
    rng = np.random.default_rng(9)
    for channels in (*range(1, 10), 15, 16, 17, 32, 33, 65, 1030):
        x = noise(rng, (2, 3, channels), dtype)
        assert_same(run_on_channel_views(movement.slice_channels(*types(x, x)), x), x)
        y = np.pad(x, ((0, 0), (0, 0), (2, channels)), constant_values=200)
        check(movement.pad_channels(*types(x, y), 2, value=200), y, x)


@pytest.mark.parametrize("dtype", SIZES)
def test_shuffles_use_their_kernels(dtype):
    rng = np.random.default_rng(10)
    for half in (3, 4, 5, 8, 9, 16, 17, 58):
        a, b = noise(rng, (2, 2, 3, half), dtype)
        woven = np.stack([a, b], -1).reshape(2, 3, -1)
        operator = movement.gather_channels(types(a, b), np.arange(2 * half).reshape(2, -1).T.ravel())
        assert [name.split("/")[1] for name in operator.kernels] == ["interleave"]
        check(operator, woven, a, b)
        for start, part in enumerate((a, b)):
            operator = movement.slice_channels(*types(woven, part), start, 2)
            assert [name.split("/")[1] for name in operator.kernels] == ["every_other"]
            check(operator, part, woven)


@pytest.mark.parametrize("groups", [3, 4, 8])
def test_a_shuffle_of_groups_is_a_transpose(groups):
    x = noise(np.random.default_rng(12), (2, 3, groups * 17), "u4")
    sources = np.arange(groups * 17).reshape(groups, -1).T.ravel()
    operator = movement.gather_channels(types(x), sources)
    assert [name.split("/")[0] for name in operator.kernels] == ["transpose"]
    check(operator, x[..., sources], x)


@pytest.mark.parametrize(("back_to_planes", "strips"), [(True, 1), (False, 1), (False, 3)])
def test_layouts_and_shuffles_run_band_by_band(back_to_planes, strips):
    x, sources = noise(np.random.default_rng(13), (2, 10, 5, 13), "u4"), np.arange(10).reshape(2, -1).T.ravel()
    pixels = x.transpose(0, 2, 3, 1)
    operators = [movement.transpose(TensorType.of(x), (0, 2, 3, 1)), movement.gather_channels(types(pixels), sources)]
    operators.append(
        movement.transpose(*types(pixels), (0, 3, 1, 2))
        if back_to_planes
        else movement.slice_channels(*types(pixels, pixels))
    )
    buffers = [(Operand(n),) for n in (0, 2, 3, 1)]
    steps = list(map(Step, operators, buffers, buffers[1:]))
    expected = x[:, sources] if back_to_planes else pixels[..., sources]
    for band, threads in itertools.product((1, 3, 7), (1, 3)):
        y = np.zeros(expected.shape, x.dtype)
        Plan([fuse_chain(steps, band, strips=strips)], 2, [], [], 0, threads).run(x, y)
        assert_same(y, expected)


def test_any_choice_of_channels():
    rng = np.random.default_rng(11)
    for case in range(24):
        parts = [noise(rng, (3, 1 if case % 5 else 200, n), SIZES[case % 4]) for n in random_shape(rng, 3, 12)]
        whole = np.concatenate([*parts, np.full_like(parts[0][..., :1], 9)], -1)
        count = whole.shape[-1] - 1
        runs = [np.arange(count)[rng.integers(count) :: step][: rng.integers(1, 9)] for step in (1, 2, 3, -1)]
        runs += [[FILL] * (case % 3), rng.integers(count, size=4), [0, 0, 0], np.arange(count // 2).repeat(2)]
        sources = np.concatenate([runs[n] for n in rng.permutation(len(runs))]).astype(int)
        operator = movement.gather_channels(types(*parts), sources, value=9)
        check(operator, whole[..., sources], *parts)
        assert_same(run_on_channel_views(operator, *parts), whole[..., sources])


@pytest.mark.parametrize(
    "make",
    [
        lambda x: movement.remap(x, x, [6], [Loop(6, 0)], starts=[1]),
        lambda x: movement.remap(x, x, [6], [Loop(6, 0, -1)], starts=[4]),
        lambda x: movement.remap(x, x, [7], [Loop(6, 0)]),
        lambda x: movement.remap(x, x, [6], [Loop(7, 0, 0)]),
        lambda x: movement.remap(x, x, [6], [Loop(6, 1)]),
        lambda x: movement.remap(x, x, [6], [Loop(6, 0, 1 << 62)], border="constant"),
        lambda x: movement.slice_channels(x, x, 1),
        lambda x: movement.gather_channels([x], [3]),
    ],
)
def test_a_move_that_leaves_its_tensors_is_refused(make):
    with pytest.raises(ValueError):
        make(TensorType((2, 3), np.dtype("u1")))
