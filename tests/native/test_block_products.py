"""Products by matrices of blocks, against float64 on the values that their bytes stand for."""

import numpy as np
import pytest
from pineon.native import language
from pineon.native.types import FLOAT32, TensorType
from support import gguf_files, guard

ONNX = "uint4", "uint4 with zeros", "uint8", "uint8 with zeros"
ENCODINGS = *gguf_files.BLOCKS, *ONNX


def matrix(rng, encoding, outputs, depth):
    """The blocks, and their values."""
    if encoding not in ONNX:
        *_, stored = tensor = gguf_files.noise(rng, encoding, (outputs, depth))
        weights = np.frombuffer(stored, np.uint8).reshape(outputs, -1)
        return language.Blocks(encoding, depth, weights), gguf_files.values_of(*tensor)
    levels = 16 if "4" in encoding else 256
    steps = rng.integers(0, levels, (outputs, depth), np.uint8)
    scales = rng.uniform(-4, 4, (outputs, depth // 64)).astype(np.float32) / levels
    zeros = rng.integers(0, levels, scales.shape, np.uint8) if "zeros" in encoding else None
    middle = levels // 2 if zeros is None else zeros.repeat(64, 1)
    weights = steps if levels == 256 else steps[:, ::2] | steps[:, 1::2] << 4
    values = (steps.astype(float) - middle) * scales.repeat(64, 1)
    return language.Blocks(encoding.split()[0], depth, weights, scales, zeros), values


def rounded(x, *gains, **norm):
    return guard.run(language.round_blocks(TensorType.of(x), **norm), x, *gains)[0]


def parts_of(words):
    """The scales, sums and steps of rounded rows: (rows, blocks) twice, and (rows, blocks, 32)."""
    whole, parts = len(words) // 4 * 4, [[], [], []]
    for groups, size in ((words[:whole], 4), (words[whole:], 1)):
        blocks = groups.reshape(len(groups) // size, words.shape[1] // 10, 10 * size)
        scales, sums, steps = np.split(blocks, [size, 2 * size], 2)
        steps = steps.copy().view(np.int8).reshape(*blocks.shape[:2], size, 32)
        for part, own in zip(parts, (scales.view(np.float32), sums.view(np.float32), steps), strict=True):
            part.extend(row for group in own for row in group.swapaxes(0, 1))
    return [np.array(part) for part in parts]


def values_in(words):
    scales, _, steps = parts_of(words)
    return (steps * scales[..., None].astype(float)).reshape(len(words), -1)


def product(x, all_blocks, *more, threads=1, **options):
    outputs = [TensorType((len(x), len(blocks.weights)), FLOAT32) for blocks in all_blocks]
    outputs = [language.rounded_rows(*outputs[0].shape)] if "gate" in options else outputs
    matrices = [*map(language.block_matrix, all_blocks)]
    operator = language.block_product([*map(TensorType.of, (x, *more))], outputs, matrices, **options)
    return guard.run(operator, x, *more, threads=threads)


def whole_steps(rng, rows, depth):
    """Rows that lose nothing by rounding."""
    steps = rng.integers(-127, 128, (rows, depth // 32, 32))
    steps[..., 0] = 127
    return (steps * 2.0 ** rng.integers(-10, -4, (rows, depth // 32, 1))).astype(np.float32).reshape(rows, depth)


@pytest.mark.parametrize("rows", [1, 3, 4, 11])
@pytest.mark.parametrize("blocks", [1, 4, 7])
@pytest.mark.parametrize("has_norm", [False, True])
def test_rounding_is_to_the_nearest_step(isa, rows, blocks, has_norm):
    rng = np.random.default_rng(rows)
    x, gains = rng.standard_normal((rows, blocks * 32), np.float32) ** 3, rng.standard_normal(blocks * 32, np.float32)
    x[0, :32] = 0
    words = rounded(x, gains, epsilon=0.01) if has_norm else rounded(x)
    wanted = x * gains / np.sqrt((x * x).mean(1, keepdims=True) + 0.01) if has_norm else x
    wanted, (scales, sums, steps) = wanted.reshape(rows, blocks, 32), parts_of(words)
    np.testing.assert_allclose(scales, abs(wanted).max(2) / 127, rtol=1e-5, atol=1e-20)
    np.testing.assert_allclose(sums, wanted.sum(2), atol=1e-4)
    assert (abs(steps * scales[..., None] - wanted) <= 0.5001 * scales[..., None]).all()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_matrix_gives_back_its_rows_and_its_bytes(isa, encoding):
    blocks, values = matrix(np.random.default_rng(0), encoding, 11, 512)
    picks = np.int64([10, 0, 3, 3, 8])
    layer = language.block_matrix(blocks, TensorType.of(picks))
    np.testing.assert_allclose(guard.run(layer, picks)[0], values[picks], atol=2e-6)
    np.testing.assert_array_equal(layer.unpack("weights"), blocks.weights)
    if blocks.scales is not None:
        np.testing.assert_array_equal(layer.unpack("scales"), blocks.scales)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("rows", "outputs", "depth"), [(6, 45, 256), (5, 9, 2304)])
def test_each_row_has_the_bits_that_it_has_alone(isa, encoding, rows, outputs, depth):
    rng = np.random.default_rng(1)
    (blocks, values), x = matrix(rng, encoding, outputs, depth), whole_steps(rng, rows, depth)
    (y,) = product(rounded(x), [blocks])
    np.testing.assert_allclose(y, x.astype(float) @ values.T, atol=2e-5 * depth**0.5 * abs(x).max())
    np.testing.assert_array_equal(y, np.concatenate([product(rounded(row[None]), [blocks])[0] for row in x]))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("byte", [0x00, 0x80, 0xFF])
def test_the_largest_steps_overflow_no_sum(isa, encoding, byte):
    blocks, _ = matrix(np.random.default_rng(0), encoding, 8, 256)
    _, length, factors = gguf_files.BLOCKS.get(encoding, (0, 1, {}))
    weights = blocks.weights.reshape(-1, length).copy()
    weights[:, [n for n in range(length) if n & ~1 not in factors]] = byte
    blocks = blocks._replace(weights=weights.reshape(8, -1))
    values = guard.run(language.block_matrix(blocks, TensorType.of(np.arange(8))), np.arange(8))[0].astype(float)
    x = np.float32([[1], [-1], [1], [-1], [1]]).repeat(256, 1)
    np.testing.assert_allclose(product(rounded(x), [blocks])[0], x @ values.T, atol=1e-5 * abs(values).sum(1).max())


@pytest.mark.parametrize("rows", [1, 70])
def test_several_matrices_with_biases_on_any_threads(isa, rows):
    rng = np.random.default_rng(2)
    made = [matrix(rng, encoding, outputs, 256) for encoding, outputs in (("Q4_K", 150), ("Q5_0", 7), ("Q6_K", 40))]
    x, biases = whole_steps(rng, rows, 256), [rng.standard_normal(n, np.float32) for n in (150, 40)]
    alone, shared = (
        product(rounded(x), [blocks for blocks, _ in made], *biases, biased=[True, False, True], threads=threads)
        for threads in (1, 4)
    )
    for one, other, (_, values), bias in zip(alone, shared, made, (biases[0], 0, biases[1]), strict=True):
        np.testing.assert_allclose(one, x.astype(float) @ values.T + bias, atol=2e-3)
        np.testing.assert_array_equal(one, other)


def test_a_residual_is_added(isa):
    rng = np.random.default_rng(3)
    (blocks, values), x = matrix(rng, "Q4_0", 37, 64), whole_steps(rng, 5, 64)
    residual = rng.standard_normal((5, 37), np.float32)
    (y,) = product(rounded(x), [blocks], residual, residual=True)
    np.testing.assert_allclose(y, x.astype(float) @ values.T + residual, atol=1e-3)


@pytest.mark.parametrize("gate", ["silu", "gelu_tanh"])
@pytest.mark.parametrize("rows", [1, 7, 69])
def test_a_gated_product_is_rounded_for_the_next(isa, gate, rows):
    rng = np.random.default_rng(4)
    (first, gates), (second, values) = (matrix(rng, encoding, 96, 64) for encoding in ("Q4_0", "Q8_0"))
    x, bias = whole_steps(rng, rows, 64) / 16, rng.standard_normal(96, np.float32)
    (words,) = product(rounded(x), [first, second], bias, biased=[False, True], gate=gate, threads=3)
    y = x.astype(float) @ gates.T
    opening = y if gate == "silu" else 2 * np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)
    expected = y * (1 + np.tanh(opening / 2)) / 2 * (x.astype(float) @ values.T + bias)
    steps = abs(expected).reshape(rows, 3, 32).max(2).repeat(32, 1) / 127
    assert (abs(values_in(words) - expected) <= 0.51 * steps).all()


def test_types_that_do_not_agree_are_refused():
    blocks, _ = matrix(np.random.default_rng(0), "Q4_0", 8, 64)
    with pytest.raises(ValueError, match="a matrix does not fit"):
        product(rounded(np.ones((2, 96), np.float32)), [blocks])
    with pytest.raises(ValueError, match="whole blocks"):
        language.block_matrix(blocks._replace(weights=blocks.weights[:, 1:].copy()))
