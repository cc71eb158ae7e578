"""`install` stands in for the originals, in a process of its own since it cannot be undone."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pineon
import pytest
from support import corpus

pytestmark = pytest.mark.host
INSTALL = "import pineon.compat; pineon.compat.install()\n"

IMPORTS = """
import importlib.util
import onnxruntime
import tflite_runtime.interpreter as tflite
from ai_edge_litert import interpreter
from ai_edge_litert.interpreter import Interpreter

assert all(map(importlib.util.find_spec, ["onnxruntime", "tflite_runtime.interpreter", "ai_edge_litert"]))
for each in onnxruntime.InferenceSession, tflite.Interpreter, interpreter.Interpreter, Interpreter:
    print(each.__module__)
"""

READ_PAGE = """
import sys
from rapidocr_onnxruntime import RapidOCR

reader = RapidOCR()
print(type(reader.text_rec.session.session).__module__.split(".")[0])
for box, text, score in reader(sys.argv[1])[0]:
    print(ascii(text))
"""


def lines_of(script, *arguments):
    path = os.pathsep.join([str(Path(pineon.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, env={**os.environ, "PYTHONPATH": path}, text=True).splitlines()


def test_every_usual_import_gives_the_look_alike():
    assert lines_of(INSTALL * 2 + IMPORTS) == ["pineon.compat.onnxruntime", *["pineon.compat.tflite"] * 3]


@pytest.mark.slow
def test_rapidocr_reads_the_same_text():
    if not importlib.util.find_spec("rapidocr_onnxruntime"):
        pytest.skip("rapidocr-onnxruntime is not installed")
    page = corpus.photo("page.png")
    ours, theirs = lines_of(INSTALL + READ_PAGE, page), lines_of(READ_PAGE, page)
    assert (ours[0], theirs[0]) == ("pineon", "onnxruntime")
    assert ours[1:] == theirs[1:]
    assert "segmentation" in ours[1]
