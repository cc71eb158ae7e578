"""Threads, forks, signals and memory. What could hang or kill the interpreter runs in a child with a timeout."""

import concurrent.futures
import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pineon
import pytest
from support.networks import Network


def small_network(size=24):
    net = Network()
    x = net.input(1, 8, size, size)
    for _ in range(2):
        x = net.Add(x, net.conv(net.Relu(net.conv(x, 8, 16, 3, pads=[1] * 4)), 16, 8))
    return net


def small_model(threads, size=24, free=False):
    net = small_network(size)
    return net.model(threads=threads, shapes=[(1, 8, None, None)] if free else None), net.inputs["x0"]


@pytest.mark.parametrize("free", [False, True])
def test_eight_threads_share_a_model(free):
    model, x = small_model(4, size=16, free=free)
    inputs = [x[..., n:] if free else x + n for n in range(10)]  # more sizes than the plans that are kept
    alone = small_model(1, size=16, free=free)[0]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model, inputs * 3))
    assert [result.tobytes() for result in results] == [alone(x).tobytes() for x in inputs] * 3


def in_child(function, *arguments):
    """Runs one of this file's functions in a new interpreter, which must exit cleanly and in silence."""
    script = f"import runpy; runpy.run_path({__file__!r})[{function.__name__!r}](*{arguments!r})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def keep_running(model, x):
    import threading

    def forever():
        while True:
            model(x)

    threading.Thread(target=forever, daemon=True).start()


def fork_while_running(forks):
    model, x = small_model(4, free=True)
    wanted = small_model(1, free=True)[0](x).tobytes()
    keep_running(model, x)
    same = 0
    for _ in range(forks):
        if not (child := os.fork()):
            os._exit(model(x).tobytes() != wanted)
        same += os.waitpid(child, 0)[1] == 0
    if not (child := os.fork()):
        model(x)
        sys.exit()  # a whole exit, which must not wait for the parent's workers
    print(same, os.waitpid(child, 0)[1])


@pytest.mark.host
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer's allocator may stay locked in a child")
def test_200_forks_while_another_thread_runs():
    assert in_child(fork_while_running, 200).split() == ["200", "0"]


@pytest.mark.host
def test_spawned_workers_get_the_model_by_pickling():
    net = small_network()
    model, x = pineon.load(net.to_onnx(), threads=2), net.inputs["x0"]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(model, [x]).tobytes() == model(x).tobytes()


def interrupt_a_long_run():
    import signal

    net = Network()
    x, weights = net.input(1, 64, 1, 1), net.normal(64, 64, 1, 1) / 8
    for _ in range(300):
        x = net.Tanh(net.Conv(x, weights))
    model = net.model(shapes=[(1, 64, None, None)], threads=2)
    large, before = np.ones((1, 64, 512, 512), np.float32), model(net.inputs["x0"])
    model.layers({"x0": large.shape})
    out = {x: np.full(large.shape, 7, np.float32)}
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        model.run({"x0": large}, out)
    except KeyboardInterrupt:
        print((out[x] == 7).any(), model(net.inputs["x0"]).tobytes() == before.tobytes())


@pytest.mark.host
def test_ctrl_c_stops_a_run_and_the_model_still_works():
    assert in_child(interrupt_a_long_run).split() == ["True", "True"]


def pages(column):
    with open("/proc/self/statm") as file:
        return int(file.read().split()[column]) * os.sysconf("SC_PAGE_SIZE")


def run_out_of_memory():
    import resource

    net = Network()
    net.ReduceMax(net.Softmax(net.Tile(net.input(1, 1), [1, 1000]), axis=0), keepdims=0)
    model = net.model(shapes=[(None, 1)], threads=1)
    large = np.zeros((50_000, 1), np.float32)
    resource.setrlimit(resource.RLIMIT_AS, (pages(0) + (64 << 20), -1))
    try:
        model(large)
    except MemoryError:
        print(model(large[:2]))


def grow(runs, loads):
    import pineon

    net = Network()
    net.Softmax(net.Relu(net.conv(net.input(1, 3, 4, 4), 3, 4, 3)))
    data, x = net.to_onnx(), net.inputs["x0"]
    model = pineon.load(data)
    for action, count in [(lambda: model(x), runs), (lambda: pineon.load(data)(x), loads)]:
        for _ in range(100):
            action()
        before = pages(1)
        for _ in range(count):
            action()
        print(pages(1) - before)


# AddressSanitizer holds on to freed memory, and aborts where an allocation fails.
unsanitized = pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="needs the ordinary allocator")


@pytest.mark.host
@unsanitized
def test_a_failed_allocation_is_a_memory_error_and_the_model_still_works():
    assert float(in_child(run_out_of_memory)) == pytest.approx(0.5)


@pytest.mark.host
@unsanitized
@pytest.mark.parametrize("loads", [200, pytest.param(1000, marks=pytest.mark.slow)])
def test_runs_and_loads_do_not_grow_the_process(loads):
    growth = list(map(int, in_child(grow, 100_000, loads).split()))
    print("bytes of growth:", growth)
    assert max(growth) < 1 << 20
