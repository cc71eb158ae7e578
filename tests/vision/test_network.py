"""Cameras and videos on a network, against real servers on the loopback."""

import contextlib
import gc
import io
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import pineon
import pytest
from pineon import _native
from pineon.errors import without_secrets
from pineon.vision import StreamError
from pineon.vision.sources import frames_of
from support import servers, videos
from support.canned import canned_model

pytestmark = pytest.mark.host
av, Image = pytest.importorskip("av"), pytest.importorskip("PIL.Image")
SECRET = "hunter2"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("pineon.vision.sources.network._FIRST_WAIT", 0.05)
    monkeypatch.setattr("pineon.vision.sources.network._LONGEST_WAIT", 0.4)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("pineon.vision.sources.network.SILENT_SECONDS", 1.0)


@pytest.fixture
def clip(tmp_path):
    return videos.write(tmp_path / "clip.mp4", videos.moving(30), coding={"g": "10"})


def refusal(source, **options):
    with pytest.raises(pineon.Error) as caught:
        list(frames_of(source, **options))
    error, seen = caught.value, "".join(traceback.format_exception(caught.value, limit=0))
    while error is not None:
        seen, error = seen + repr(error) + repr(getattr(error, "filename", "")), error.__context__
    assert SECRET not in seen
    return str(caught.value)


def after_a_gap(frames, last, caplog, gaps=1):
    """The first frame that the last of so many gaps comes before. Dropping stale frames skips time too."""
    for frame in frames:
        assert frame.number > last.number and frame.time > last.time
        if frame.time - last.time > 0.8 and caplog.text.count("is back") >= gaps:
            return frame
        last = frame


def test_a_recording_over_rtsp_ends_with_its_last_frame(clip):
    with servers.Rtsp(clip, "me", f"{SECRET}@/") as server:
        ours = list(frames_of(server.url(f"me:{SECRET}%40%2F@"), live=False))
        assert len(list(frames_of(server.url(f"me:{SECRET}%40%2F@")))) > 5
    for frame, stored in zip(ours, frames_of(clip), strict=True):
        np.testing.assert_array_equal(frame.data, stored.data)
        assert frame.time == pytest.approx(stored.time, abs=0.05)


def test_what_is_wrong_fails_at_once():
    with servers.Rtsp("camera", "me", SECRET) as server:
        assert "password is wrong" in refusal(server.url(f"you:{SECRET}@"))
        assert "no such path" in refusal(server.url(f"me:{SECRET}@", "other"))
    assert f"127.0.0.1:{server.port}/live: Connection refused" in refusal(server.url(f"me:{SECRET}@"))
    assert "%2F" in refusal(f"rtsp://me:{SECRET}/x@127.0.0.1/live")
    assert "Protocol not found" in refusal(f"nonsense://me:{SECRET}@127.0.0.1/live")


def _use():
    gc.collect()
    _native.give_back_free_heap()  # of which earlier tests leave much, and any may be touched again
    with open("/proc/self/statm") as statm:
        resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
    return np.array([len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), resident])


@pytest.mark.measures_memory
@pytest.mark.parametrize("kind", ["camera", "recording"])
@pytest.mark.parametrize("restarts", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_a_camera_that_goes_away_is_found_again(restarts, kind, tmp_path, caplog):
    source = "camera" if kind == "camera" else videos.write(tmp_path / "v.mp4", videos.moving(500), coding={"g": "10"})
    uses = []
    with (
        servers.Rtsp(source, "me", SECRET) as server,
        contextlib.closing(frames_of(server.url(f"me:{SECRET}@"))) as frames,
    ):
        frame = next(frames)
        for restart in range(restarts):
            server.kill()
            time.sleep(0.8)
            server.start()
            frame = after_a_gap(frames, frame, caplog, restart + 1)
            uses.append(_use())
    print(f"\nthreads, descriptors and bytes after the second and the last: {uses[1]}, {uses[-1]}")
    assert (uses[-1] - uses[1] <= (0, 0, 3e6)).all()
    assert caplog.text.count("is back after a gap") == restarts and SECRET not in caplog.text
    assert [f"again in {wait} s" in caplog.messages[n] for n, wait in enumerate((0.05, 0.1, 0.2))] == [True] * 3


def test_a_camera_that_freezes_is_tried_again(impatient, caplog):
    with servers.Rtsp() as server, contextlib.closing(frames_of(server.url())) as frames:
        first = next(frames)
        server.process.send_signal(signal.SIGSTOP)
        threading.Timer(3, server.process.send_signal, [signal.SIGCONT]).start()
        assert after_a_gap(frames, first, caplog).time > 2.5
    assert "silent" in caplog.text


def test_a_changed_password_is_not_tried_for_ever():
    with servers.Rtsp("camera", "me", SECRET) as server:
        next(frames := frames_of(server.url(f"me:{SECRET}@")))
    changed = servers.Rtsp("camera", "me", "other")
    changed.port = server.port
    with changed, pytest.raises(StreamError, match="password is wrong"):
        list(frames)


@pytest.mark.parametrize("scheme", ["rtsp", "http", "tcp"])
def test_silence_is_an_error(impatient, scheme):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "silent" in refusal(f"{scheme}://me:{SECRET}@127.0.0.1:{listener.getsockname()[1]}/live")


def test_a_slow_reader_gets_the_latest_frame():
    with servers.Rtsp() as server, contextlib.closing(frames_of(server.url())) as frames:
        lags = []
        for frame in itertools.islice(frames, 8):
            lags.append(time.monotonic() - frame.time)
            time.sleep(0.3)
    assert lags[-1] - min(lags) < 1 and frame.number > 30


def test_the_command_records_until_ctrl_c_and_shows_no_password(tmp_path, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model = canned_model(tmp_path / "m.onnx", np.log([[0.2, 0.8]]), side=8, last="Softmax", mean=0, std=255)
    with servers.Rtsp("camera", "me", SECRET) as server:
        url = server.url(f"me:{SECRET}@")
        command = [sys.executable, "-m", "pineon", "run", model, url, "--json", "-o", f"{tmp_path}/out/"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            lines = [process.stdout.readline() for _ in range(6)]
            server.kill()
            lines += itertools.takewhile(lambda line: "trying again" not in line, process.stdout)
            process.send_signal(signal.SIGINT)
            printed = "".join(lines) + process.stdout.read()
    (recording,) = (tmp_path / "out").iterdir()
    assert process.returncode == 130 and json.loads(lines[-1])["input"] == server.url()
    assert len(videos.read(recording)) >= 5
    assert SECRET not in printed + recording.name and SECRET.encode() not in recording.read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        ["run", "URL", "m.onnx"],
        ["run", "m.onnx", "x.png", "--top", "URL"],
        ["inspect", "m.onnx", "URL"],
        ["inspect", "URL"],
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password(words, capsys, monkeypatch, tmp_path):
    from pineon.cli import main

    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").touch()
    assert main([word.replace("URL", f"rtsp://me:{SECRET}@127.0.0.1/live") for word in words]) != 0
    assert SECRET not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:S@cam:554/live", "rtsp://cam:554/live"),
        ("rtsp://me:S@S/S#S@cam/live", "rtsp://cam/live"),
        ("http://cam/flv?user=me&password=S", "http://cam/flv..."),
        ("http://cam:80/flv?password=S@S", "http://..."),
        ("rtsp://cam/user=me_password=S_channel=1", "rtsp://cam/user..."),
        ("http://host/me@2x.mp4", "http://host/me@2x.mp4"),
    ],
)
def test_how_a_url_is_shown(url, shown):
    assert without_secrets(url) == shown


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_a_file_on_the_web(tmp_path, scheme):
    path = videos.write(tmp_path / "v.mp4", videos.noise(60, 128))  # its index is at its end
    pages = {"/v%20%C3%A9.mp4": path.read_bytes(), "/moved": lambda it: it.answer(302, {"Location": "/v%20%C3%A9.mp4"})}
    with servers.web(pages, f"me:{SECRET}", scheme) as server:
        for name in ("v é.mp4", "moved"):
            for frame, stored in zip(
                frames_of(f"http://me:{SECRET}@{server.host}/{name}"), frames_of(path), strict=True
            ):
                np.testing.assert_array_equal(frame.data, stored.data)
        assert "no such path" in refusal(f"http://me:{SECRET}@{server.host}/other?key={SECRET}")
        server.asked.clear()
        assert "password is wrong" in refusal(f"http://you:{SECRET}@{server.host}/moved")
        assert len(server.asked) == 2


def test_https_needs_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    pages = {"/v.mp4": videos.write(tmp_path / "v.mp4", videos.noise(5, 64)).read_bytes()}
    certificate = servers.self_signed(tmp_path / "camera.pem")
    with servers.web(pages, f"me:{SECRET}", certificate=certificate) as server:
        url = f"https://me:{SECRET}@{server.host}/v.mp4"
        assert "certificate" in refusal(url) and not server.asked
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len([*frames_of(url)]) == 5


def test_a_download_that_breaks_off_is_an_error(tmp_path):
    whole = videos.write(tmp_path / "v.ts", videos.noise(50)).read_bytes()

    def half(handler):
        handler.answer(200, {"Content-Length": len(whole)})
        handler.wfile.write(whole[: len(whole) // 376 * 188])

    with servers.web({"/v.ts": half, "/page": b"<html></html>"}) as server:
        assert "bytes before the end" in refusal(f"http://{server.host}/v.ts")
        assert "sends no video" in refusal(f"http://{server.host}/page")


def test_a_webcams_jpegs_go_by_the_clock_and_are_asked_for_again():
    Image.new("RGB", (32, 24), "red").save(jpeg := io.BytesIO(), "JPEG")
    part = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (jpeg.tell(), jpeg.getvalue())

    def some(handler):
        handler.answer(200, {"Content-Type": "multipart/x-mixed-replace; boundary=cut"})
        for _ in range(30):
            handler.wfile.write(part)
            time.sleep(0.01)

    with (
        servers.web({"/cam": some}) as server,
        contextlib.closing(frames_of(f"http://{server.host}/cam", live=True)) as frames,
    ):
        frame = next(frame for frame in frames if frame.number >= 70)
    assert len(server.asked) >= 3 and frame.pixels[0, 0, 0] > 240


def playlist(*parts):
    return "".join(
        ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n", *(f"#EXTINF:1,\n{each}\n" for each in parts), "#EXT-X-ENDLIST\n"]
    ).encode()


def test_a_playlist_fetches_from_its_own_host_alone(tmp_path):
    part = videos.write(tmp_path / "part.ts", videos.moving(25))
    with servers.web({"/part.ts": part.read_bytes()}) as other:
        elsewhere = f"http://{other.host}/part.ts"
        pages = {"/a/part.ts": part.read_bytes(), "/a/moved.ts": lambda it: it.answer(302, {"Location": elsewhere})}
        with servers.web(pages, f"me:{SECRET}") as server:
            url = f"http://me:{SECRET}@{server.host}/a/list.m3u8"
            pages["/a/list.m3u8"] = playlist("part.ts", f"http://{server.host}/a/part.ts")
            assert len(list(frames_of(url))) == 50
            for name in (elsewhere, "moved.ts", f"file:{part}", f"file://{part}"):
                pages["/a/list.m3u8"] = playlist(name)
                assert "cannot open" in refusal(url)
                pages["/a/list.m3u8"] = playlist("part.ts", name)
                with contextlib.suppress(StreamError):
                    assert len(list(frames_of(url))) == 25
            pages["/a/list.m3u8"] = playlist("part.ts", elsewhere)
            assert "another host" in refusal(url)
    assert not other.asked


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4", "list.ffconcat", "part%d.png"])
def test_a_local_file_opens_no_other(tmp_path, name):
    part = videos.write(tmp_path / "part.ts", videos.moving(5))
    Image.new("RGB", (8, 8)).save(tmp_path / "part1.png")
    with servers.web({"/part.ts": part.read_bytes()}) as server:
        lists = [playlist(each) for each in (part, "part.ts", f"http://{server.host}/part.ts")]
        for contents in (*lists, b"ffconcat version 1.0\nfile part.ts\n"):
            (path := tmp_path / name).write_bytes(contents)
            refusal(path)
            with open(path, "rb") as file:
                refusal(file)
    assert not server.asked
