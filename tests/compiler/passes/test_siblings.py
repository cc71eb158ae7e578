import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


def convolutions(net, *heads):
    return net.check(*(net.Transpose(y, perm=(0, 2, 3, 1)) for y in heads)).count("Conv")


@pytest.mark.parametrize("kernel", [1, 3])
def test_narrow_heads_are_one_layer(kernel):
    net = ImageNetwork()
    x = net.image(16)
    scores, boxes, points = (net.conv(x, 16, outputs, kernel) for outputs in (1, 4, 10))
    assert convolutions(net, net.Sigmoid(scores), boxes, points) == 1


def test_the_depthwise_layers_after_them_are_one_too():
    net = ImageNetwork()
    x = net.image(16)
    scores, *others = (net.conv(net.conv(x, 16, n), n, n, 3, group=n, pads=[1] * 4) for n in (1, 4, 10))
    assert convolutions(net, net.Sigmoid(scores), *others) == 2


def test_a_sigmoid_before_the_depthwise_layers_keeps_its_place():
    net = ImageNetwork()
    x = net.image(16)
    first, second = net.Sigmoid(net.conv(x, 16, 2)), net.conv(x, 16, 2)
    assert convolutions(net, *(net.conv(y, 2, 2, 3, group=2) for y in (first, second))) == 3


@pytest.mark.parametrize(
    "other",
    [
        lambda net, x: net.Relu(net.conv(x, 16, 2)),
        lambda net, x: net.conv(x, 16, 2, 3, pads=[1] * 4),
        lambda net, x: net.conv(x, 16, 2, strides=[2, 2]),
        lambda net, x: net.conv(x, 16, 2, group=2),
        lambda net, x: net.conv(x, 16, 8),
        lambda net, x: net.conv(x, 16, 34),
    ],
    ids=["activation", "kernel", "stride", "groups", "a whole tile", "wide"],
)
def test_layers_that_differ_or_gain_nothing_stay_apart(other):
    net = ImageNetwork()
    x = net.image(16)
    assert convolutions(net, net.conv(x, 16, 2), other(net, x)) == 2
