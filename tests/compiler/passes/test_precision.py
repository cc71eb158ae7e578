import numpy as np
import pineon
import pytest
from support.networks import Network


def in_half(net, *outputs):
    model = net.model(*outputs, precision="fp16")
    if model.precision != "fp16":
        pytest.skip("this CPU has no half-precision arithmetic")
    return model, [(layer.op, layer.dtype.itemsize * 8) for layer in model.layers()]


def test_precision_says_what_the_cpu_gave():
    net = Network()
    net.MatMul(net.input(2, 3), net.normal(3, 4))
    assert net.model().precision == "exact"
    model = net.model(precision="FP16")
    assert model.precision == ("fp16" if pineon.cpu_info().isa == "neon-v8.2" else "exact")
    np.testing.assert_allclose(model(net.inputs["x0"]), net.inputs["x0"] @ net.constants["c0"], atol=0.02)


def test_only_the_layers_and_what_lies_between_them_are_narrowed():
    net = Network()
    x, first, second = net.input(5, 8), net.normal(8, 8), net.normal(8, 4)
    y = net.MatMul(net.Tanh(net.MatMul(net.Abs(x), first)), second)
    net.Mul(net.Softsign(y), 1e6)
    model, steps = in_half(net)
    assert [bits for _, bits in steps] == [32, 16, 16, 16, 16, 32, 32, 32]
    wanted = np.tanh(np.abs(net.inputs[x]) @ first) @ second
    np.testing.assert_allclose(model(net.inputs[x]), wanted / (1 + np.abs(wanted)) * 1e6, atol=2e4)


def test_weights_out_of_range_stay_float32():
    net = Network()
    x = net.input(2, 3)
    outputs = net.MatMul(x, net.normal(3, 4) * 1e6), net.MatMul(x, net.normal(3, 4) * 1e-7)
    assert in_half(net, *outputs)[1] == [("MatMul", 32)] * 2


def test_a_float16_file_needs_no_casts():
    net = Network()
    net.inputs["x"] = np.ones((1, 2, 2, 1), np.float16)
    weights, bias = np.ones((1, 2, 2, 1), np.float32), np.array([3], np.float32)
    y = net.ConvTranspose(net.Cast("x", to=np.dtype(np.float32)), weights, bias, strides=[2, 2], layout="NHWC")
    net.Cast(y, to=np.dtype(np.float16))
    model, steps = in_half(net)
    assert steps == [("ConvTranspose", 16)]
    np.testing.assert_array_equal(model(net.inputs["x"]), np.full((1, 4, 4, 1), 4))


def test_a_global_average_does_not_overflow():
    net = Network()
    one = np.ones((1, 1, 1, 1), np.float32)
    net.Conv(net.GlobalAveragePool(net.Conv(net.input(1, 1, 112, 112), one)), one)
    model, steps = in_half(net)
    assert ("GlobalAveragePool", 16) in steps
    assert model(np.full((1, 1, 112, 112), 100, np.float32)) == 100
