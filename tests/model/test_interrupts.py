"""Wherever Ctrl-C lands in a call, the state is as it was, and later calls are right."""

import contextlib
import inspect
import itertools
import subprocess
import sys

import numpy as np
import pineon
import pytest
from pineon.compat.tflite import Interpreter
from support.networks import Network, work_of

X = np.float32([1, 2, 3])


@contextlib.contextmanager
def interrupted_at(count):
    """Python looks for signals as its functions begin and as built-in ones end. This raises at one of those places."""
    places = itertools.count()

    def profile(frame, event, _):
        is_ours = frame.f_globals.get("__name__", "").startswith("pineon.")
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR  # which may be closing, and cannot raise then
        if is_ours and event in ("call", "c_return") and not is_generator and next(places) == count:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


def check_counts_only_finished_calls(call):
    """`call` gives the number of calls that have counted, its own among them."""
    for done, place in enumerate(itertools.count(), 1):
        assert call() == done
        try:
            with interrupted_at(place):
                call()
        except KeyboardInterrupt:
            continue
        assert place > 1
        return


def test_a_session():
    net = Network()
    total = net.Add(net.input(3), net.input(3))
    model = net.model(total, net.Abs(total))
    by_position, by_name = (model.session(feedback={total: "x1"}) for _ in range(2))
    check_counts_only_finished_calls(lambda: by_position(X)[0])
    check_counts_only_finished_calls(lambda: by_name.run({"x0": X}).popitem()[1][0])


@pytest.mark.host
def test_variables():
    pytest.importorskip("ai_edge_litert")
    from support.stateful_tflite import MODELS
    from support.tflite_files import pack

    model, interpreter = (load(pack(MODELS["running sum"])) for load in (pineon.load, lambda x: Interpreter(None, x)))
    check_counts_only_finished_calls(lambda: model(X)[0] - 1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], X)
    total = interpreter.tensor(interpreter.get_output_details()[0]["index"])()
    check_counts_only_finished_calls(lambda: interpreter.invoke() or total[0] - 1)


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "places"), [(1, range(0, 4000, 250)), (3, range(0, 150, 2))], ids=["prepares", "slides"]
)
def test_a_sliding_window(call, places):
    net = Network()
    net.Conv(net.Relu(net.Conv(net.input(1, 4, 64), net.normal(8, 4, 3))), net.normal(8, 8, 3))
    data, signal = net.to_onnx(), net.normal(1, 4, 100)
    windows = [signal[..., start : start + 64].copy() for start in range(0, 14, 2)]
    for place in places:
        model = pineon.load(data)
        session = model.session(overlap=True)
        for window in windows[:call]:
            session(window)
        with contextlib.suppress(KeyboardInterrupt), interrupted_at(place):
            session(windows[call])
        for window in windows[call:]:
            np.testing.assert_allclose(session(window), model(window), atol=1e-4)
        assert work_of(session, signal[..., 14:78]) < work_of(model.session(), signal[..., 14:78]) / 2


def test_an_import_of_definitions_that_was_cut_short():
    script = """
import sys
from pineon.definitions import registry
registry.require("Conv")
del sys.modules["pineon.definitions.layers.convolution"]  # as Python does when an import raises
import pineon.definitions.layers.convolution as again
assert registry.require("Conv").lower is again.conv
"""
    subprocess.run([sys.executable, "-c", script], check=True)
