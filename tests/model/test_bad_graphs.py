import numpy as np
import pineon
import pytest
from pineon.graph.nodes import Node
from support.graphs import graph_of
from support.networks import Network

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([("Relu", ["y"], ["z"]), ("Relu", ["z"], ["y"])], "cycle"),
        ([("Relu", ["absent"], ["y"])], "'absent', which nothing makes"),
        ([("Relu", ["x"], ["y"]), ("Tanh", ["x"], ["y"])], "already exists"),
        ([("Add", ["x"], ["y"])], "lacks one of its first 2 inputs"),
        ([("Relu", ["x", "x"], ["y"])], "at most 1"),
        ([("Concat", ["x"], ["y"])], "lacks attribute axis"),
        ([("Concat", ["x", "x"], ["y"], {"axis": 9})], "Concat node 'y'"),
        ([("MatMul", ["x", "x"], ["y"], {}, "\x1b[2J")], r"MatMul node '\\x1b\[2J'"),
    ],
)
def test_inconsistent_graphs(nodes, words):
    with pytest.raises(pineon.ModelError, match=words):
        pineon.Model(graph_of([Node(*node) for node in nodes], {"x": ((2, 3), np.float32)}))


@pytest.mark.parametrize("shape", [(1, 2, 3, 3, 3), (None, 2, None, 3, 3)])
def test_one_error_lists_all_that_is_unsupported(shape):
    net = Network()
    x = net.input(1)
    net.Unused(x)
    outputs = [net.Magic(net.Magic(x)), net.Relu(x, slope=2), net.Gelu(x, approximate="roughly")]
    with pytest.raises(pineon.UnsupportedError) as caught:
        net.model(*outputs, net.Conv(x, net.normal(1, 2, 1, 1, 1)), shapes=[shape])
    assert caught.value.problems[:3] == [
        "operator Magic (nodes 't1_0', 't2_0')",
        "Relu with attribute slope (node 't3_0')",
        "Gelu with approximate='roughly' (node 't4_0')",
    ]
    assert len(caught.value.problems) == 4 and "rank 5" in str(caught.value)


def chain(net, x, length):
    for _ in range(length):
        x = net.Tanh(x)
    return x


@pytest.mark.parametrize(
    ("field", "limit", "build"),
    [
        ("nodes", 9, lambda net, x: chain(net, x, 10)),
        ("rank", 4, lambda net, x: net.Unsqueeze(x, [0])),
        ("memory", 1 << 30, lambda net, x: net.Expand(x, [1 << 40, 1, 1, 1, 1])),
        ("memory", 1 << 30, lambda net, x: net.ConstantOfShape([0, 1 << 62, 1 << 62])),
        ("memory", 3000, lambda net, x: net.Sum(*(net.Softmax(x, axis=axis) for axis in (1, 2, 3)))),
        ("multiply_adds", 1023, lambda net, x: net.conv(x, 4, 4)),
        ("multiply_adds", 10**4, lambda net, x: net.MaxPool(net.Tile(x, [1, 1, 99, 99]), kernel_shape=[400, 400])),
    ],
)
def test_limits(field, limit, build):
    net = Network()
    build(net, net.input(1, 4, 8, 8))
    with pytest.raises(pineon.LimitError, match=rf"Limits\({field}="):
        net.model(limits=pineon.Limits(**{field: limit}))


@pytest.mark.parametrize(
    "build",
    [
        lambda net: net.ConvTranspose(net.input(1, 256, 1, 1), net.normal(256, 64, 64, 1), dilations=[300, 1]),
        lambda net: net.ConvTranspose(net.input(1, 2, 1, 1), net.normal(2, 1, 2000, 1), dilations=[500, 1], group=2),
        lambda net: net.Col2Im(net.input(1, 2000, 1), [400_000, 1], [2000, 1], strides=[400_000, 1]),
    ],
    ids=["dense", "depthwise", "fold"],
)
def test_taps_that_land_on_nothing_count_as_work(build):
    net = Network()
    build(net)
    with pytest.raises(pineon.LimitError, match="the work"):
        net.model(limits=pineon.Limits(multiply_adds=5 * 10**6))


def test_a_model_at_its_limits_loads():
    net = Network()
    net.conv(net.input(1, 4, 8, 8), 4, 4)
    model = net.model(limits=pineon.Limits(nodes=1, rank=4, multiply_adds=1024))
    assert model(net.inputs["x0"]).shape == (1, 4, 8, 8)


def test_limits_hold_for_each_input_size():
    net = Network()
    net.Tanh(net.input(1))
    model = net.model(shapes=[(None,)], limits=pineon.Limits(memory=1000))
    with pytest.raises(pineon.LimitError):
        model(np.zeros(1000, np.float32))
    assert model(np.zeros(1, np.float32)) == [0]


def test_chains_of_cuts_are_limited():
    net = Network()
    x = net.input(3)
    for _ in range(4):
        x = net.NonZero(x)
    with pytest.raises(pineon.LimitError, match="depth"):
        net.model(limits=pineon.Limits(depth=2))(net.inputs["x0"])


def test_a_deep_graph_needs_no_recursion_and_two_buffers():
    net = Network()
    chain(net, net.input(4096), 3000)
    short = Network()
    chain(short, short.input(4096), 3)
    assert net.model(threads=1).memory().arena == short.model(threads=1).memory().arena
