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


def test_an_activation_is_fused_across_a_reshape():
    net = ImageNetwork()
    rows = net.Reshape(net.Transpose(net.conv(net.image(3), 3, 2), perm=[0, 2, 3, 1]), [1, -1, 1])
    assert net.check(net.Sigmoid(rows)) == ["Conv"]


def test_flattening_around_a_softmax_does_not_stop_the_layout_pass():
    net = ImageNetwork()
    x = net.Transpose(net.conv(net.image(3), 3, 4), perm=[0, 3, 2, 1])
    y = net.Reshape(net.Softmax(net.Flatten(x, axis=3)), net.Shape(x))
    assert net.check_image(net.Transpose(y, perm=[0, 3, 2, 1])) == ["Conv", "Softmax"]
