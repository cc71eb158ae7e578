"""Small video files."""

import struct

import numpy as np
import pytest


def write(path, pictures, *, codec="libx264", pixel_format="yuv420p", clockwise=0, sound=0, **options):
    """At 25 frames a second. `clockwise` is a phone's rotation tag, and `sound` is in seconds."""
    av = pytest.importorskip("av")
    with av.open(f"file:{path}", "w", options=options) as container:
        video = container.add_stream(codec, rate=25, options={"crf": "12", "preset": "veryfast"})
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
        cos, sin = (round(f(np.radians(clockwise))) << 16 for f in (np.cos, np.sin))
        data = bytearray(path.read_bytes())
        struct.pack_into(">5i", data, data.index(b"tkhd") + 44, cos, sin, 0, -sin, cos)
        path.write_bytes(data)
    return path


def noise(count, side=64):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def read(path):
    with pytest.importorskip("av").open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
