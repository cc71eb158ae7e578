"""The 8-bit operators other than convolution, against their real-valued definitions, between guard pages."""

import numpy as np
import pytest
from pineon.native import quantized as native
from pineon.native.base import TensorType
from pineon.native.quantized import Grid
from pineon.shapes.windows import window
from support import guard
from support.moves import run_on_channel_views, types
from support.quantized import BYTES, assert_rounds, integers, real, unrounded

BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "prelu": lambda x, a: np.where(x < 0, x * a, x)}
BROADCASTS = [
    *[((n,), (n,)) for n in (1, 7, 8, 16, 31, 33, 2500)],
    ((2, 3, 5, 19), (2, 3, 5, 19)),
    ((2, 3, 150, 3), (3,)),
    ((2, 3, 5, 7), ()),
    ((2, 3, 5, 7), (2, 1, 1, 7)),
    ((4, 9, 1), (17,)),
    ((3, 1, 1), (2, 1, 5, 4)),
    ((3, 5, 1), (3, 1, 1)),
    ((2, 2, 1100), (2, 1)),
]


def grid(random, dtype, scale):
    return Grid(scale, int(integers(random, (), dtype)))


def full_range(dtype):
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("op", BINARY)
def test_binary(isa, op, dtype):
    random = np.random.default_rng(0)
    for n, shapes in enumerate(BROADCASTS):
        a, b = (integers(random, shape, dtype) for shape in shapes)
        grids = grid(random, dtype, 0.11), grid(random, dtype, 0.013), grid(random, dtype, [0.2, 0.03, 0.0002][n % 3])
        least, most = full_range(dtype)
        clamp = (least + 9, most - 30) if n % 2 else (least, most)
        exact = np.clip(BINARY[op](real(a, *grids[0]), real(b, *grids[1])) / grids[2].scale + grids[2].zero, *clamp)
        operator = native.binary(op, *types(a, b), TensorType(exact.shape, a.dtype), grids, clamp)
        assert_rounds(guard.run(operator, a, b)[0], exact)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("ratio", [0.001, 0.7, 1.9999, 2.0, 37.3, native.MAX_ADD_RATIO])
def test_every_pair_of_addends(isa, dtype, ratio):
    least, most = full_range(dtype)
    a, b = np.arange(least, most + 1).astype(dtype)[:, None], np.arange(least, most + 1, 5).astype(dtype)
    grids = Grid(ratio, least), Grid(ratio * 0.83, most), Grid(1.0, least + 100)
    exact = unrounded(real(a, *grids[0]) + real(b, *grids[1]), *grids[2], dtype)
    operator = native.binary("add", *types(a, b), TensorType(exact.shape, a.dtype), grids, (least, most))
    assert_rounds(guard.run(operator, a, b)[0], exact, slack=0.13 if ratio > 100 else 0.02)


@pytest.mark.parametrize("dtype", BYTES)
def test_sums_are_the_documented_bytes(isa, dtype):
    """NEON splits each multiplier into two bytes where the parts fit, so these lie on both sides of that."""
    random, (least, most) = np.random.default_rng(0), full_range(dtype)
    a, b = np.arange(least, most + 1).astype(dtype)[:, None], np.r_[least:most:17, most].astype(dtype)
    for _ in range(200):
        multipliers = 256 * random.choice([0, 1, 40, 64, 126, 127], 2) + random.choice(
            [0, 1, 126, 127, 128, 129, 255], 2
        )
        multipliers = [max(1, int(each)) for each in multipliers]
        zeros = [int(random.choice([least, most, random.integers(least, most)])) for _ in range(3)]
        clamp = (least, most) if random.random() < 0.5 else (least + 9, most - 30)
        grids = [Grid(each / 2**14, zero) for each, zero in zip([*multipliers, 2**14], zeros, strict=True)]
        sums = sum((x.astype(int) - zero) * each for x, zero, each in zip((a, b), zeros, multipliers, strict=False))
        operator = native.binary("add", *types(a, b), TensorType(sums.shape, a.dtype), grids, clamp)
        np.testing.assert_array_equal(guard.run(operator, a, b)[0], np.clip(zeros[2] + (sums + 2**13 >> 14), *clamp))


def test_operands_may_be_some_channels_of_wider_tensors(isa):
    random = np.random.default_rng(1)
    a, b = integers(random, (2, 1, 3, 70, 21), np.int8)
    grids = Grid(0.5, 3), Grid(0.25, -9), Grid(0.7, 1)
    operator = native.binary("add", *types(a, b, a), grids, (-128, 127))
    exact = unrounded(real(a, *grids[0]) + real(b, *grids[1]), *grids[2], np.int8)
    assert_rounds(run_on_channel_views(operator, a, b), exact)


@pytest.mark.parametrize("dtype", BYTES)
def test_lookup(isa, dtype):
    random = np.random.default_rng(2)
    for table in (integers(random, 256, np.uint8), np.arange(-128, 128, dtype=np.int8)):
        for x in (np.arange(256).astype(dtype), *(integers(random, n, dtype) for n in (1, 9, 17, 45))):
            assert np.array_equal(guard.run(native.lookup(TensorType.of(x), table), x)[0], table[x])


@pytest.mark.parametrize("dtype", [*BYTES, np.int16, np.uint16, np.int32])
def test_conversions_at_every_remainder(isa, dtype):
    random = np.random.default_rng(3)
    for count in range(1, 34, 2):
        steps, zero = integers(random, (2, count), dtype), integers(random, count, dtype)
        scale = random.uniform(0.01, 2, count).astype(np.float32)
        (values,) = guard.run(native.dequantize(*types(steps, scale, zero)), steps, scale, zero)
        assert np.array_equal(values, (steps.astype(np.int64) - zero).astype(np.float32) * scale)
        values = values * np.float32(1.3)
        expected = unrounded(np.rint(values / scale).astype(np.float64), 1, zero, dtype)
        assert np.array_equal(guard.run(native.quantize(*types(values, scale, zero)), values, scale, zero)[0], expected)


def averaged(x, placed, count_padding):
    y = np.zeros((len(x), *placed.output, x.shape[3]))
    for position in np.ndindex(placed.output):
        real_taps, count = [], 1
        for axis, n in enumerate(x.shape[1:3]):
            start = position[axis] * placed.stride[axis] - placed.before[axis]
            taps = start + np.arange(placed.kernel[axis]) * placed.dilation[axis]
            real_taps.append(taps[(taps >= 0) & (taps < n)])
            count *= (taps < n + placed.after[axis]).sum() if count_padding else len(real_taps[-1])
        y[:, position[0], position[1]] = x[:, real_taps[0][:, None], real_taps[1]].sum((1, 2)) / max(count, 1)
    return y


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("shape", "kernel", "options"),
    [
        ((2, 7, 7, 83), 7, {}),
        ((1, 2, 300, 5), (2, 300), {}),
        ((2, 6, 7, 24), 3, {"stride": 2, "padding": 1, "ceil_mode": True}),
        ((1, 5, 6, 17), 2, {"padding": ((2, 0), (1, 3)), "dilation": (1, 2)}),
    ],
)
def test_average(isa, dtype, shape, kernel, options):
    random = np.random.default_rng(4)
    x, placed = integers(random, shape, dtype), window("", shape[1:3], kernel, **options)
    x[..., 0], x[..., 1] = full_range(dtype)
    for count_padding, scale in [(False, 0.5), (True, 0.11)]:
        grids = grid(random, dtype, 0.5), grid(random, dtype, scale)
        exact = unrounded(averaged(real(x, *grids[0]), placed, count_padding), *grids[1], dtype)
        y = TensorType(exact.shape, x.dtype)
        operator = native.average(TensorType.of(x), y, placed, grids, full_range(dtype), count_padding=count_padding)
        assert_rounds(guard.run(operator, x)[0], exact)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(("channels", "scale"), [(1, 0.1), (2, 0.01), (16, 0.05), (21, 0.1), (1001, 0.3), (40, 900.0)])
def test_softmax(isa, dtype, channels, scale):
    x, output = integers(np.random.default_rng(5), (3, 2, channels), dtype), Grid(1 / 256, full_range(dtype)[0])
    powers = np.exp(real(x, scale, x.max(-1, keepdims=True)))
    exact = unrounded(powers / powers.sum(-1, keepdims=True), *output, dtype)
    assert_rounds(guard.run(native.softmax(TensorType.of(x), scale, output), x)[0], exact)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("columns", [1, 15, 16, 37])
def test_centred_product(isa, dtype, columns):
    random = np.random.default_rng(6)
    operands = []
    for shape in ((2, 3, 19), (2, 19, columns)):
        x, zero = integers(random, shape, dtype), integers(random, (), dtype)
        operands += guard.run(native.center(*types(x, zero)), x, zero)
        assert np.array_equal(operands[-1], x.astype(np.int16) - zero)
    a, b = operands
    assert np.array_equal(guard.run(native.integer_matmul(*types(a, b)), a, b)[0], a.astype(np.int32) @ b)
