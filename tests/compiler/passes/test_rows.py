"""A block whose result is read at one token computes that token alone."""

import numpy as np
import pytest
from support.networks import Network

TOKENS, WIDTH = 9, 8


def block(net, mask=None):
    x = net.input(2, TOKENS, WIDTH)
    q, k, v = (net.Transpose(net.Reshape(x, [0, 0, 2, -1]), perm=p) for p in ((0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)))
    scores = net.MatMul(q, k)
    heard = net.MatMul(net.Softmax(scores if mask is None else net.Add(scores, mask)), v)
    heard = net.Reshape(net.Transpose(heard, perm=(0, 2, 1, 3)), [0, 0, -1])
    x = net.Add(x, net.MatMul(heard, net.normal(WIDTH, WIDTH)))
    y = net.MatMul(net.LayerNormalization(x, net.normal(WIDTH)), net.normal(WIDTH, 12))
    y = net.Add(x, net.MatMul(net.Mul(net.Tanh(y), net.normal(TOKENS, 1)), net.normal(12, WIDTH)))
    return net.LayerNormalization(y, net.normal(WIDTH))


def rows(net, op, *outputs):
    return [int(np.prod(layer.shape)) // layer.shape[-1] for layer in net.model(*outputs).layers() if layer.op == op]


@pytest.mark.parametrize("token", [0, 4, -1])
@pytest.mark.parametrize(("mask", "queries"), [(None, 1), ((2, 1, 1, TOKENS), 1), ((TOKENS, TOKENS), TOKENS)])
def test_one_token(token, mask, queries):
    net = Network()
    net.Gather(block(net, mask and net.normal(*mask)), np.int64(token), axis=1)
    net.check()
    assert rows(net, "MatMul") == [2] * 3
    assert rows(net, "FusedAttention") == [2 * queries]


def test_rows_that_something_else_reads_are_kept():
    net = Network()
    y = block(net)
    first, second = (net.Gather(y, np.int64(token), axis=1) for token in (0, 1))
    for outputs in ((first, y), (first, second)):
        net.check(*outputs)
        assert rows(net, "MatMul", *outputs) == [2 * TOKENS] * 3


def test_a_norm_across_the_tokens_needs_them_all():
    net = Network()
    y = net.MatMul(net.input(2, TOKENS, WIDTH), net.normal(WIDTH, WIDTH))
    net.Gather(net.LayerNormalization(y, net.normal(TOKENS, WIDTH), axis=1), np.int64(0), axis=1)
    net.check()
    assert rows(net, "MatMul") == [2 * TOKENS]
