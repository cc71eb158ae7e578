"""Weights that stay in fewer bits, and what joins a layer."""

import numpy as np
import pytest
from support.networks import Network


def kernels(net, **options):
    return [kernel.split("/")[:2] for layer in net.model(**options).layers() for kernel in layer.kernels[:1]]


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize(("reach", "held_as"), [(128, "int8"), (8, "int4")])
@pytest.mark.parametrize("by_output", [False, True])
def test_eight_bit_weights_of_a_float_product(transposed, reach, held_as, by_output):
    net = Network()
    steps = net.random.integers(-reach, reach, (130, 140), np.int8)
    scales = np.float32(net.random.uniform(0.01, 0.02, steps.shape[1 - transposed] if by_output else ()))
    weights = net.DequantizeLinear(steps, scales, np.full(scales.shape, 3, np.int8), axis=1 - transposed)
    outputs = steps.shape[1 - transposed]
    y = net.Gemm(net.input(2, steps.shape[transposed]), weights, net.normal(outputs), transB=transposed)
    net.Add(net.Gelu(net.Mul(y, net.normal(outputs))), net.input(2, outputs))
    assert net.check() == ["NarrowMatMul"]
    assert kernels(net) == [["narrow", held_as]]


def test_weights_from_a_float16_file_stay_so():
    for dtype, family in ((np.float16, "narrow"), (np.float32, "gemm")):
        net = Network()
        net.MatMul(net.input(1, 2, 256), net.normal(256, 256).astype(dtype).astype(np.float32))
        net.check()
        assert kernels(net)[0][0] == family


def test_products_of_one_tensor_round_it_once():
    net = Network()
    steps, scale, zero = net.DynamicQuantizeLinear(net.input(3, 20), outputs=3)
    results = []
    for _ in range(2):
        sums = net.MatMulInteger(steps, net.random.integers(-60, 60, (20, 20), np.int8), zero, np.int8(0))
        y = net.Mul(net.Cast(sums, to=np.dtype(np.float32)), net.Mul(scale, 0.01))
        results.append(net.Add(net.Relu(net.Mul(y, 0.5)), "x0"))
    assert net.check(*results) == ["QuantizeRows", "DynamicMatMul", "DynamicMatMul"]


@pytest.mark.parametrize(("slope", "steps"), [(0.1, ["Conv", "Conv"]), (2.0, ["LeakyRelu", "Conv", "Conv"])])
def test_a_leaky_relu_before_long_convolutions(slope, steps):
    net = Network()
    x = net.Transpose(net.input(1, 100, 16), perm=(0, 2, 1))
    leaky = net.LeakyRelu(x, alpha=slope)
    ends = [net.Conv(leaky, net.normal(16, 16, k) / 8, pads=(k - 1,) * 2, dilations=(2,)) for k in (3, 7)]
    assert net.check(*(net.Transpose(net.Add(y, x), perm=(0, 2, 1)) for y in ends)) == steps


def test_zeros_of_a_free_size_are_never_made():
    net = Network()
    x = net.input(2, 3, 5)
    zeros = net.Transpose(net.ConstantOfShape(net.Shape(net.Transpose(x))))
    net.Sin(net.Mul(net.Add(x, zeros), net.Exp(net.Neg(zeros))))
    net.check()
    assert [layer.op for layer in net.model(shapes=[(2, 3, None)]).layers({"x0": (2, 3, 5)})] == ["Sin"]
