"""What ONNX Runtime's own optimiser and quantisers write, against that runtime."""

import pickle

import numpy as np
import pineon
import pytest
from support import references

pytest.importorskip("onnx")
import onnx
from support.onnx_files import model_of, node

pytestmark = pytest.mark.host
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def check(model, *inputs):
    data = model.SerializeToString()
    assert references.worst_error(references.ours(data, inputs), references.onnxruntime(data, inputs)) < 1e-5


def check_node(op, x, *stored, outputs=("y",), **attributes):
    constants = {f"c{n}": array for n, array in enumerate(stored)}
    check(
        model_of([node(op, ["x", *constants], outputs, domain="com.microsoft", **attributes)], {"x": x}, constants), x
    )


@pytest.mark.parametrize("flag", ["transA", "transB", "transBatchA", "transBatchB"])
def test_fused_matmul(flag):
    check_node("FusedMatMul", normal(3, 3, 3), normal(3, 3, 3), alpha=0.5, **{flag: 1})


def test_skip_layer_normalization():
    check_node("SkipLayerNormalization", normal(2, 3, 8), normal(2, 3, 8), normal(8), normal(8), normal(8))
    check_node("SkipSimplifiedLayerNormalization", normal(2, 3, 8), normal(2, 3, 8), normal(8), epsilon=1e-5)


def test_fused_gemm_with_elu():
    check_node("FusedGemm", normal(2, 3), normal(3, 4), normal(4), activation="Elu", activation_alpha=0.7)


@pytest.mark.parametrize("zero_points", [0, 1])
def test_four_bit_products(zero_points):
    stored = rng.integers(0, 256, (5, 3, 16), np.uint8), normal(15), rng.integers(0, 256, 10, np.uint8)
    check_node("MatMulNBits", normal(2, 70), *stored[: 2 + zero_points], K=70, N=5, bits=4, block_size=32)


@pytest.mark.parametrize("zero_points", [0, 1])
@pytest.mark.parametrize(("bits", "block"), [(4, 32), (4, 128), (8, 64), (4, 16)])
def test_products_round_their_rows_only_where_the_accuracy_level_allows(bits, block, zero_points):
    blocks, x = 384 // block, normal(2, 5, 384)
    steps, zeros = (rng.integers(0, 256, (300, n), np.uint8) for n in (48 * bits, -(-blocks * bits // 8)))
    stored = {"w": steps.reshape(300, blocks, -1), "s": normal(300 * blocks)} | {"z": zeros.ravel()}
    stored, sizes = dict([*stored.items()][: 2 + zero_points]), {"K": 384, "N": 300, "bits": bits, "block_size": block}

    def file(level):
        product = node("MatMulNBits", ["x", *stored], ["y"], domain="com.microsoft", accuracy_level=level, **sizes)
        return model_of([product], {"x": x}, stored).SerializeToString()

    (exact,), model = references.onnxruntime(file(0), [x]), pineon.load(file(4))
    errors = [np.linalg.norm(y - exact) / np.linalg.norm(exact) for y in (pineon.load(file(3))(x), model(x))]
    assert errors[0] < 1e-5
    assert 1e-3 < errors[1] < 1e-2 if block >= 32 else errors[1] < 1e-5
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(x), model(x))


def check_gather(table, scales, zeros, **attributes):
    indices, stored = np.int64([[0, -1], [2, 2]]), {"table": table, "scales": scales, "zeros": zeros}
    inputs = ["table", "x", "scales", "zeros"][: 3 if zeros is None else 4]
    gather = node("GatherBlockQuantized", inputs, ["y"], domain="com.microsoft", **attributes)
    model = model_of([gather], {"x": indices}, {name: stored[name] for name in inputs if name != "x"})
    check(model, indices)
    loaded = pineon.load(model.SerializeToString())
    np.testing.assert_array_equal(loaded(indices), pickle.loads(pickle.dumps(loaded))(indices))
    return loaded


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("bits", "depth", "block"), [(4, 96, 32), (8, 128, 64), (4, 40, 16), (8, 70, 32)])
def test_a_table_of_packed_bytes(bits, depth, block, has_zeros):
    blocks = -(-depth // block)
    table, zeros = (rng.integers(0, 256, (700, -(-n * bits // 8)), np.uint8) for n in (depth, blocks))
    check_gather(table, normal(700, blocks), zeros if has_zeros else None, bits=bits, block_size=block)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("kind", "low"), [(onnx.TensorProto.INT4, -8), (onnx.TensorProto.UINT4, 0)])
@pytest.mark.parametrize(("shape", "picked", "along"), [((900, 256), 0, 1), ((5, 64), 0, -1), ((40, 3, 5), 1, 0)])
def test_a_table_of_four_bit_integers(shape, picked, along, kind, low, has_zeros):
    grids = [-(-size // 32) if axis == along % len(shape) else size for axis, size in enumerate(shape)]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind)
    table, zeros = (rng.integers(low, low + 16, each).astype(dtype) for each in (shape, grids))
    options = {"block_size": 32, "gather_axis": picked, "quantize_axis": along}
    model = check_gather(table, normal(*grids), zeros if has_zeros else None, **options)
    assert model.memory().weights < max(0.8 * table.size, 20_000)


@pytest.mark.parametrize(("kind", "low"), [(onnx.TensorProto.INT4, -8), (onnx.TensorProto.UINT4, 0)])
def test_four_bit_weights_in_blocks(kind, low):
    steps = onnx.helper.make_tensor("steps", kind, (33, 5), rng.integers(low, low + 16, 165))
    nodes = [
        node("DequantizeLinear", ["steps", "scales"], ["w"], axis=0, block_size=16),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    model = model_of(nodes, {"x": (x := normal(2, 33))}, {"scales": normal(3, 5)}, opset=21)
    model.graph.initializer.append(steps)
    check(model, x)


def test_a_dynamically_quantised_lstm(tmp_path):
    quantization = pytest.importorskip("onnxruntime.quantization")
    weights = {"w": normal(2, 32, 6) / 2, "r": normal(2, 32, 8) / 3, "b": normal(2, 64)}
    lstm = node("LSTM", ["x", *weights], ["y"], hidden_size=8, direction="bidirectional")
    x = normal(7, 1, 6)
    # On some x86 CPUs that runtime's sums saturate, unless the weights keep to 7 bits.
    quantization.quantize_dynamic(model_of([lstm], {"x": x}, weights), tmp_path / "int8.onnx", reduce_range=True)
    model = onnx.load(tmp_path / "int8.onnx")
    assert [each.op_type for each in model.graph.node] == ["DynamicQuantizeLSTM"]
    check(model, x)
