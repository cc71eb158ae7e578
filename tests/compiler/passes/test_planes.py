import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("scores_are_read_again", [False, True])
def test_a_head_writes_its_table_from_its_grids(threads, scores_are_read_again):
    net = ImageNetwork()
    images = [net.image(8, *size) for size in ((40, 37), (20, 19), (3, 1))]

    def table(channels):
        return net.Concat(*(net.Reshape(net.conv(x, 8, channels), [1, channels, -1]) for x in images), axis=2)

    scores = net.Sigmoid(table(43))
    outputs = net.Concat(net.Mul(table(4), net.normal(1, 1, 1863)), scores, axis=1), *[scores] * scores_are_read_again
    ops = net.check(*outputs, model=net.model(*outputs, threads=threads))
    assert ops.count("FlatPlanes") == (0 if scores_are_read_again else 3)
