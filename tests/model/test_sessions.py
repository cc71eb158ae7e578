import copy

import numpy as np
import pineon
import pytest
from support.networks import Network


def accumulator():
    """Takes x0 and the state x1, and gives the new state and its gather at i."""
    net = Network()
    total = net.Add(net.input(3), net.input(3))
    net.inputs["i"] = FIRST
    return net.model(total, net.Gather(total, "i")), total


X, FIRST = np.float32([1, 2, 3]), np.int64([0])


def test_feedback_starts_at_zero_and_sessions_are_apart():
    model, total = accumulator()
    one, other = (model.session(feedback={total: "x1"}) for _ in range(2))
    assert [spec.name for spec in one.inputs] == ["x0", "i"]
    assert [one(X, FIRST)[0], one(X, FIRST)[0], other(10 * X, FIRST)[0], one(X, FIRST)[0]] == [1, 2, 10, 3]
    assert total not in one.run({"x0": X, "i": FIRST})
    one.reset()
    assert one(X, FIRST) == [1]


def test_passing_a_fed_back_input_sets_it_for_good():
    model, total = accumulator()
    session, state = model.session(feedback={total: "x1"}), 100 * X
    assert session(X, state, FIRST) == [101]
    state[:] = 0
    assert session(X, FIRST) == [102]


def test_a_failed_call_changes_nothing():
    model, total = accumulator()
    session = model.session(feedback={total: "x1"})
    session(X, FIRST)
    for inputs in [(X, np.int64([7])), (X[:2], FIRST), (X, 9 * X, np.int64([7]))]:
        with pytest.raises(pineon.Error):
            session(*inputs)
    assert session(X, FIRST) == [2]


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_is_a_stream_of_its_own(copied):
    net = Network()
    longer = net.Concat(net.input(0, 3), net.input(1, 3), axis=0)
    one = net.model(longer, net.ReduceSum(longer), shapes=[(None, 3)]).session(feedback={longer: "x0"})
    row = X[None]
    one(net.inputs["x0"], row)
    other = copied(one)
    assert [one(row).item(), other(10 * row).item(), one(row).item(), other(row).item()] == [12, 66, 18, 72]


@pytest.mark.host
@pytest.mark.parametrize("op", ["If", "Loop"])
def test_one_tensor_that_a_subgraph_gives_twice_is_two_arrays(op):
    control = pytest.importorskip("support.control_onnx")
    node, F = control.node, np.float32
    adding, twice = node("Add", ["x", "state"], ["sum"]), [("sum", F), ("sum", F)]
    if op == "If":
        branches = {f"{side}_branch": control.body([adding], [], twice) for side in ("then", "else")}
        last = node("If", ["goes"], ["kept", "y"], **branches)
    else:
        inputs = [("turn", np.int64, ()), ("going", bool, ()), ("a", F), ("b", F)]
        last = node(
            "Loop",
            ["once", "", "x", "x"],
            ["kept", "y"],
            body=control.body([adding], inputs, [("going", bool), *twice]),
        )
    nodes = [node("ReduceMax", ["x"], ["most"], keepdims=0), node("Cast", ["most"], ["goes"], to=9), last]
    data = control.model_of(nodes, {"x": X, "state": X}, {"once": np.int64(1)}).SerializeToString()
    model = pineon.load(data)
    assert not np.shares_memory(*model(X, X))
    session = model.session(feedback={"kept": "state"})
    session(X)[:] = 100
    assert session(X).tolist() == [2, 4, 6]


def test_an_output_that_is_listed_twice_is_two_arrays():
    net = Network()
    y = net.Neg(net.input(3))
    first, second = net.model(y, y)(X)
    assert first.tolist() == second.tolist() == [-1, -2, -3] and not np.shares_memory(first, second)


def test_a_cache_grows():
    net = Network()
    longer = net.Concat(net.input(2, 0, 3), net.input(2, 1, 3), axis=1)
    model = net.model(longer, net.ReduceSum(longer, [1]), shapes=[(2, None, 3)])
    session, rows = model.session(feedback={longer: "x0"}), net.normal(40, 2, 1, 3)
    with pytest.raises(pineon.ArgumentError, match=r"'x0' is fed back, but its shape .* is free"):
        session(rows[0])
    sums = [session(net.inputs["x0"], rows[0]), *map(session, rows[1:])]
    np.testing.assert_allclose(sums, rows.cumsum(0), atol=1e-4)


@pytest.mark.parametrize(
    ("feedback", "error", "words"),
    [
        ({"y": "x1"}, pineon.ArgumentError, "no output 'y'"),
        ({"t0_0": "z"}, pineon.ArgumentError, "no input 'z'"),
        ({"t0_0": "i"}, pineon.DTypeError, "float32 and the other int64"),
        ({"t1_0": "x1"}, pineon.ShapeError, r"\(1,\) and the other \(3,\)"),
        ({"t0_0": "x1", "t1_0": "x1"}, pineon.ArgumentError, "two outputs"),
        (["t0_0"], pineon.ArgumentError, "dict"),
    ],
)
def test_bad_feedback(feedback, error, words):
    model, _ = accumulator()
    with pytest.raises(error, match=words):
        model.session(feedback=feedback)


def switch(flag_is_data):
    onnx_files = pytest.importorskip("support.onnx_files")
    node, feed = onnx_files.node, {"x": X, "rate": np.int64(8000)}
    branches = {
        f"{side}_branch": onnx_files.graph_of([node(op, ["x"], [side])])
        for side, op in (("then", "Neg"), ("else", "Exp"))
    }
    nodes = [node("Equal", ["rate", "usual"], ["is_usual"]), node("If", ["is_usual"], ["y"], **branches)]
    if flag_is_data:
        nodes += [node("Cast", ["rate"], ["real"], to=1), node("Add", ["y", "real"], ["sum"])]
    return pineon.load(onnx_files.model_of(nodes, feed, {"usual": np.int64(16000)}).SerializeToString())


@pytest.mark.parametrize("flag_is_data", [False, True])
def test_an_input_that_chooses_a_branch(flag_is_data):
    model = switch(flag_is_data)
    for rate in (16000, 16000, 8000, 5, 16000):
        expected = (-X if rate == 16000 else np.exp(X)) + rate * flag_is_data
        np.testing.assert_allclose(model(X, np.array(rate, np.int64)), expected, rtol=1e-6)
