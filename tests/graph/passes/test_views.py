import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


def test_a_tensor_that_is_split_and_joined_again_is_not_copied():
    net = ImageNetwork()
    a, b = net.Split(net.conv(net.image(3), 3, 8), axis=1, num_outputs=2, outputs=2)
    assert net.check_image(net.Concat(a, b, net.conv(b, 4, 4), axis=1)) == ["Conv", "Conv"]


def test_moving_axes_of_size_one_costs_nothing():
    net = ImageNetwork()
    assert net.check(net.Flatten(net.Transpose(net.Tanh(net.input(1, 5, 1, 3)), perm=[2, 1, 3, 0]))) == ["Tanh"]
