"""One trace serves every size."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pineon
import pytest
from support import references
from support.networks import Network
from support.other_sizes import counted_traces


def encoder():
    """Convolutions along time, positions, causal attention, and a table: all that follows a sentence's length."""
    net = Network()
    x, table, weights = net.input(1, 64, 9), net.normal(300, 64), net.normal(64, 64, 3) / 14
    rows = net.Transpose(net.Relu(net.Conv(x, weights, pads=[1, 1])), perm=(0, 2, 1))
    length = net.Gather(net.Shape(x), np.array(2))
    rows = net.Add(rows, net.Gather(table, net.Range(np.int64(0), length, np.int64(1))))
    square = net.Expand(net.Unsqueeze(length, [0]), [2])
    mask = net.Trilu(net.Expand(-1e9, square), np.array(1))
    scores = net.Add(net.Div(net.MatMul(rows, net.Transpose(rows, perm=(0, 2, 1))), 64.0), mask)
    net.MatMul(net.Softmax(scores), net.MatMul(rows, net.normal(64, 128)))
    return net, table, weights


def sentence(length):
    return np.random.default_rng(length).standard_normal((1, 64, length), np.float32)


def test_one_trace_gives_the_answers_of_fixed_sizes(isa):
    net = encoder()[0]
    model = net.model(shapes=[(1, 64, None)])
    for number, length in enumerate((9, 4, 150, 33, 300)):
        with counted_traces() as programs:
            y = model(sentence(length))
        assert len(programs) == (number == 0)
        np.testing.assert_allclose(y, net.model(shapes=[(1, 64, length)])(sentence(length)), atol=1e-3)


def test_bits_do_not_depend_on_earlier_calls_or_on_other_threads(isa):
    net, lengths = Network(), [5, 40, 1, 17, 2, 64]
    net.conv(net.Relu(net.conv(net.input(1, 16, 4, 4), 16, 32, 3, pads=[1] * 4)), 32, 16, 3, pads=[1] * 4)
    images = [net.normal(1, 16, n, n + 1) for n in lengths]
    alone = [net.model(shapes=[(1, 16, None, None)])(x).tobytes() for x in images]
    model = net.model(shapes=[(1, 16, None, None)])
    with ThreadPoolExecutor(3) as pool:
        assert [y.tobytes() for y in pool.map(model, images * 3)] == alone * 3


def test_weights_are_held_once():
    net, table, weights = encoder()
    model, held = net.model(shapes=[(1, 64, None)]), []
    for length in (9, 2, 50, 200, 1):
        model(sentence(length))
        held.append(model.memory().weights)
    assert held[-2] < 1.05 * held[0] < 2.2 * (table.nbytes + weights.nbytes + 64 * 128 * 4) + weights.nbytes
    assert held[-1] - held[-2] < 1.05 * weights.nbytes  # one sample is not convolved by Winograd's method


def test_a_wrong_size_gets_the_same_error_whether_or_not_it_was_traced():
    net, messages = encoder()[0], []
    for traced in (False, True):
        model = net.model(shapes=[(1, None, None)])
        if traced:
            model(sentence(9))
        for wrong in (sentence(9)[:, :5], sentence(301)):
            with pytest.raises(pineon.Error) as caught:
                model(wrong)
            messages.append((caught.type, str(caught.value)))
    assert messages[:2] == messages[2:]


def test_limits_hold_at_a_size_that_was_not_traced():
    model = encoder()[0].model(shapes=[(1, 64, None)], limits=pineon.Limits(multiply_adds=10**6))
    model(sentence(9))
    with pytest.raises(pineon.LimitError, match="multiply-adds"):
        model(sentence(200))


def test_a_count_that_depends_on_values_is_a_free_size_too():
    net = Network()
    y = net.Relu(net.input(9))
    where = net.NonZero(y)
    model = net.model(where, net.Neg(net.GatherND(y, net.Transpose(where))))
    for count in (2, 0, 1, 5, 3, 9):
        x = np.arange(9, dtype=np.float32) - 8 + count
        with counted_traces() as programs:
            positions, values = model(x)
        assert count < 3 or not programs
        np.testing.assert_array_equal(positions, np.nonzero(x > 0))
        np.testing.assert_array_equal(values, -x[x > 0])


def test_many_sizes_leave_nothing_behind():
    net = Network()
    net.Softmax(net.MatMul(net.input(2, 4), net.normal(4, 4)))
    model, x = net.model(shapes=[(None, 4)]), net.normal(600, 4)
    model(x)
    tracemalloc.start()
    for rows in range(2, 600):
        model(x[:rows])
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 10_000


def scaled_sizes(net, x, rounding, factor):
    """The height and the width, worked out in floats as exporters write them."""
    sizes = net.Cast(net.Slice(net.Shape(x), [2], [4]), to=np.dtype(np.float32))
    return net.Cast(net.node(rounding, net.Mul(sizes, factor)), to=np.dtype(np.int64))


def padded_to_eights(net, x):
    more = net.Sub(net.Mul(scaled_sizes(net, x, "Ceil", 0.125), [8]), net.Slice(net.Shape(x), [2], [4]))
    return net.Pad(x, net.Concat([0] * 6, more, axis=0))


USUAL = {
    "resize by 0.7": lambda net, x: net.Resize(x, "", np.float32([1, 1, 0.7, 0.7]), mode="linear"),
    "resize by 1.3": lambda net, x: net.Resize(x, "", np.float32([1, 1, 1.3, 1.3]), mode="cubic"),
    "resize by 2": lambda net, x: net.Resize(x, "", np.float32([1, 1, 2, 2])),
    "resize to sizes from floats": lambda net, x: net.Resize(
        x, "", "", net.Concat([1, 4], scaled_sizes(net, x, "Floor", 0.7), axis=0), mode="linear"
    ),
    "pad to eights": padded_to_eights,
    "slice": lambda net, x: net.Slice(x, [1, 2], [-1, -3], [2, 3]),
    "max pool": lambda net, x: net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "average pool": lambda net, x: net.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
    "transposed": lambda net, x: net.ConvTranspose(x, net.normal(4, 4, 3, 3), strides=[2, 2]),
}


@pytest.mark.host
@pytest.mark.parametrize("name", USUAL)
def test_a_new_size_is_a_replay_with_onnx_runtimes_answer(name):
    net = Network()
    USUAL[name](net, net.input(1, 4, 9, 9))
    data = net.to_onnx(shapes=[(1, 4, None, None)])
    model = pineon.load(data)
    with counted_traces() as programs:
        for sizes in ((13, 19), (10, 30), (90, 17), (170, 110), (21, 21)):
            x = net.normal(1, 4, *sizes)
            np.testing.assert_allclose(model(x), references.onnxruntime(data, [x])[0], atol=1e-3, strict=True)
    assert len(programs) == 1


@pytest.mark.host
def test_a_loops_turn_makes_no_python_call():
    from support.control_onnx import MODELS

    def calls_in(rows):
        x, events = np.ones((rows, 3), np.float32), []
        sys.setprofile(lambda frame, event, argument: events.append(event))
        model(x)
        sys.setprofile(None)
        return len(events)

    model = pineon.load(MODELS["counted_loop"].SerializeToString())
    assert calls_in(3) > 100 > calls_in(3000) == calls_in(3)


@pytest.mark.parametrize(
    ("start", "factor", "step"), [(0.5, 1.0, 1.0), (0.0, 1.0, 0.25), (0.0, 0.7, 1.0), (0.0, 2.0, 1.0)]
)
def test_a_range_of_floats_up_to_a_free_size(start, factor, step):
    net = Network()
    length = net.Cast(net.Gather(net.Shape(net.input(4)), np.array(0)), to=np.dtype(np.float32))
    net.Range(start, net.Mul(length, factor), step)
    model = net.model(shapes=[(None,)])
    for size in (4, 9, 3):
        expected = np.arange(start, np.float32(size) * np.float32(factor), step, np.float32)
        np.testing.assert_array_equal(model(net.normal(size)), expected, strict=True)
