"""Whatever happens while `run` writes, nothing that was there is lost."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)
    canned_model("m.onnx", np.linspace(0, 1, 8000)[None], last="Softmax", mean=0, std=255)
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (140, 140, 3), np.uint8)).save("a.jpg")


def child(before, target, **options):
    script = f"import os, resource, signal, sys; from pineon.cli import main; {before}; sys.exit(main())"
    command = [sys.executable, "-B", "-c", script, "run", "m.onnx", "a.jpg", "-o", target]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("suffix", ["jpg", "bmp", "ppm", "tif", "png", "npy", "npz"])
def test_a_full_disk_leaves_the_old_file(command, tmp_path, suffix):
    target = tmp_path / f"out.{suffix}"
    command("run", "m.onnx", "a.jpg", "-o", target)
    room = target.stat().st_size - 10
    target.write_bytes(b"old")
    done = child(f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))", target)
    assert (done.returncode, "saved" in done.stdout, "cannot write" in done.stderr) == (1, False, True)
    assert (target.read_bytes(), len(os.listdir())) == (b"old", 3)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_no_partial_file(ending):
    usual = f"signal.signal({ending}, signal.{'default_int_handler' if ending == signal.SIGINT else 'SIG_DFL'})"
    done = child(f"{usual}; os.fsync = lambda _: signal.raise_signal({ending})", "out.png")
    assert done.returncode == (130 if ending == signal.SIGINT else -ending)
    assert sorted(os.listdir()) == ["a.jpg", "m.onnx"]


@pytest.mark.parametrize("closed", [[1], [2], [0, 1, 2]])
def test_closed_streams_do_not_stop_the_work(closed):
    done = child("pass", "out.png", preexec_fn=lambda: [*map(os.close, closed)])
    assert (done.returncode, Image.open("out.png").size) == (0, (140, 140))


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(command, tmp_path, mode):
    (tmp_path / "out.png").write_bytes(b"old")
    os.chmod("out.png", mode)
    command("run", "m.onnx", "a.jpg", "-o", "out.png")
    assert (os.stat("out.png").st_mode & 0o777, Image.open("out.png").format) == (mode, "PNG")


@pytest.mark.parametrize(("name", "words"), [("a.png", []), ("a.npz", ["--task", "raw"])])
@pytest.mark.parametrize("target", ["./", "elsewhere/"])
def test_a_folder_replaces_only_earlier_results(command, tmp_path, name, words, target):
    for _ in range(2):
        command("run", "m.onnx", "a.jpg", "-o", target, *words)
    (tmp_path / target / name).write_bytes(b"another photo")
    assert f"{name} exists" in command("run", "m.onnx", "a.jpg", "-o", target, *words, status=1)[1]
    assert (tmp_path / target / name).read_bytes() == b"another photo"
