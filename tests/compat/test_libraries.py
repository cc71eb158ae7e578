"""Which native libraries the launcher stands in for, and what sherpa-onnx then does on a bad day or a long one."""

import importlib.util
import re
import shutil
from pathlib import Path
from statistics import median

import pytest
from pineon.compat import _libraries
from support import packages
from support.launcher import python

pytestmark = pytest.mark.host
LAUNCHER = "-m", "pineon.compat"
HAS_ORIGINAL = "print('libonnxruntime.so' in open('/proc/self/maps').read())"


@pytest.fixture
def sherpa():
    if not (spec := importlib.util.find_spec("sherpa_onnx")):
        pytest.skip("sherpa-onnx is not installed; `./dev test` installs it")
    return Path(spec.origin).parent


def folder_for(tmp_path, *files):
    packages.lay_out(packages.Job("", "sherpa_onnx", files), tmp_path / "job")
    return tmp_path / "job"


def test_install_stands_in_too(sherpa):
    done = python("-c", f"import pineon.compat; pineon.compat.install(); import sherpa_onnx; {HAS_ORIGINAL}")
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_a_build_for_another_version_keeps_its_original_and_that_is_said_once(sherpa, tmp_path):
    shutil.copytree(sherpa, tmp_path / "sherpa_onnx", ignore=shutil.ignore_patterns("libsherpa*"))
    (tmp_path / "sherpa_onnx.libs").symlink_to(sherpa.with_suffix(".libs"))
    for library in (tmp_path / "sherpa_onnx/lib").glob("*.so"):
        library.write_bytes(library.read_bytes().replace(_libraries.SERVED_VERSION, b"VERS_1.29.0"))
    again = "import ctypes; ctypes.CDLL(sherpa_onnx.__path__[0] + '/lib/libonnxruntime.so')"
    done = python(*LAUNCHER, "-c", f"import sherpa_onnx; {HAS_ORIGINAL}; {again}", paths=[tmp_path])
    assert done.stdout == "True\n"
    assert re.fullmatch(r"pineon cannot stand in for the ONNX Runtime of 'sherpa_onnx\S*', .*\n", done.stderr)


def test_a_library_that_is_loaded_by_its_path_is_told_of(sherpa):
    done = python(*LAUNCHER, "-c", f"import ctypes; ctypes.CDLL({str(sherpa / 'lib/libonnxruntime.so')!r})")
    assert "cannot stand in for the ONNX Runtime" in done.stderr


def test_a_litert_under_another_name_is_told_of(tmp_path):
    original = next(Path(pytest.importorskip("pymicro_wakeword").__file__).parent.rglob("libtensorflowlite_c.so"))
    shutil.copyfile(original, tmp_path / "libtensorflowlite_c-1a2b.so")
    done = python(*LAUNCHER, "-c", "import ctypes; ctypes.CDLL('./libtensorflowlite_c-1a2b.so')", cwd=tmp_path)
    assert "cannot stand in for the LiteRT" in done.stderr


def test_a_damaged_extension_is_an_import_error(tmp_path):
    (tmp_path / "_sherpa_onnx.so").write_bytes(b"\x7fELF" + bytes(range(200)))
    assert "ImportError" in python(*LAUNCHER, "-c", "import _sherpa_onnx", cwd=tmp_path, status=1).stderr


MISTAKES = """
import numpy as np, onnx
from support.sherpa_jobs import speech, voice_detector

model = onnx.load("silero.onnx")
open("cut.onnx", "wb").write(model.SerializeToString()[:9999])
model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 99
onnx.save(model, "narrow.onnx")
model.graph.output[0].name = "nowhere"
onnx.save(model, "misnamed.onnx")
for name in "cut", "narrow", "misnamed", "silero":
    try:
        detector = voice_detector(f"{name}.onnx")
        detector.accept_waveform(speech()[:32000])
        print(detector.is_speech_detected())
    except RuntimeError as error:
        print("RuntimeError", repr(str(error)))
"""


def test_mistakes_are_its_usual_errors(sherpa, tmp_path):
    folder = folder_for(tmp_path, "speech.wav", "silero.onnx")
    ours, theirs = (python(*words, "-c", MISTAKES, cwd=folder).stdout.splitlines() for words in (LAUNCHER, ()))
    for lines in (ours, theirs):
        assert [line.split()[0] for line in lines] == [*["RuntimeError"] * 3, "True"]
    assert "(None, 99), not (1, 576)" in ours[1] and "nowhere" in ours[2]


HOUR = """
import os, numpy as np
from support.sherpa_jobs import RATE, speech, streaming_recognizer, voice_detector

recognizer, detector, clip = streaming_recognizer(), voice_detector(), speech()
stream = recognizer.create_stream()
for minute in range(60):
    for chunk in np.resize(clip, (600, RATE // 10)):
        stream.accept_waveform(RATE, chunk), detector.accept_waveform(chunk)
        while recognizer.is_ready(stream):
            recognizer.decode_stream(stream)
        while not detector.empty():
            detector.pop()
        if recognizer.is_endpoint(stream):
            recognizer.reset(stream)
    print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
"""


@pytest.mark.slow
@pytest.mark.measures_memory
def test_an_hour_of_streaming_leaves_memory_flat(sherpa, tmp_path):
    folder = folder_for(tmp_path, "silero.onnx", *packages.transducer_files("zipformer", "_int8"))
    resident_mb = [*map(float, python(*LAUNCHER, "-c", HOUR, cwd=folder).stdout.split())]
    print(f"\nafter 5, 30 and 60 minutes: {resident_mb[4]:.1f}, {resident_mb[29]:.1f} and {resident_mb[59]:.1f} MB")
    assert median(resident_mb[50:]) - median(resident_mb[:10]) < 1  # one minute may be a few MB above its neighbours
