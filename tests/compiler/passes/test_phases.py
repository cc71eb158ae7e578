import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    ("outputs", "kernel", "attributes", "channels"),
    [
        (1, (2, 2), {}, 2),
        (3, (2, 3), {}, 9),
        (2, (2, 2), {"pads": [0, 1, 0, 0], "output_padding": [0, 1]}, 2),
        (2, (4, 4), {"strides": [2, 2], "pads": [1] * 4}, 2),
    ],
)
def test_outputs_along_a_row_become_channels(outputs, kernel, attributes, channels):
    net = ImageNetwork()
    weights, bias = net.normal(8, outputs, *kernel), net.normal(outputs)
    y = net.ConvTranspose(net.image(8, batch=2), weights, bias, **{"strides": kernel} | attributes)
    y = net.Transpose(net.PRelu(y, net.normal(outputs, 1, 1)), perm=(0, 2, 3, 1))
    assert net.check(y) == ["ConvTranspose"]
    assert net.model(y).layers()[0].shape[-1] == channels
