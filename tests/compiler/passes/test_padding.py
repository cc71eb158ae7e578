import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


@pytest.mark.parametrize("own", [{}, {"pads": [1, 0, 0, 1]}, {"auto_pad": "SAME_LOWER"}, {"auto_pad": "VALID"}])
def test_zeros_are_fused(own):
    net = ImageNetwork()
    x = net.Pad(net.image(3), [0, 0, 2, 0, 0, 0, 1, 4])
    assert net.check_image(net.conv(x, 3, 4, 3, strides=[2, 2], **own)) == ["Conv"]


@pytest.mark.parametrize(
    ("pads", "value", "mode"),
    [
        ([0, 0, 1, 1, 0, 0, 1, 1], 1.0, "constant"),
        ([0, 0, 1, 1, 0, 0, 1, 1], 0.0, "reflect"),
        ([0, 0, -1, 1, 0, 0, 1, 1], 0.0, "constant"),
        ([1, 0, 1, 1, 0, 0, 1, 1], 0.0, "constant"),
    ],
)
def test_other_padding_stays(pads, value, mode):
    net = ImageNetwork()
    assert net.check_image(net.conv(net.Pad(net.image(3), pads, value, mode=mode), 3, 4, 3)) == ["Pad", "Conv"]


def test_a_pad_of_an_input_with_channels_first_is_fused():
    net = ImageNetwork()
    x = net.Pad(net.input(1, 3, 9, 8), [0, 0, 2, 0, 0, 0, 1, 4])
    assert net.check_image(net.conv(x, 3, 4, 3)) == ["Transpose", "Conv"]


@pytest.mark.parametrize(
    ("own", "fused"),
    [
        ({}, True),
        ({"pads": [1] * 4, "count_include_pad": 1}, True),
        ({"pads": [1] * 4}, False),
        ({"ceil_mode": 1}, False),
    ],
)
def test_zeros_before_an_average_count_in_it(own, fused):
    net = ImageNetwork()
    x = net.Pad(net.image(3), [0, 0, 1, 1, 0, 0, 1, 1])
    assert ("Pad" not in net.check_image(net.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], **own))) == fused


@pytest.mark.parametrize(
    ("before", "after", "value", "kernel", "ending", "fused"),
    [
        (0, 3, 0.0, 1, "Relu", True),
        (0, 3, 0.0, 1, "HardSwish", True),
        (0, 3, 0.0, 1, "Sigmoid", False),
        (0, 3, 0.0, 3, "Relu", False),
        (0, 3, 1.0, 1, "Relu", False),
        (1, 2, 0.0, 1, "Relu", False),
    ],
)
def test_a_shortcut_whose_channels_are_padded_is_added_as_it_is(before, after, value, kernel, ending, fused):
    net = ImageNetwork()
    x = net.image(10)
    shortcut = net.Pad(x, [0, before, 0, 0, 0, after, 0, 0], value)
    y = net.node(ending, net.Add(net.conv(x, 10, 13, kernel, pads=[kernel // 2] * 4), shortcut))
    assert net.check_image(y) == ["Pad"] * (not fused) + ["Conv"]
