"""Packages give their own runtime's answers under the launcher, unmodified, and that runtime is never loaded."""

from pathlib import Path

import numpy as np
import pytest
from support import launcher, packages

pytestmark = pytest.mark.host


def assert_same(ours, theirs, tolerance):
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(theirs, np.ndarray):
        assert theirs.any()
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * max(np.abs(theirs).max(), 1e-3))
    else:
        assert theirs
        assert ours == theirs


def originals(libraries):
    return [path for path in libraries if packages.ORIGINALS.search(path.rpartition("/site-packages/")[2])]


@pytest.mark.parametrize(
    "job", [pytest.param(job, marks=[pytest.mark.slow] * (not job.light)) for job in packages.JOBS], ids=str
)
def test_the_same_answers(job, tmp_path):
    ours, theirs = (packages.run(job, tmp_path / str(launched), launched) for launched in (True, False))
    assert_same(ours.answer, theirs.answer, job.tolerance)
    assert len(ours.libraries) == len(theirs.libraries) == 1 + job.name.endswith("parallel")
    assert all(map(originals, theirs.libraries))
    assert not any(map(originals, ours.libraries))
    assert all(any("_native" in path for path in libraries) for libraries in ours.libraries)


SATELLITE = """
import subprocess, sys, numpy as np
from piper import PiperVoice, SynthesisConfig

voice, even = PiperVoice.load("piper.onnx"), SynthesisConfig(noise_scale=0, noise_w_scale=0)
parts = [np.zeros(44100)]
for text, pause in ("Good morning.", 22050), ("Hey Jarvis.", 8000), ("Turn on the light.", 44100):
    parts += [*(each.audio_float_array for each in voice.synthesize(text, even)), np.zeros(pause)]
sound = np.concatenate(parts)
sound = np.fft.irfft(np.fft.rfft(sound), len(sound) * 16000 // 22050) * 15000
command = [sys.executable, sys.argv[1], ".", "piper.onnx"]
print(len(subprocess.run(command, input=sound.astype("<i2").tobytes(), stdout=subprocess.PIPE, check=True).stdout))
"""


@pytest.mark.slow
def test_the_satellite_wakes_listens_and_answers(tmp_path):
    packages.lay_out(packages.Job("satellite", "piper", (*packages.PIPER, *packages.WHISPER)), tmp_path / "home")
    example = Path(__file__).resolve().parents[2] / "examples/satellite.py"
    done = launcher.python(
        "-m",
        "pineon.compat",
        "--precision",
        "int8",
        "-c",
        SATELLITE,
        example,
        cwd=tmp_path / "home",
        **packages.OFFLINE,
    )
    assert done.stderr.lower().strip(" .\n") == "turn on the light"
    assert 1 < int(done.stdout) / 2 / 22050 < 4  # seconds
