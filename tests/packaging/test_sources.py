"""Building from source, outside the checkout. Each test compiles the whole core."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import corpus

pytestmark = [pytest.mark.host, pytest.mark.slow]

TOP = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_pip_installs_a_pineon_that_runs_the_demo_model(source, run, tmp_path):
    model, photo = corpus.model("selfie_segmentation.tflite"), corpus.photo("astronaut.png")
    if source == "sdist":
        run("pyproject-build", "--sdist", "--no-isolation", "--outdir", tmp_path, TOP)
        url = next(tmp_path.glob("*.tar.gz")).as_uri()
    else:
        url = "git+" + TOP.as_uri().replace("://", "://localhost", 1)  # Bookworm's pip wants a host after `name @`
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", f"pineon[cli] @ {url}")
    run("env/bin/pineon", "run", model, photo, "-o", "cutout.png")
    alpha = np.asarray(Image.open(tmp_path / "cutout.png").getchannel("A"))
    assert 0.5 < (alpha > 127).mean() < 0.6


def test_a_cpp_program_builds_against_the_installed_package(run, tmp_path):
    run("cmake", "-GNinja", "-S", TOP, "-B", "core")
    run("cmake", "--build", "core")
    run("cmake", "--install", "core", "--prefix", tmp_path / "prefix")
    run("cmake", "-GNinja", "-S", TOP / "examples/cpp", "-B", "example", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    run("cmake", "--build", "example")
    assert run("example/sobel") == "0 4 4 0\n"
