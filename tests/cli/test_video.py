import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from pineon.cli import main
from support import corpus, videos
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")


@pytest.fixture
def model(tmp_path):
    return canned_model(tmp_path / "m.onnx", [[0.2, 0.8]], side=8)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm", "out.avi"])
def test_a_phones_video_comes_out_upright_and_boxed(tmp_path, capsys, name):
    photo = np.asarray(Image.open(corpus.photo("astronaut.png")).convert("RGB"))[:400]
    clip = videos.write(tmp_path / "clip.mp4", [np.rot90(photo)] * 3, clockwise=90)
    assert (
        main(["run", str(corpus.model("yunet_n_320_320.onnx")), str(clip), "-o", str(tmp_path / name), "--json"]) == 0
    )
    out, err = capsys.readouterr()
    lines = [json.loads(line) for line in out.splitlines()]
    assert [(line["frame"], line["time"], len(line["found"])) for line in lines] == [(n, n * 0.04, 1) for n in range(3)]
    assert "3 frames at" in err
    times, pictures = zip(*videos.read(tmp_path / name), strict=True)
    np.testing.assert_allclose(np.diff(times), 0.04, atol=1e-3)
    change = np.abs(pictures[2].astype(int) - photo).mean(axis=2)
    x0, y0, _, y1 = map(round, lines[2]["found"][0]["box"])
    assert change[200:].mean() < 8 < 25 < change[y0:y1, x0 : x0 + 2].mean()


def test_a_cut_video_keeps_what_was_read(command, model, tmp_path):
    clip = videos.write(tmp_path / "clip.mkv", videos.noise(50))
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    _, err = command("run", model, clip, "-o", tmp_path / "out.mp4", status=1)
    assert f"cut off after {len(videos.read(tmp_path / 'out.mp4'))} frames" in err


def test_an_unreadable_video_leaves_the_old_output(command, model, tmp_path):
    (tmp_path / "clip.mp4").write_text("<html>")
    (tmp_path / "out.mp4").write_text("old")
    assert "not a video" in command("run", model, tmp_path / "clip.mp4", "-o", tmp_path / "out.mp4", status=1)[1]
    assert (tmp_path / "out.mp4").read_text() == "old"
    assert len(os.listdir(tmp_path)) == 3


def test_a_folder_of_results_can_be_made_again(command, model, tmp_path):
    clip = videos.write(tmp_path / "clip.mkv", videos.noise(3))
    for _ in range(2):
        command("run", model, clip, "-o", f"{tmp_path}/out/")
    assert len(videos.read(tmp_path / "out/clip.mp4")) == 3
    assert "end it in .mp4" in command("run", model, clip, "-o", tmp_path / "a.png", status=1)[1]
    assert "destroy" in command("run", model, clip, "-o", clip, status=1)[1]
    assert command("run", model, clip)[0].splitlines()[2].split() == ["2", "0.08", "s", "80.0%", "class", "1"]


def started(model, tmp_path, before="pass"):
    clip = videos.write(tmp_path / "clip.mp4", videos.noise(2000, 32))
    script = f"import resource, signal, sys; from pineon.cli import main; {before}; sys.exit(main())"
    command = [sys.executable, "-c", script, "run", model, clip, "-o", tmp_path / "out.mp4", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_playable_file(model, tmp_path, number):
    """The pipe fills, so the run cannot end before the signal."""
    with started(model, tmp_path, "signal.signal(signal.SIGINT, signal.default_int_handler)") as process:
        for _ in range(20):
            process.stdout.readline()
        process.send_signal(number)
        process.communicate()
    assert process.returncode == 130
    assert 20 <= len(videos.read(tmp_path / "out.mp4")) < 2000
    assert sorted(os.listdir(tmp_path)) == ["clip.mp4", "m.onnx", "out.mp4"]


def test_a_full_disk_leaves_the_old_file(model, tmp_path):
    (tmp_path / "out.mp4").write_text("old")
    with started(model, tmp_path, "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))") as process:
        _, err = process.communicate()
    assert (process.returncode, "cannot write" in err, "Traceback" in err, "saved" in err) == (1, True, False, False)
    assert (tmp_path / "out.mp4").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["clip.mp4", "m.onnx", "out.mp4"]
