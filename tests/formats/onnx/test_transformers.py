"""ONNX Runtime's own transformer nodes, against ONNX Runtime."""

import numpy as np
import pineon
import pytest

pytest.importorskip("onnxruntime")
import onnxruntime as ort
from onnx import helper
from support import onnx_files
from support.other_sizes import replayed

pytestmark = pytest.mark.host
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def check(op, *inputs, outputs=("f",), domain="com.microsoft", constant=(), **attributes):
    """`outputs` are dtypes."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    stored, fed = (
        {name: inputs[n] for n, name in enumerate(names) if name and (n in constant) == kept} for kept in (True, False)
    )
    results = {f"y{n}": dtype for n, dtype in enumerate(outputs)}
    node = helper.make_node(op, names, [*results], domain=domain, **attributes)
    free = {name: type("Free", (), {"dtype": x.dtype, "shape": [None] * x.ndim}) for name, x in fed.items()}
    data = onnx_files.model_of([node], free, stored, results).SerializeToString()
    model = pineon.load(data)
    results = replayed(model, fed, {op})
    for ours, theirs in zip(results.values(), ort.InferenceSession(data).run(None, fed), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())


MASKS = {
    "none": None,
    "ends": np.int32([5, 3]),
    "ends and starts": np.int32([5, 4, 0, 1]),
    "ends and offsets": np.int32([5, 3, 0, 5, 10, 0, 5, 8]),
    "keys": np.int32([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]]),
    "one for all keys": np.int32([[1], [0]]),
    "queries and keys": np.int32(RANDOM.random((2, 5, 5)) < 0.7) | np.eye(5, dtype=np.int32),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention_with_its_projection(mask):
    operands = normal(2, 5, 6), normal(6, 28), normal(28), MASKS[mask], None, normal(1, 2, 5, 5)
    check("Attention", *operands, constant=(1, 2), num_heads=2, qkv_hidden_sizes=(8, 8, 12))


def test_attention_with_a_cache():
    operands = normal(2, 3, 6), normal(6, 24), normal(24), None, normal(2, 2, 2, 4, 4)
    check("Attention", *operands, constant=(1, 2), outputs="ff", num_heads=2, unidirectional=1, scale=0.3)


def test_quantised_attention():
    x, w = RANDOM.integers(0, 256, (2, 5, 8), np.uint8), RANDOM.integers(-60, 60, (8, 24), np.int8)
    scales, zeros = np.float32([[0.01], [0.01]]), (np.uint8([120]), np.int8([0]))
    check("QAttention", x, w, normal(24), *scales, MASKS["keys"], *zeros, constant=(1, 2, 4, 7), num_heads=2)


@pytest.mark.parametrize("mask", ["none", "ends", "ends and offsets", "keys"])
def test_multi_head_attention(mask):
    check("MultiHeadAttention", normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 6), normal(22), MASKS[mask], num_heads=2)


@pytest.mark.parametrize("tokens", [1, 3])
def test_multi_head_attention_with_a_cache(tokens):
    operands = *(normal(2, tokens, 8) for _ in "qkv"), None, None, None, normal(2, 2, 4, 4), normal(2, 2, 4, 4)
    check("MultiHeadAttention", *operands, outputs="fff", num_heads=2, unidirectional=1)


@pytest.mark.parametrize("options", [{}, {"do_rotary": 1}, {"local_window_size": 2}, {"softcap": 2.0, "scale": 0.5}])
@pytest.mark.parametrize(("tokens", "past", "ends"), [(4, 0, [3, 3]), (1, 5, [5, 5]), (1, 5, [5, 2]), (3, 2, [4])])
def test_group_query_attention(options, tokens, past, ends):
    batch, waves = len(ends), [normal(16, 8), normal(16, 8)] * ("do_rotary" in options)
    new = [normal(batch, tokens, heads * 16) for heads in (4, 2, 2)]
    caches = [normal(batch, 2, past, 16) for _ in "kv"]
    operands = *new, *caches, np.int32(ends), np.array(past + tokens, np.int32), *waves
    check("GroupQueryAttention", *operands, outputs="fff", num_heads=4, kv_num_heads=2, **options)


@pytest.mark.parametrize(
    ("tokens", "past", "places"),
    [(4, 0, [[1, 1, 0, 1]]), (3, 0, [[2, 0, 0], [7, 1, 1]]), (3, 2, [[1, 1, 0, 9]]), (1, 2, [[1, 4], [5, 7]])],
)
def test_group_query_attention_with_positions(tokens, past, places):
    batch = len(places)
    new, caches = [normal(batch, tokens, n * 16) for n in (4, 2, 2)], [normal(batch, 2, past, 16) for _ in "kv"]
    lengths = np.int32([past + tokens - 1] * batch), np.array(past + tokens, np.int32)
    operands = *new, *caches, *lengths, normal(16, 8), normal(16, 8), np.int64(places)
    check("GroupQueryAttention", *operands, outputs="fff", num_heads=4, kv_num_heads=2, do_rotary=1)


@pytest.mark.parametrize("turned", [2, 4, 6])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
def test_part_of_a_head_turned_by_caches_for_all_of_it(shape, turned):
    operands = normal(*shape), np.int64([[0, 5, 2], [1, 8, 7]]), normal(9, 4), normal(9, 4)
    check("RotaryEmbedding", *operands, constant=(2, 3), num_heads=2, rotary_embedding_dim=turned)


@pytest.mark.parametrize("places", [np.int64([3]), np.int64([[0, 5, 2], [1, 1, 7]])])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 8)])
def test_rotary_embedding(places, shape):
    check("RotaryEmbedding", normal(*shape), places, normal(9, 4), normal(9, 4), constant=(2, 3), interleaved=1)


def test_embedding_and_norms():
    tokens, tables = RANDOM.integers(0, 2, (2, 2, 5), np.int32), [normal(rows, 8) for rows in (9, 12, 2)]
    operands = *tokens, *tables, normal(8), normal(8), MASKS["keys"]
    check("EmbedLayerNormalization", *operands, outputs=("f", "i4", "f"), constant=range(2, 7), epsilon=1e-5)
    check("SimplifiedLayerNormalization", normal(2, 3, 8), normal(8), domain="", axis=-1, epsilon=1e-5)
