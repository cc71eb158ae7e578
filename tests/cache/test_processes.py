"""Several processes on one folder, and writers that die."""

import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pineon
import pytest
from support import large_weights
from support.large_weights import bits, sound
from support.networks import Network

pytestmark = [pytest.mark.host, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]
LENGTHS = 300, 1


def forked(job):
    """The child's status is 0 if the job gives True."""
    if child := os.fork():
        return child
    try:
        os._exit(0 if job() else 1)
    finally:
        os._exit(2)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.fixture
def is_right(tmp_path, cache):
    """Loads a model that has two variants through the cache, and says whether it gives the right bits."""
    (path := tmp_path / "m.onnx").write_bytes(large_weights.signal())
    expected = {length: bits(pineon.load(path).run(sound(length))) for length in LENGTHS}

    def is_right(lengths=LENGTHS, must_hit=False):
        model = pineon.load(path, cache=cache)
        return all(bits(model.run(sound(n))) == expected[n] for n in lengths) and model.cached >= must_hit

    return is_right


def test_a_writer_may_be_killed_before_any_call_to_the_system(is_right, cache):
    from pineon.cache import writing

    def killed_after(calls):
        countdown = iter(range(calls, -1, -1))

        def watch(frame, event, function):
            is_system = event == "c_call" and getattr(function, "__module__", None) in ("posix", "fcntl", None)
            if is_system and frame.f_code.co_filename == writing.__file__ and not next(countdown):
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(watch)
        return is_right()

    calls = 0
    while status := status_of(forked(lambda calls=calls: killed_after(calls))):
        assert status == -signal.SIGKILL and is_right() and is_right(must_hit=True)
        writing.remove_entry(next(cache.iterdir()))
        calls += 1
    assert calls > 40


def test_eight_processes_race(is_right, cache):
    from pineon.cache.writing import remove_entry

    for _ in range(4):
        orders = [LENGTHS[:: (-1) ** n] for n in range(8)]
        children = [forked(lambda order=order: all(is_right(order) for _ in range(3))) for order in orders]
        assert [*map(status_of, children)] == [0] * 8
        assert is_right(must_hit=True)
        [entry] = cache.iterdir()
        assert len([*entry.iterdir()]) <= 4
        remove_entry(entry)


@pytest.mark.measures_memory
def test_four_processes_hold_the_weights_once(tmp_path, cache):
    net = Network()
    net.MatMul(net.input(1, 2048), weights := net.normal(2048, 2048))
    (path := tmp_path / "m.onnx").write_bytes(net.to_onnx())
    assert status_of(forked(lambda: not pineon.load(path, cache=cache).cached)) == 0

    def hold():
        model = pineon.load(path, cache=cache)
        is_right = np.allclose(model.run(net.inputs)["t0_0"], net.inputs["x0"] @ weights, atol=1e-2)
        os.kill(os.getpid(), signal.SIGSTOP)
        return is_right

    children = [forked(hold) for _ in range(4)]
    for child in children:
        os.waitpid(child, os.WUNTRACED)
    maps = "".join(Path(f"/proc/{child}/smaps").read_text() for child in children)
    for child in children:
        os.kill(child, signal.SIGCONT)
    assert [*map(status_of, children)] == [0] * 4
    shares = [1024 * int(kib) for kib in re.findall(r"(?ms)\.weights$.*?^Pss: +(\d+)", maps)]
    assert len(shares) == 4 and 0.99 < sum(shares) / weights.nbytes < 1.02
