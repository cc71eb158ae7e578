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
