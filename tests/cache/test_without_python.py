"""A compiled model is plain data: a C++ program runs its cache entry. `PINEON_SANITIZE` names sanitizers for that."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pineon
import pytest
from pineon._native import Data
from pineon.native.base import TensorType
from support import control_onnx, corpus, decoders, gguf_files, references, voice, voice_files

pytestmark = [pytest.mark.host, pytest.mark.slow]
TOP = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def run_entry():
    sanitizers = os.environ.get("PINEON_SANITIZE", "")
    folder = TOP / "build" / "-".join(filter(None, ["run_entry", sanitizers]))
    options = "-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-DPINEON_SANITIZE={sanitizers}"
    subprocess.run(["cmake", *options, "-S", TOP / "tests/runtime", "-B", folder], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder / "run_entry"


@pytest.fixture
def gives_the_same_bits(run_entry, cache):
    def check(source, calls):
        model = pineon.load(source, cache=cache)
        calls = calls(model)
        expected = b"".join(y.tobytes() for feed in calls for y in model.run(feed).values())
        given = Data([[(name, TensorType.of(x), x.tobytes()) for name, x in feed.items()] for feed in calls])
        [entry] = cache.iterdir()
        done = subprocess.run([run_entry, entry], input=given.bytes, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return len(expected) > 0 and done.stdout == expected

    return check


@pytest.mark.parametrize("name", sorted(path.name for path in (corpus.FOLDER / "models").glob("*")))
def test_the_corpus(gives_the_same_bits, name):
    def calls(model):
        generator = np.random.default_rng(0)
        known = [case.shape for case in references.CASES if case.model == name]
        return [
            {x.name: generator.uniform(0, 9, shape or [n or 1 for n in x.shape]).astype(x.dtype) for x in model.inputs}
            for shape in known or [None]
        ]

    assert gives_the_same_bits(corpus.model(name), calls)


@pytest.mark.parametrize("name", ["silero.onnx", "silero_sequence.onnx", "micro_wake.tflite", "piper.onnx"])
def test_voice_models(gives_the_same_bits, name):
    case = next(case for case in voice.CASES if case.model == name)
    first, *others = case.feeds()
    assert gives_the_same_bits(voice_files.path(name), lambda _: [first | feed for feed in (first, *others)])


def test_a_language_model(gives_the_same_bits):
    calls = [{"tokens": np.int64([decoders.TOKENS[:count]])} for count in (70, 1, 1, 60, 1)]
    assert gives_the_same_bits(bytes(gguf_files.decoder("qwen3", "Q4_0")), lambda _: calls)


@pytest.mark.parametrize("name", control_onnx.MODELS)
def test_branches_and_loops(gives_the_same_bits, name):
    generator = np.random.default_rng(0)
    calls = [{"x": generator.standard_normal((rows, 3), np.float32)} for rows in (2, 5, 1, 9, 3, 4)]
    assert gives_the_same_bits(control_onnx.MODELS[name].SerializeToString(), lambda _: calls)
