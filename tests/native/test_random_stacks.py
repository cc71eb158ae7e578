"""Whatever the scheduler makes of a stack of layers, on any threads and with any core's tuning, the bits stay."""

import subprocess
from pathlib import Path

import numpy as np
import pineon
import pytest
from pineon import _native
from pineon.native.base import Plan, TensorType
from pineon.native.pooling import average_pool
from pineon.shapes.windows import Window
from support import corpus, kernel_sets, random_stacks
from support.chains import fuse_chain
from support.native_layers import random_layer
from support.networks import Network
from support.steps import Operand, Step

TOP = Path(__file__).parents[2]


@pytest.fixture(params=random_stacks.CORES)
def core(request):
    with kernel_sets.assume(kernel_sets.KernelSet(_native.detected_cpu()[0], request.param)):
        yield


def check_and_reach_all(seeds):
    reached = random_stacks.check_stacks(seeds)
    cuts = "strips", "slabs", "bands", "one whole row", "cut at random"
    assert reached.keys() == {*cuts, *random_stacks.FORMS, *(dtype.name for dtype in random_stacks.dtypes())}


def test_random_stacks():
    check_and_reach_all(range(280, 400))


@pytest.mark.slow
def test_many_random_stacks():
    check_and_reach_all(range(1000))


def test_a_chain_that_ends_in_one_row_and_leaves_a_column_unread(core):
    net = Network()
    net.MaxPool(net.Relu(net.conv(net.input(1, 64, 2, 301), 64, 64)), kernel_shape=(2, 2), strides=(2, 2))
    assert net.model(threads=1)(*net.inputs.values()).tobytes() == net.model(threads=2)(*net.inputs.values()).tobytes()


@pytest.mark.host
def test_the_ocr_classifier_on_one_thread_at_any_width(core):
    ort = pytest.importorskip("onnxruntime")
    path = corpus.model("ch_ppocr_mobile_v2.0_cls_infer.onnx")
    model, oracle = pineon.load(path, threads=1), ort.InferenceSession(path)
    for width in (158, *range(100, 260, 7)):
        x = np.random.default_rng(width).standard_normal((1, 3, 48, width), np.float32)
        np.testing.assert_allclose(model(x), oracle.run(None, {"x": x})[0], atol=1e-4)


def test_a_strip_whose_windows_all_lie_in_the_padding():
    layer = random_layer(np.random.default_rng(0), "pointwise", size=(5, 40), channels=8, outputs=8, batch=1)
    (x,), inner = layer.inputs(), TensorType(layer.output_shape, np.dtype(np.float32))
    result = TensorType((1, 5, 80, 8), inner.dtype)
    pool = average_pool(inner, result, Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 40), (5, 80)))
    steps = [Step(layer.operator(), (Operand(0),), (Operand(2),)), Step(pool, (Operand(2),), (Operand(1),))]
    y = np.full(result.shape, np.nan, np.float32)
    Plan([fuse_chain(steps, 2, strips=8)], 2, [], [], 0, 1).run(x, y)
    np.testing.assert_allclose(y, np.pad(layer.expected(x), ((0, 0), (0, 0), (0, 40), (0, 0))), atol=1e-5)


@pytest.mark.host
def test_a_plan_refuses_tiles_that_do_not_fit(tmp_path):
    patterns = "base/*.cpp", "cpu/*.cpp", "operators/*.cpp", "plans/*.cpp"
    sources = [TOP / "tests/runtime/misfits.cpp", *(path for each in patterns for path in TOP.glob(f"src/cpp/{each}"))]
    (tmp_path / "all.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    options = ["-std=c++20", f"-I{TOP}/include", f"-I{TOP}/src/cpp"]
    subprocess.run(["g++", *options, tmp_path / "all.cpp", "-o", tmp_path / "misfits"], check=True)
    verdicts = subprocess.run([tmp_path / "misfits"], capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split(": ")[-1] for line in verdicts] == [
        "it fits",
        "a strip is wider than its ring",
        "a band reads rows that its ring does not hold",
        "a tile reads outside its input",
    ]
