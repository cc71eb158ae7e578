"""Random networks against ONNX Runtime: every pass and every aliasing decision, in combinations nobody thought of."""

import pytest
from support.random_networks import random_network

pytestmark = pytest.mark.host


def check_random_network(seed):
    net, outputs = random_network(seed)
    net.check(*outputs)


@pytest.mark.parametrize("seed", range(100))
def test_random_networks(seed):
    check_random_network(seed)


@pytest.mark.slow
def test_many_random_networks():
    for seed in range(100, 4000):
        check_random_network(seed)
