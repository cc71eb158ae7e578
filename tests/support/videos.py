"""Small video files."""

import struct

import numpy as np
import pytest

_CODEC_OPTIONS = {
    "libx264": {"crf": "12", "preset": "veryfast"},
    "libx265": {"crf": "12", "preset": "ultrafast", "x265-params": "log-level=none:pools=none:open-gop=0"},
}


def write(
    path, pictures, *, codec="libx264", pixel_format="yuv420p", rate=25, clockwise=0, sound=0, coding=None, **options
):
    """`clockwise` is a phone's rotation tag, `sound` is in seconds, and `coding` has the codec's options."""
    av = pytest.importorskip("av")
    with av.open(f"file:{path}", "w", container_options=options) as container:
        video = container.add_stream(codec, rate=rate, options=_CODEC_OPTIONS.get(codec, {}) | (coding or {}))
        (video.height, video.width), video.pix_fmt = pictures[0].shape[:2], pixel_format
        if sound:
            audio = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode(None)])
        for picture in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")))
        container.mux(video.encode(None))
    if clockwise:
        cos, sin = (round(f(np.radians(clockwise))) for f in (np.cos, np.sin))
        set_display_matrix(path, cos, sin, -sin, cos)
    return path


def set_display_matrix(path, a, b, c, d):
    """An MP4's point (x, y) is then shown at (a x + c y, b x + d y)."""
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)


def moving(count, side=64):
    """A texture that slides, so that each frame is coded from its neighbours, and is unlike them."""
    texture = np.random.default_rng(0).integers(30, 226, (side // 4, count + side // 4, 3), np.uint8)
    return [texture[:, n : n + side // 4].repeat(4, 0).repeat(4, 1) for n in range(count)]


def packets(path):
    """Each video packet's place in the file, and its bytes."""
    with pytest.importorskip("av").open(str(path)) as container:
        return [(packet.pos, bytes(packet)) for packet in container.demux(video=0) if packet.size]


def noise(count, side=64):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def read(path):
    with pytest.importorskip("av").open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
