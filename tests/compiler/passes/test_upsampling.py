import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host
DOUBLE = np.array([1, 1, 2, 2], np.float32)


@pytest.mark.parametrize("by_size", [False, True])
@pytest.mark.parametrize(
    ("mode", "ending", "ops"),
    [
        ("linear", "Identity", ["Conv", "Resize"]),
        ("cubic", "Relu", ["Conv", "Resize", "Add"]),
        ("nearest", "Sigmoid", ["Conv", "Resize"]),
        ("linear", "Sigmoid", ["Resize", "Conv"]),
    ],
)
def test_a_pointwise_layer_runs_first(mode, ending, ops, by_size):
    net = ImageNetwork()
    x = net.Resize(net.image(8), "", *(["", [1, 8, 11, 9]] if by_size else [DOUBLE]), mode=mode)
    assert net.check_image(net.node(ending, net.conv(x, 8, 4))) == ops


def test_a_wider_kernel_stays():
    net = ImageNetwork()
    assert net.check_image(net.conv(net.Resize(net.image(32), "", DOUBLE), 32, 4, 3)) == ["Resize", "Conv"]


@pytest.mark.parametrize("others", [1, 2])
def test_the_upsampled_part_of_a_concatenation_is_convolved_small(others):
    net = ImageNetwork()
    parts = [net.Tanh(net.image(3, 12, 10)) for _ in range(others)]
    parts.insert(1, net.Resize(net.image(32), "", DOUBLE, mode="linear"))
    y = net.Sigmoid(net.batch_norm(net.conv(net.Concat(*parts, axis=1), 32 + 3 * others, 4), 4))
    assert net.check_image(y) == ["Conv", "Resize", *["Tanh"] * others, "Conv"]
