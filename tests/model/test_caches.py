"""A fed-back cache grows in place, and the session answers as if it had been handed back each time."""

import itertools
import math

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


@pytest.mark.host
@pytest.mark.parametrize("rotates", [0, 1])
def test_group_query_attention_extends_its_cache_in_place(rotates):
    ort, rng = pytest.importorskip("onnxruntime"), np.random.default_rng(0)
    from support.onnx_files import model_of, node

    def feed(tokens, past):
        new = {name: rng.standard_normal((1, tokens, n * 16), np.float32) for name, n in (("q", 4), ("k", 2), ("v", 2))}
        return new | {"last": np.int32([past + tokens - 1]), "total": np.array(past + tokens, np.int32)}

    pasts = {name: np.zeros((1, 2, 0, 16), np.float32) for name in ("keys", "values")}
    waves = {name: rng.standard_normal((64, 8), np.float32) for name in ("cos", "sin")[: 2 * rotates]}
    attention = node(
        "GroupQueryAttention", [*"qkv", *pasts, "last", "total", *waves], ["y", "more keys", "more values"],
        domain="com.microsoft", num_heads=4, kv_num_heads=2, do_rotary=rotates,
    )  # fmt: skip
    file = model_of([attention], feed(1, 0) | pasts, waves)
    for x in (x for x in file.graph.input if x.name not in ("last", "total")):
        x.type.tensor_type.shape.dim[2 if x.name in pasts else 1].dim_param = "past" if x.name in pasts else "new"
    theirs, model = ort.InferenceSession(file.SerializeToString()), pineon.load(file.SerializeToString())
    session, given, places = model.session(feedback={f"more {name}": name for name in pasts}), pasts, []
    for tokens in [5, 2, *[1] * 40, 3]:
        inputs = feed(tokens, pasts["keys"].shape[2])
        y, *longer = theirs.run(None, inputs | pasts)
        np.testing.assert_allclose(session.run(inputs | given)["y"], y, atol=1e-4)
        pasts, given = dict(zip(pasts, longer, strict=True)), {}
        places.append(addresses(session))
    assert sum(here != last for last, here in itertools.pairwise(places)) <= 3
    steps = session.profile(feed(1, pasts["keys"].shape[2]))
    assert [step.op for step in steps if math.prod(step.shape) > 4 * 16] == ["Concat"] * 2  # onto themselves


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
