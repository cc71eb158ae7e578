import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


ENDINGS = {
    "batch norm": lambda net, y, x: net.batch_norm(y, 8),
    "scale and shift": lambda net, y, x: net.Sub(net.normal(8, 1, 1), net.Div(y, net.normal(1, 8, 1, 1) + 4)),
    "relu": lambda net, y, x: net.Relu(net.batch_norm(y, 8)),
    "clip then negative scale": lambda net, y, x: net.Add(net.Mul(net.Clip(y, -0.5, 1.0), -2.0), 0.25),
    "two clips": lambda net, y, x: net.Clip(net.Relu(y), "", 0.5),
    "hard sigmoid": lambda net, y, x: net.HardSigmoid(y, alpha=0.3, beta=0.4),
    "leaky": lambda net, y, x: net.LeakyRelu(y, alpha=0.1),
    "prelu": lambda net, y, x: net.PRelu(y, net.normal(8, 1, 1)),
    "silu": lambda net, y, x: net.Mul(y, net.Sigmoid(y)),
    "scaled hard swish": lambda net, y, x: net.Add(net.Mul(net.HardSwish(y), 0.5), 2.0),
    "residual then relu": lambda net, y, x: net.Relu(net.Add(x, y)),
    "residual then sigmoid": lambda net, y, x: net.Sigmoid(net.Add(y, x)),
    "residual then scale": lambda net, y, x: net.Mul(net.Add(y, x), 3.0),
    "residual, shift, function": lambda net, y, x: net.Sigmoid(net.Sub(net.Add(y, x), net.normal(8, 1, 1))),
    "residual, clamp, shift": lambda net, y, x: net.Add(net.Relu(net.Add(y, x)), 0.5),
    "relu then residual": lambda net, y, x: net.Add(net.Relu(y), x),
    "function, residual, shift": lambda net, y, x: net.Add(net.Relu(net.Add(net.Sigmoid(y), x)), 1.0),
}
APART = {
    "a scale after a late residual": (lambda net, y, x: net.Mul(net.Add(net.Sigmoid(y), x), 3.0), "Mul"),
    "a clip before a residual": (lambda net, y, x: net.Add(net.Clip(y, 0.0, 0.5), x), "Add"),
    "a scale along the width": (lambda net, y, x: net.Mul(y, net.normal(5)), "Mul"),
    "a constant divided": (lambda net, y, x: net.Div(1.0, net.Add(net.Relu(y), 1.0)), "Div"),
    "itself": (lambda net, y, x: net.Add(y, y), "Add"),
    "a second function": (lambda net, y, x: net.Sigmoid(net.Sigmoid(y)), "Sigmoid"),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("group", [1, 8])
def test_endings_are_fused(ending, group):
    net = ImageNetwork()
    x = net.image(8)
    assert net.check_image(ENDINGS[ending](net, net.conv(x, 8, 8, 3, group, pads=[1] * 4), x)) == ["Conv"]


@pytest.mark.parametrize("case", APART)
def test_what_does_not_fit_stays_apart(case):
    net, (ending, op) = ImageNetwork(), APART[case]
    x = net.image(8)
    assert net.check_image(ending(net, net.conv(x, 8, 8), x)) == ["Conv", op]


def test_a_tensor_that_is_also_an_output_is_kept():
    net = ImageNetwork()
    y = net.conv(net.input(1, 4, 3, 3), 4, 4)
    assert "Relu" in net.check(y, net.Relu(y))


def test_grouped_transposed_convolution():
    net = ImageNetwork()
    y = net.ConvTranspose(net.image(4), net.normal(4, 3, 2, 2), group=2, strides=[2, 2])
    assert net.check_image(net.Relu(net.batch_norm(y, 6))) == ["ConvTranspose"]


@pytest.mark.parametrize("transposed", [0, 1])
def test_matrix_products(transposed):
    net = ImageNetwork()
    weights = net.normal(7, 5) if transposed else net.normal(5, 7)
    y = net.Gemm(net.input(3, 5), weights, net.normal(1, 7), transB=transposed, alpha=0.5, beta=2.0)
    y = net.MatMul(net.Relu(net.batch_norm(y, 7)), net.normal(7, 4))
    assert net.check(net.Sigmoid(net.Add(y, net.normal(4)))) == ["Gemm", "MatMul"]


def test_shared_weights_are_not_changed_for_their_other_reader():
    net = ImageNetwork()
    x, net.constants["w"] = net.image(4), net.normal(4, 4, 1, 1)
    assert net.check_image(net.Conv(net.Mul(net.Conv(x, "w"), 3.0), "w")) == ["Conv", "Conv"]


def test_clamps_fuse_into_arithmetic():
    net = ImageNetwork()
    assert net.check(net.Clip(net.Relu(net.Mul(net.input(9), net.input(9))), "", np.float32(0.5))) == ["Mul"]
