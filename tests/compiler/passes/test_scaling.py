import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


@pytest.mark.parametrize("group", [1, 2, 4])
def test_a_batch_norm_before_an_unpadded_convolution(group):
    net = ImageNetwork()
    assert set(net.check_image(net.conv(net.batch_norm(net.image(4), 4), 4, 8, 3, group))) == {"Conv"}


def test_only_scales_pass_through_padding():
    net = ImageNetwork()
    x = net.Mul(net.Sub(net.image(3), net.normal(3, 1, 1)), net.normal(3, 1, 1))
    assert net.check_image(net.conv(x, 3, 8, 3, auto_pad="SAME_UPPER")) == ["Sub", "Conv"]
