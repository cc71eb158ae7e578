"""Each spelling of attention becomes one step, and gives what ONNX Runtime gives for the spelling."""

import numpy as np
import pytest
from support.networks import Network


def heads(net, tokens, count=3, order=(0, 2, 1, 3)):
    return net.Transpose(net.Reshape(net.input(2, tokens, count * 4), [0, 0, count, -1]), perm=order)


def merged(net, y):
    return net.Reshape(net.Transpose(y, perm=(0, 2, 1, 3)), [0, 0, -1])


def hidden(net):
    return net.random.random((2, 1, 5, 7)) < 0.4


def without_nan(net, weights):
    return net.Where(net.IsNaN(weights), 0.0, weights)


BLIND = np.float32([[-np.inf] * 7, *[[0] * 7] * 4])
SCORES = {
    "bare": lambda net, s: net.Softmax(s),
    "BERT": lambda net, s: net.Softmax(net.Add(net.Div(s, 2.0), net.normal(2, 1, 1, 7))),
    "scaled after the mask": lambda net, s: net.Softmax(net.Mul(0.5, net.Add(net.normal(3, 5, 7), s))),
    "filled": lambda net, s: net.Softmax(net.Where(hidden(net), -1e4, s)),
    "GPT-2": lambda net, s: net.Softmax(net.Add(net.Where(hidden(net), net.Div(s, 2.0), -3e38), net.normal(7))),
    "a mask for whole queries": lambda net, s: net.Softmax(net.Add(s, net.normal(5, 1))),
    "safe": lambda net, s: without_nan(net, net.Softmax(net.Add(s, BLIND))),
}


@pytest.mark.parametrize("spelling", SCORES)
def test_spellings_of_the_scores(spelling):
    net = Network()
    scores = net.MatMul(net.Mul(heads(net, 5), 0.7), net.Mul(heads(net, 7, order=(0, 2, 3, 1)), 0.7))
    merged(net, net.MatMul(SCORES[spelling](net, scores), heads(net, 7)))
    assert net.check() == ["FusedAttention"]


def test_heads_folded_into_the_batch_and_unfolded_for_the_mask():
    net = Network()
    scores = net.Reshape(
        net.MatMul(net.input(6, 5, 4), net.Transpose(net.input(6, 7, 4), perm=(0, 2, 1))), [2, 3, 5, 7]
    )
    weights = net.Softmax(net.Reshape(net.Add(scores, net.input(2, 1, 5, 7)), [6, 5, 7]))
    net.MatMul(weights, net.input(6, 7, 4))
    assert net.check() == ["FusedAttention"]


def test_the_transposed_form_of_detectors():
    net = Network()
    q, k, v = (net.Transpose(net.input(1, 9, 2, 4), perm=(0, 2, 3, 1)) for _ in range(3))
    weights = net.Softmax(net.MatMul(net.Transpose(q, perm=(0, 1, 3, 2)), k))
    net.Transpose(net.MatMul(v, net.Transpose(weights, perm=(0, 1, 3, 2))), perm=(0, 3, 1, 2))
    assert net.check() == ["FusedAttention"]


def test_keys_that_several_heads_share_are_not_copied():
    net = Network()
    k, v = (net.Reshape(net.Expand(net.Unsqueeze(heads(net, 7, 2), [2]), [2, 2, 3, 7, 4]), [2, 6, 7, 4]) for _ in "kv")
    merged(net, net.MatMul(net.Softmax(net.MatMul(heads(net, 5, 6), net.Transpose(k, perm=(0, 1, 3, 2)))), v))
    assert net.check() == ["FusedAttention"]


@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 4), (4, 7), (7, 3)],
        [(2, 3, 5, 4), (1, 1, 4, 7), (3, 7, 2)],
        [(1, 1, 5, 4), (2, 3, 4, 7), (2, 3, 7, 2)],
        [(1, 3, 5, 4), (1, 3, 4, 7), (2, 3, 7, 2)],
        [(2, 2, 2, 5, 4), (2, 2, 2, 4, 7), (2, 2, 2, 7, 2)],
    ],
)
def test_any_rank_and_broadcasting(shapes):
    net = Network()
    q, k, v = (net.input(*shape) for shape in shapes)
    net.MatMul(net.Softmax(net.MatMul(q, k)), v)
    net.check()


def test_what_is_not_attention():
    for axis, is_output in ((1, False), (-1, True)):
        net = Network()
        weights = net.Softmax(net.MatMul(net.input(2, 5, 4), net.input(2, 4, 5)), axis=axis)
        y = net.MatMul(weights, net.input(2, 5, 4))
        assert "FusedAttention" not in net.check(y, *[weights] * is_output)
