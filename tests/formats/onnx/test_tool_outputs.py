"""What ONNX Runtime's own optimiser and quantisers write, against that runtime."""

import numpy as np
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
