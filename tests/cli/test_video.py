import contextlib
import errno
import json
import os
import resource
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from pineon.cli import console, main
from support import cameras, corpus, videos
from support.canned import canned_model

pytestmark = pytest.mark.host
Image = pytest.importorskip("PIL.Image")
SUFFIXES = ["mp4", "m4v", "mov", "mkv", "webm", "avi"]
IN_THE_ENCODER = 2  # frames, which have yet to reach the disk


@pytest.fixture
def model(tmp_path):
    return canned_model(tmp_path / "m.onnx", np.log([[0.2, 0.8]]), side=8, last="Softmax", mean=0, std=255)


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


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_wide_pixels_come_out_square_and_in_their_colours(command, model, tmp_path, suffix):
    picture = np.uint8([[[200, 30, 40], [20, 180, 60]]]).repeat(96, 0).repeat(32, 1)
    clip = videos.write(tmp_path / "clip.mp4", [picture] * 2, coding={"x264-params": "sar=2/1"})
    command("run", model, clip, "-o", tmp_path / f"out.{suffix}")
    (_, written), _ = videos.read(tmp_path / f"out.{suffix}")
    assert written.shape == (96, 128, 3)
    np.testing.assert_allclose(written[80, [30, 100]], picture[80, [15, 50]], atol=8)


def test_a_finished_mp4_lists_its_frames(command, model, tmp_path):
    command("run", model, videos.write(tmp_path / "clip.mkv", videos.noise(7)), "-o", tmp_path / "out.mp4")
    with pytest.importorskip("av").open(str(tmp_path / "out.mp4")) as container:
        assert (container.streams.video[0].frames, container.duration) == (7, 280_000)


def started(model, tmp_path, before="pass", suffix="mp4"):
    """The pipe fills, so the run cannot end until its lines are read."""
    clip = videos.write(tmp_path / "clip.mp4", videos.noise(2000, 32))
    script = f"import resource, signal, sys; from pineon.cli import main; {before}; sys.exit(main())"
    command = [sys.executable, "-c", script, "run", model, clip, "-o", tmp_path / f"out.{suffix}", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_playable_file(model, tmp_path, number):
    with started(model, tmp_path, "signal.signal(signal.SIGINT, signal.default_int_handler)") as process:
        for _ in range(20):
            process.stdout.readline()
        process.send_signal(number)
        process.communicate()
    assert process.returncode == 130
    assert 20 <= len(videos.read(tmp_path / "out.mp4")) < 2000
    assert sorted(os.listdir(tmp_path)) == ["clip.mp4", "m.onnx", "out.mp4"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_killed_run_leaves_its_recording_in_plain_sight(model, tmp_path, suffix):
    (tmp_path / f"out.{suffix}").write_text("old")
    with started(model, tmp_path, suffix=suffix) as process:
        for _ in range(30):
            process.stdout.readline()
        process.kill()
        printed = 30 + len(process.stdout.readlines())
    assert len(videos.read(tmp_path / f"out.partial.{suffix}")) >= printed - IN_THE_ENCODER
    assert (tmp_path / f"out.{suffix}").read_text() == "old"


@pytest.fixture
def disk_holds(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a cache file that is cut short
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    @contextlib.contextmanager
    def limited(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return limited


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_keeps_what_was_recorded_and_every_older_file(command, model, tmp_path, disk_holds, suffix):
    clip, target = videos.write(tmp_path / "clip.mkv", videos.noise(40)), tmp_path / f"out.{suffix}"
    command("run", model, clip, "-o", target)
    whole, counts = target.read_bytes(), {}
    for name, room in ("partial", len(whole) // 2), ("partial-2", len(whole) - 1):  # among the frames, and in the index
        with disk_holds(room):
            _, err = command("run", model, clip, "-o", target, status=1)
        assert f"File too large; what was recorded until then is in {tmp_path}/out.{name}.{suffix}" in err
        assert "saved" not in err
        counts[name] = len(videos.read(tmp_path / f"out.{name}.{suffix}"))
    assert 14 <= counts["partial"] <= 20
    assert counts["partial-2"] >= 40 - IN_THE_ENCODER
    assert target.read_bytes() == whole


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("room", [100, 8000], ids=["no header", "no frame"])
def test_a_disk_with_no_room_for_a_frame_is_left_as_it_was(command, model, tmp_path, disk_holds, suffix, room):
    clip = videos.write(tmp_path / "clip.mkv", videos.noise(3, 192))
    with disk_holds(room):
        _, err = command("run", model, clip, "-o", tmp_path / f"out.{suffix}", status=1)
    assert f"cannot write {tmp_path}/out.{suffix}: File too large\n" in err
    assert sorted(os.listdir(tmp_path)) == ["clip.mkv", "m.onnx"]


def test_a_failure_elsewhere_replaces_nothing(model, tmp_path, monkeypatch):
    def print_to_a_full_disk(line, indent):
        if line.get("frame") == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(console, "say_json", print_to_a_full_disk)
    clip, target = videos.write(tmp_path / "clip.mkv", videos.noise(9)), tmp_path / "out.mp4"
    target.write_text("old")
    target.chmod(0o640)
    assert main(["run", str(model), str(clip), "-o", str(target), "--json"]) == 1
    kept = tmp_path / "out.partial.mp4"
    assert (target.read_text(), len(videos.read(kept)), kept.stat().st_mode & 0o777) == ("old", 5, 0o640)


def test_a_pipe(tmp_path):
    model = canned_model(tmp_path / "m.onnx", np.log([[0.2, 0.8]]), side=8, last="Softmax", mean=0, std=255)
    data = videos.write(tmp_path / "v.h264", videos.moving(12)).read_bytes()
    words = [sys.executable, "-m", "pineon", "run", model, "-", "--json", "-o", tmp_path / "out.mp4"]
    lines = subprocess.run(words, input=data, capture_output=True, check=True).stdout.splitlines()
    assert [json.loads(line)["frame"] for line in lines] == [*range(12)]
    assert len(videos.read(tmp_path / "out.mp4")) == 12


def test_the_pis_camera(command, tmp_path, monkeypatch):
    model = canned_model(tmp_path / "m.onnx", np.log([[0.2, 0.8]]), side=8, last="Softmax", mean=0, std=255)
    monkeypatch.setitem(sys.modules, "picamera2", None)
    assert "apt install python3-picamera2" in command("run", model, "picamera", status=1)[1]
    camera = cameras.Picamera2([videos.noise(1)[0][:48]] * 3)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=lambda: camera))
    options = "--camera-size", "48x64", "--camera-rate", "5", "--no-live", "-o", tmp_path / "out.mp4"
    command("run", model, "picamera", *options, status=130)
    assert [picture.shape for _, picture in videos.read(tmp_path / "out.mp4")] == [(48, 64, 3)] * 3
    assert camera.controls == {"FrameRate": 5} and not camera.started
