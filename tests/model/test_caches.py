"""A fed-back cache grows in place, and the session answers as if it had been handed back each time."""

import itertools

import numpy as np
import pineon
import pytest
from support.networks import Network


def decoder(as_node, batch):
    net = Network()
    x, pasts = net.input(batch, 1, 8), [net.input(batch, 2, 3, 4) for _ in "kv"]
    q, k, v = (
        net.Transpose(net.Reshape(net.MatMul(x, net.normal(8, 8)), [0, 0, 2, 4]), perm=(0, 2, 1, 3)) for _ in "qkv"
    )
    if as_node:
        y, k, v = net.Attention(q, k, v, "", *pasts, is_causal=1, outputs=3)
    else:
        k, v = (net.Concat(past, new, axis=-2) for past, new in zip(pasts, (k, v), strict=True))
        y = net.MatMul(net.Softmax(net.MatMul(q, net.Transpose(k, perm=(0, 1, 3, 2)))), v)
    net.inputs["i"] = np.int64([0])
    shapes = [(batch, None, 8), (batch, 2, None, 4), (batch, 2, None, 4)]
    return net, net.model(net.Gather(y, "i", axis=1), k, v, shapes=shapes), {k: "x1", v: "x2"}


def addresses(session):
    return tuple(array.ctypes.data for array in session._native.state().values())


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("as_node", [False, True])
@pytest.mark.parametrize("start", [0, 3])
def test_a_cache_grows_in_place(as_node, batch, start):
    net, model, feedback = decoder(as_node, batch)
    session, places = model.session(feedback=feedback), []
    pasts = given = {name: net.normal(batch, 2, start, 4) for name in feedback.values()}
    for tokens in [5, 2, *[1] * 40, 3]:
        feed = {"x0": net.normal(batch, tokens, 8), "i": np.int64([-1])}
        if not given:
            with pytest.raises(pineon.ArgumentError):  # after the cache has been written to
                session.run({"x0": net.normal(batch, 1, 8), "i": np.int64([9])})
        ((name, y),), expected = session.run(feed | given).items(), model.run(feed | pasts)
        np.testing.assert_allclose(y, expected[name], atol=1e-4)
        pasts, given = {x: expected[output] for output, x in feedback.items()}, {}
        places.append(addresses(session))
    assert sum(here != last for last, here in itertools.pairwise(places)) <= 3


def test_a_cache_is_given_in_the_models_own_shape():
    net, model, feedback = decoder(False, 1)
    session = model.session(feedback=feedback)
    with pytest.raises(pineon.ArgumentError, match="'x1' is fed back"):
        session(net.inputs["x0"], net.inputs["i"])
    with pytest.raises(pineon.ShapeError, match=r"'x1' must be .*\(1, 2, None, 4\), not \(3, 1, 2, 4\)"):
        session.run(net.inputs | {"x1": net.normal(3, 1, 2, 4)})
    first = session.run(net.inputs)
    session.reset()
    np.testing.assert_equal(session.run(net.inputs), first)
