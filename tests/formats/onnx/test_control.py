"""If, Loop and Scan."""

import signal
import threading

import numpy as np
import pineon
import pytest
from support import references
from support.other_sizes import counted_traces

pytest.importorskip("onnx")
from support.control_onnx import MODELS, endless_loop
from support.onnx_files import model_of, node

pytestmark = pytest.mark.host
X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_onnx_runtime_and_soon_stops_tracing(name):
    data, rng = MODELS[name].SerializeToString(), np.random.default_rng(0)
    model = pineon.load(data)
    with counted_traces() as programs:
        for rows in (*range(1, 30), 2, 2):
            x = rng.standard_normal((rows, 3), np.float32) / 4
            assert references.worst_error(model.run({"x": x}).values(), references.onnxruntime(data, [x])) < 1e-4
    assert len(programs) < 16


def test_a_loop_of_no_turns_gives_empty_stacks():
    assert pineon.load(MODELS["counted_loop"].SerializeToString())(X[:0]).shape == (0, 3)


def test_an_endless_loop_meets_the_limit():
    with pytest.raises(pineon.LimitError, match=r"turns, at Loop 'y', is 51.*Limits\(turns="):
        pineon.load(endless_loop().SerializeToString(), limits=pineon.Limits(turns=50))(X)


def test_ctrl_c_stops_an_endless_loop(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model = pineon.load(endless_loop().SerializeToString(), limits=pineon.Limits(turns=10**6))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        model(X)


def test_load_lists_what_is_unsupported_inside_subgraphs_and_after_values():
    with pytest.raises(pineon.UnsupportedError, match="Det"):
        pineon.load(endless_loop("Det").SerializeToString())
    nodes = [node("NonZero", ["x"], ["at"]), node("Cast", ["at"], ["real"], to=1), node("Det", ["real"], ["y"])]
    with pytest.raises(pineon.UnsupportedError, match="Det"):
        pineon.load(model_of(nodes, {"x": X}).SerializeToString())
