"""`install`, the launcher and the stand-ins, each in a process of its own since they cannot be undone."""

import os
import signal
import sys
import venv
import zipfile

import pytest
from support import voice_files
from support.launcher import python
from support.networks import Network

from tools import wheels

pytestmark = pytest.mark.host
INSTALL = "import pineon.compat; pineon.compat.install()\n"
LAUNCHER = "-m", "pineon.compat"

IMPORTS = """
import importlib.metadata, importlib.util
import onnxruntime
import tflite_runtime.interpreter as tflite
from ai_edge_litert import interpreter
from ai_edge_litert.compiled_model import CompiledModel
from onnxruntime.capi import _pybind_state
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

assert all(map(importlib.util.find_spec, ["onnxruntime", "tflite_runtime.interpreter", "ai_edge_litert"]))
assert onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument is InvalidArgument
assert not hasattr(onnxruntime, "OrtDevice")
print(*map(importlib.metadata.version, ["onnxruntime", "ai-edge-litert", "tflite_runtime"]))
classes = onnxruntime.InferenceSession, _pybind_state.RunOptions, tflite.Interpreter, interpreter.Interpreter
for each in *classes, CompiledModel:
    print(each.__module__.split(".")[0])
"""
WHOSE = "import onnxruntime; print(onnxruntime.InferenceSession.__module__.split('.')[0])"

OPTIONS = """
import sys, onnxruntime, tflite_runtime.interpreter as tflite
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
graph = tflite.Interpreter(sys.argv[2], num_threads=1)._main
for model, slides in (session._model, session._idle), (graph._model, graph._overlap):
    print(model.threads, model.precision, bool(slides))
"""

CHILDREN = f"""
import multiprocessing, subprocess, sys
if __name__ == "__main__":
    subprocess.run([sys.executable, "-c", {WHOSE!r}], check=True)
    for method in "spawn", "forkserver", "fork":
        worker = multiprocessing.get_context(method).Process(target=exec, args=({WHOSE!r}, {{}}))
        worker.start()
        worker.join()
"""

QUANTIZE = """
import sys, numpy as np, onnxruntime
from onnxruntime import quantization

class Samples(quantization.CalibrationDataReader):
    feeds = iter([{sys.argv[2]: np.random.default_rng(0).standard_normal((4, 64), np.float32)}])
    def get_next(self):
        return next(self.feeds, None)

quantization.quantize_static(sys.argv[1], "int8.onnx", Samples())
print("onnxruntime_pybind11_state" in open("/proc/self/maps").read())
"""


@pytest.fixture
def product(tmp_path):
    net = Network()
    net.MatMul(net.input(4, 64), net.normal(64, 64))
    (tmp_path / "product.onnx").write_bytes(net.to_onnx())
    return tmp_path / "product.onnx", *net.inputs


@pytest.mark.parametrize("start", [("-c", INSTALL * 2 + IMPORTS), (*LAUNCHER, "-c", IMPORTS)])
def test_every_usual_import_gives_the_look_alike(start):
    assert python(*start).stdout.split() == ["1.32.0", "2.4.1", "2.14.0", *["pineon"] * 5]


def test_only_install_replaces_the_original():
    script = f"import pineon.compat.onnxruntime\n{WHOSE}\n{INSTALL}{WHOSE}"
    assert python("-c", script).stdout.split() == ["onnxruntime", "pineon"]


def test_the_originals_quantiser_works_and_calibrates_on_pineon(product, tmp_path):
    assert python(*LAUNCHER, "-c", QUANTIZE, *product, cwd=tmp_path).stdout.split() == ["False"]
    assert (tmp_path / "int8.onnx").stat().st_size < product[0].stat().st_size / 2


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (("-c", INSTALL + OPTIONS), "1 exact True"),
        (("-c", INSTALL.replace("()", "(threads=3, precision='int8', overlap=False)") + OPTIONS), "3 int8 False"),
        ((*LAUNCHER, "-c", OPTIONS), "1 exact True"),
        ((*LAUNCHER, "--threads=3", "--no-overlap", "--precision", "int8", "-c", OPTIONS), "3 int8 False"),
    ],
)
def test_options_reach_every_model(start, expected, product):
    assert python(*start, product[0], voice_files.path("wake_head.tflite")).stdout.splitlines() == [expected] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("limits=pineon.Limits(memory=9)", "LimitError"),
        ("threads=0", "install: threads"),
        ("overlap=1", "overlap must"),
    ],
)
def test_limits_and_wrong_options(options, message, product):
    assert message in python("-c", INSTALL.replace("()", f"({options})") + OPTIONS, product[0], status=1).stderr


@pytest.mark.parametrize("words", [["show.py"], ["-m", "show"], ["-u", "-mshow"], ["folder"], ["-"]])
@pytest.mark.parametrize("start", [LAUNCHER, ("-O", "-W", "error", "-mpineon.compat"), ("-Om", "pineon.compat")])
def test_the_launcher_behaves_as_python_does(start, words, tmp_path):
    script = (
        "import sys; print(sys.argv, sys.path, __name__, __debug__, sys.warnoptions, 'numpy' in sys.modules); exit(7)"
    )
    (tmp_path / "folder").mkdir()
    for name in ("show.py", "folder/__main__.py"):
        (tmp_path / name).write_text(script)
    own = {"-m": [], "-O": start[:3], "-Om": ["-O"]}[start[0]]
    plain, launched = (
        python(*first, *words, "--threads", "a b", cwd=tmp_path, input=script, status=7) for first in (own, start)
    )
    assert launched.stdout == plain.stdout


def test_signals_reach_the_program_itself():
    python(*LAUNCHER, "-c", "import os; os.kill(os.getpid(), 15)", status=-signal.SIGTERM)


def test_children_and_commands_have_the_look_alikes(tmp_path):
    (tmp_path / "children.py").write_text(CHILDREN)
    assert python(*LAUNCHER, tmp_path / "children.py").stdout.split() == ["pineon"] * 4
    (tmp_path / "speak").write_text(f"#!{sys.executable}\n{WHOSE}")
    (tmp_path / "speak").chmod(0o755)
    assert python(*LAUNCHER, "speak", PATH=f"{tmp_path}:{os.environ['PATH']}").stdout == "pineon\n"


def test_a_child_that_lacks_pineon_says_so(tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    (next(tmp_path.glob("other/lib/*/site-packages")) / "onnxruntime.py").write_text("")
    script = (
        "import os, sys; os.execve(sys.argv[1], sys.argv[1:], {'PYTHONPATH': os.getenv('PYTHONPATH').split(':')[0]})"
    )
    done = python(*LAUNCHER, "-c", script, tmp_path / "other/bin/python", "-c", "print(1)")
    assert (done.stdout, "pineon is not installed" in done.stderr) == ("1\n", True)


def test_the_systems_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('own')\nmark = 1")
    script = "import sitecustomize; print(sitecustomize.mark)"
    assert python(*LAUNCHER, "-c", script, paths=[tmp_path]).stdout.split()[-2:] == ["own", "1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a script"),
        (["--threads", "0", "x.py"], "threads must"),
        (["-u", "-BI", "x.py"], "-I"),
        (["x.py"], "x.py"),
    ],
)
def test_the_launchers_mistakes(words, message):
    assert message in python(*LAUNCHER, *words, status=2).stderr


def test_a_stand_in_replaces_its_own_package_alone(tmp_path):
    onnx, lite = wheels.stand_ins(tmp_path / "wheels")
    assert onnx.name == "onnxruntime-1.32.0+pineon-py3-none-any.whl"
    for wheel in (onnx, lite):
        zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert all("Private :: Do Not Upload" in each.read_text() for each in tmp_path.glob("site/*/METADATA"))
    script = f"""from onnxruntime.capi._pybind_state import Fail; {WHOSE}
import ai_edge_litert.interpreter as original, tflite_runtime.interpreter as ours
print(*(each.Interpreter.__module__.split(".")[0] for each in (original, ours)))"""
    assert python("-c", script, paths=[tmp_path / "site"]).stdout.split() == ["pineon", "ai_edge_litert", "pineon"]
