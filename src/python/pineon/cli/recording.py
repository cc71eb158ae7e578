"""Pictures into a video file that plays however the work ends. Importing this needs PyAV."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from PIL import Image

from pineon.cli.console import CommandError
from pineon.cli.files import MARK, VIDEOS
from pineon.cli.growing_file import GrowingFile
from pineon.cli.writing import ENDINGS
from pineon.vision.errors import StreamError
from pineon.vision.photos import pixels_of

_TICK = Fraction(1, 60000)
_USUAL_RATE = 30
_CODEC_OPTIONS = {
    "libx264": {"preset": "superfast", "crf": "21", "bf": "0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0", "lag-in-frames": "0"},
}
# With these a file plays as far as it is written, index or none. An MP4's fragments become an ordinary file at its end.
_FRAGMENTS, _CLUSTERS = {"movflags": "frag_every_frame+hybrid_fragmented"}, {"cluster_time_limit": "1"}
_FORMAT_OPTIONS = {"mp4": _FRAGMENTS, "mov": _FRAGMENTS, "matroska": _CLUSTERS, "webm": _CLUSTERS, "avi": {}}
_BT601, _LIMITED = 6, 1
# After these there is no more to record. After any other, a second try may do better, so an older file stays.
_TRUE_ENDS = (KeyboardInterrupt, StreamError, BrokenPipeError)


class _Signals:
    """Any that ends the program becomes a KeyboardInterrupt, and is held back while the file is in use."""

    def __init__(self) -> None:
        self._is_busy = self._is_due = False

    def _handle(self, _number: int, _frame: object) -> None:
        self._is_due = self._is_busy
        if not self._is_busy:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [n for n in (signal.SIGINT, *ENDINGS) if is_main and signal.getsignal(n) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def hold(self) -> None:
        self._is_busy = True

    def release(self) -> None:
        self._is_busy = False
        if self._is_due:
            raise KeyboardInterrupt


class _Encoder:
    def __init__(self, file: GrowingFile, format: str, size: tuple[int, int], rate: Fraction) -> None:
        options = {**_FORMAT_OPTIONS[format], "flush_packets": "1"}
        self._container = av.open(file, "w", format=format, container_options=options)
        self._container.metadata["comment"] = MARK
        codec = "libvpx-vp9" if format == "webm" else "libx264"
        stream: Any = self._container.add_stream(codec, rate=rate, options=_CODEC_OPTIONS[codec])
        stream.width, stream.height = (side + side % 2 for side in size)  # two pixels share their colour
        stream.pix_fmt = "yuv420p"
        self._tick = 1 / rate if format == "avi" else _TICK  # AVI has no times, only frames
        context = stream.codec_context
        context.time_base, context.colorspace, context.color_range = self._tick, _BT601, _LIMITED
        self._stream, self._last = stream, -1
        self._container.start_encoding()

    def add(self, image: Image.Image, seconds: float) -> None:
        picture = av.VideoFrame.from_ndarray(pixels_of(image), format="rgb24")
        picture = picture.reformat(self._stream.width, self._stream.height, "yuv420p", dst_colorspace="ITU601")
        self._last = max(round(seconds / self._tick), self._last + 1)
        picture.pts, picture.time_base = self._last, self._tick
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))

    def abandon(self) -> None:
        """Before 17, PyAV crashes if the collector of cycles finds a container open."""
        with contextlib.suppress(av.FFmpegError):
            self._container.close()


class Recording:
    """It grows under a name of its own, and takes the place of `path` at its end.

    With no picture, whatever was at `path` stays. `saved_in` is where a finished recording is.
    """

    def __init__(self, path: Path, rate: Fraction | None) -> None:
        self._path, self._rate = path, rate or Fraction(_USUAL_RATE)
        self._signals = _Signals()
        self._encoder: _Encoder | None = None
        self._header_bytes = 0
        self.saved_in: Path | None = None

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        with self._signals.caught(), contextlib.closing(GrowingFile(self._path)) as self._file:
            has_ended = True
            try:
                yield
            except BaseException as error:
                has_ended = isinstance(error, _TRUE_ENDS)
                raise
            finally:
                self._signals.hold()
                self._finish(has_ended)
        self._signals.release()

    def add(self, image: Image.Image, seconds: float) -> None:
        self._signals.hold()
        with self._writing():
            if self._encoder is None:
                self._encoder = _Encoder(self._file, VIDEOS[self._path.suffix.lower()], image.size, self._rate)
                self._file.commit()
                self._header_bytes = self._file.size
            self._encoder.add(image, seconds)
            self._file.commit()
        self._signals.release()

    def _finish(self, has_ended: bool) -> None:
        if self._encoder is None:
            return
        with self._writing():
            self._encoder.close()
            self._file.commit()
            if has_ended:
                self._file.replace_target()
        self.saved_in = self._path if has_ended else self._file.path

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Gives up the recording at an error, and keeps what there is of it."""
        try:
            yield
        except (av.FFmpegError, OSError, ValueError) as error:
            if self._encoder:
                self._encoder.abandon()
            self._encoder = None
            message = f"cannot write {self._path}: {getattr(error, 'strerror', None) or error}"
            if self._file.size > self._header_bytes:
                raise CommandError(f"{message}; what was recorded until then is in {self._file.path}") from None
            self._file.discard()
            raise CommandError(message) from None
