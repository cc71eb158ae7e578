import numpy as np
import pytest
from support.networks import ImageNetwork

pytestmark = pytest.mark.host


def shuffled(net, x, batch):
    return net.Reshape(net.Transpose(net.Reshape(x, [batch, 2, 4, 6, 5]), perm=[0, 2, 1, 3, 4]), [batch, 8, 6, 5])


@pytest.mark.parametrize("batch", [1, 2])
def test_a_shuffle_goes_into_the_next_weights(batch):
    net = ImageNetwork()
    assert net.check_image(net.conv(shuffled(net, net.image(8, batch=batch), batch), 8, 4)) == ["Conv"]


def test_a_shuffle_before_a_grouped_layer_is_one_gather():
    net = ImageNetwork()
    assert net.check_image(net.conv(shuffled(net, net.image(8), 1), 8, 8, group=2)) == ["Gather", "Conv"]


@pytest.mark.parametrize("by_split", [False, True])
def test_each_half_of_a_unit_is_gathered_once(by_split):
    net = ImageNetwork()
    x = net.image(8)
    if by_split:
        kept, branch = net.Split(shuffled(net, x, 1), axis=1, num_outputs=2, outputs=2)
    else:
        halves = net.Reshape(net.Transpose(net.Reshape(x, [4, 2, 30]), perm=[1, 0, 2]), [2, -1, 4, 6, 5])
        kept, branch = (net.Gather(halves, np.array(n), axis=0) for n in (0, 1))
    assert net.check_image(net.Concat(kept, net.conv(branch, 4, 4), axis=1)) == ["Gather", "Gather", "Conv"]
