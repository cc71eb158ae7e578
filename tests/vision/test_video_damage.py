"""Each frame that comes out of a damaged file is the intact file's frame of that number."""

import collections
import gc
import os
import threading
import tracemalloc

import numpy as np
import pytest
from pineon.vision import StreamError
from pineon.vision.sources import frames_of
from support import videos

pytestmark = pytest.mark.host
av = pytest.importorskip("av")
COUNT, GROUP, TS_PACKET = 40, 10, 188
STEADY = {"g": str(GROUP), "keyint_min": str(GROUP), "sc_threshold": "0"}


def clip(path, codec="libx264", b_frames=0, **options):
    coding = STEADY | {"bf": str(b_frames)}
    if codec == "mpeg2video":
        coding |= {"sc_threshold": "1000000000"}
    pixel_format = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    return videos.write(path, videos.moving(COUNT), codec=codec, pixel_format=pixel_format, coding=coding, **options)


def overwrite(path, start, stop, data):
    contents = path.read_bytes()
    path.write_bytes(contents[:start] + data + contents[stop:])


def smash(path, index, offset=0):
    """Spoils the head of a packet."""
    place, data = videos.packets(path)[index]
    start = path.read_bytes().index(data, place) + offset
    overwrite(path, start, start + 12, b"\xff" * 12)


def survivors(path, intact):
    """The numbers of the frames that are read, and the error."""
    frames = []
    with pytest.raises(StreamError) as caught:
        frames.extend(frames_of(path))
    for frame in frames:
        np.testing.assert_array_equal(frame.data, intact[frame.number].data)
        assert frame.time == pytest.approx(frame.number / 25, abs=1e-3)
    return [frame.number for frame in frames], str(caught.value)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"v.{suffix}", "libx264") for suffix in ("mp4", "mkv", "flv")),
        ("v.mp4", "libx265"),
        ("v.webm", "libvpx-vp9"),
        ("v.webm", "libvpx"),
    ],
)
@pytest.mark.parametrize("bad", [0, 10, 13])
def test_a_bad_packet_loses_the_frames_up_to_the_next_key(tmp_path, name, codec, bad):
    path = clip(tmp_path / name, codec)
    intact, key = list(frames_of(path)), bad // GROUP * GROUP + GROUP
    smash(path, bad)
    numbers, message = survivors(path, intact)
    assert numbers == [*range(bad), *range(key, COUNT)]
    assert f"is damaged: {key - bad} frames were lost, the first at about {bad / 25:.2f} seconds" in message


@pytest.mark.parametrize(("name", "codec"), [("v.mp4", "libx264"), ("v.mkv", "libx265")])
@pytest.mark.parametrize("bad", range(10, 20))
def test_reordered_frames_keep_their_numbers(tmp_path, name, codec, bad):
    path = clip(tmp_path / name, codec, b_frames=3)
    intact = list(frames_of(path))
    smash(path, bad)
    numbers, message = survivors(path, intact)
    assert numbers[:10] + numbers[-20:] == [*range(10), *range(20, COUNT)]
    assert f"is damaged: {COUNT - len(numbers)} frame" in message


def test_a_frame_that_the_decoder_skips_without_an_error_is_counted(tmp_path):
    path = clip(tmp_path / "v.mp4", "libx265")
    intact = list(frames_of(path))
    smash(path, 19, offset=6)
    numbers, message = survivors(path, intact)
    assert (numbers, "1 frame was lost" in message) == ([*range(19), *range(20, COUNT)], True)


def test_where_every_frame_is_a_key_only_the_bad_ones_are_lost(tmp_path):
    path = clip(tmp_path / "v.mov", "mjpeg")
    intact = list(frames_of(path))
    for place, data in videos.packets(path)[5::20]:
        overwrite(path, place, place + len(data), bytes(len(data)))
    numbers, message = survivors(path, intact)
    assert (numbers, "2 frames were lost" in message) == ([n for n in range(COUNT) if n % 20 != 5], True)


@pytest.mark.parametrize(("name", "codec"), [("v.avi", "mjpeg"), ("v.asf", "wmv2")])
def test_a_picture_that_its_decoder_would_patch_up_is_lost(tmp_path, name, codec):
    path = clip(tmp_path / name, codec)
    intact, (place, data) = list(frames_of(path)), videos.packets(path)[GROUP]
    stop = path.read_bytes().index(data[-64:], place) + 62
    overwrite(path, stop - 300, stop, b"\xff\x00" * 150)
    numbers, message = survivors(path, intact)
    assert f"is damaged: {COUNT - len(numbers)} frame" in message


def test_an_ogg_page_that_fails_its_checksum_is_counted(tmp_path):
    path = clip(tmp_path / "v.ogv", "libvpx", page_duration="40000")
    intact, place = list(frames_of(path)), videos.packets(path)[GROUP][0]
    overwrite(path, place + 100, place + 104, b"oops")
    numbers, message = survivors(path, intact)
    assert numbers[:10] + numbers[-20:] == [*range(10), *range(20, COUNT)]
    assert f"is damaged: {COUNT - len(numbers)} frames were lost" in message


@pytest.mark.parametrize("extra", [0, 5, 40])
def test_an_ogg_file_that_is_cut_off(tmp_path, extra):
    path = clip(tmp_path / "v.ogv", "libvpx", page_duration="40000")
    intact = list(frames_of(path))
    os.truncate(path, path.read_bytes().rindex(b"OggS") + extra)
    numbers, message = survivors(path, intact)
    assert f"cut off after {len(numbers)} frames" in message


def test_a_stretch_that_the_demuxer_passes_over_is_counted(tmp_path):
    path = clip(tmp_path / "v.mkv", cluster_time_limit="390")
    intact, places = list(frames_of(path)), [place for place, _ in videos.packets(path)]
    overwrite(path, places[13] - 3, places[17], bytes(places[17] - places[13] + 3))
    numbers, message = survivors(path, intact)
    assert (numbers, "7 frames were lost" in message) == ([*range(13), *range(20, COUNT)], True)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(("first", "last"), [(10, 10), (13, 13), (13, 16)])
def test_lost_transport_packets(tmp_path, codec, b_frames, first, last):
    path = clip(tmp_path / "v.ts", codec, b_frames)
    intact, places = list(frames_of(path)), [place for place, _ in videos.packets(path)]
    overwrite(path, places[first], places[last] + TS_PACKET, b"")
    if not any(packet.is_corrupt for packet in av.open(str(path)).demux()):  # their counter goes round at 16
        overwrite(path, places[first], places[first] + TS_PACKET, b"")
    numbers, message = survivors(path, intact)
    assert numbers[:5] + numbers[-15:] == [*range(5), *range(25, COUNT)]
    assert f"is damaged: {COUNT - len(numbers)} frames were lost" in message


@pytest.mark.parametrize("second", [{}, {"output_ts_offset": "5000"}], ids=["clock set back", "clock set on"])
def test_two_joined_transport_streams_run_on(tmp_path, second):
    path, frames = clip(tmp_path / "v.ts"), []
    intact = list(frames_of(path))
    path.write_bytes(path.read_bytes() + clip(tmp_path / "w.ts", **second).read_bytes())
    with pytest.raises(StreamError, match="is damaged: 2 frames were lost"):
        frames.extend(frames_of(path))
    assert [frame.number for frame in frames] == [*range(COUNT - 2), *range(COUNT, 2 * COUNT)]
    for frame in frames:
        np.testing.assert_array_equal(frame.data, intact[frame.number % COUNT].data)
        assert frame.time == pytest.approx(frame.number / 25)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_broadcast_may_be_entered_between_key_frames(tmp_path, codec):
    path = clip(tmp_path / "v.ts", codec)
    intact = list(frames_of(path))
    overwrite(path, 0, videos.packets(path)[4][0], b"")
    np.testing.assert_array_equal([f.data for f in frames_of(path)], [f.data for f in intact[GROUP:]])


@pytest.mark.parametrize("name", ["v.ts", "v.m2ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("extra", [1, 100, 300])
def test_a_transport_stream_that_ends_inside_a_packet(tmp_path, name, codec, extra):
    path = clip(tmp_path / name, codec)
    intact = list(frames_of(path))
    os.truncate(path, videos.packets(path)[20][0] + extra)
    numbers, message = survivors(path, intact)
    assert numbers in ([*range(19)], [*range(20)])
    assert f"cut off after {len(numbers)} frames: it ends inside a packet" in message


def test_a_webcam_goes_on_after_a_bad_frame_until_it_is_lost(tmp_path, monkeypatch):
    path, numbers = clip(tmp_path / "v.mov", "mjpeg"), []
    place, data = videos.packets(path)[5]
    overwrite(path, place, place + len(data), bytes(len(data)))
    webcam = av.open(str(path))
    monkeypatch.setattr(av, "open", lambda *_, **__: webcam)
    with pytest.raises(StreamError, match="/dev/null was lost after 39 frames"):
        numbers.extend(frame.number for frame in frames_of("/dev/null"))
    assert numbers[-1] == 39


def test_a_webcams_picture_that_lacks_its_end_is_still_given(tmp_path, monkeypatch):
    path, numbers = clip(tmp_path / "v.mov", "mjpeg"), []
    place, data = videos.packets(path)[-1]
    overwrite(path, place + len(data) - 202, place + len(data) - 2, b"\xff\x00" * 100)
    webcam = av.open(str(path))
    monkeypatch.setattr(av, "open", lambda *_, **__: webcam)
    with pytest.raises(StreamError, match="was lost after 40 frames"):
        numbers.extend(frame.number for frame in frames_of("/dev/null"))


def test_a_named_pipe_is_read_only_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.ts")
    threading.Thread(target=pipe.write_bytes, args=[clip(tmp_path / "v.ts").read_bytes()], daemon=True).start()
    assert len(list(frames_of(pipe))) == COUNT


@pytest.mark.measures_memory
@pytest.mark.parametrize("keeps_errors", [False, True])
def test_errors_hold_no_decoder_and_no_frame(tmp_path, keeps_errors):
    """With no help from the collector of cycles."""
    path, errors, held = videos.write(tmp_path / "v.mkv", videos.moving(6, 256)), [], []
    os.truncate(path, videos.packets(path)[3][0])
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(12):
            try:
                collections.deque(frames_of(path), maxlen=0)
            except StreamError as error:
                errors.append(error if keeps_errors else str(error))
            held.append(tracemalloc.get_traced_memory()[0])
        kinds = {type(each).__name__ for each in gc.get_objects()}
    finally:
        tracemalloc.stop()
        gc.enable()
    assert len(errors) == 12
    assert not kinds & {"VideoCodecContext", "VideoStream", "VideoFrame", "InputContainer"}
    assert held[-1] - held[1] < 2 * 256 * 256
