"""Pictures into a video file that plays however the work ends. Importing this needs PyAV."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from PIL import Image

from pineon.cli.console import CommandError
from pineon.cli.files import MARK, VIDEOS
from pineon.cli.writing import ENDINGS, replacing
from pineon.vision.photos import pixels_of

_TICK = Fraction(1, 60000)
_USUAL_RATE = 30
_OPTIONS = {
    "libx264": {"preset": "superfast", "crf": "21", "bf": "0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0"},
}
_BT601, _LIMITED = 6, 1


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
    def __init__(self, file: Any, format: str, size: tuple[int, int], rate: Fraction) -> None:
        self._container = av.open(file, "w", format=format)
        self._container.metadata["comment"] = MARK
        codec = "libvpx-vp9" if format == "webm" else "libx264"
        stream: Any = self._container.add_stream(codec, rate=rate, options=_OPTIONS[codec])
        stream.width, stream.height = (side + side % 2 for side in size)  # two pixels share their colour
        stream.pix_fmt = "yuv420p"
        self._tick = 1 / rate if format == "avi" else _TICK  # AVI has no times, only frames
        context = stream.codec_context
        context.time_base, context.colorspace, context.color_range = self._tick, _BT601, _LIMITED
        self._stream, self._last = stream, -1

    def add(self, image: Image.Image, seconds: float) -> None:
        picture = av.VideoFrame.from_ndarray(pixels_of(image), format="rgb24")
        picture = picture.reformat(self._stream.width, self._stream.height, "yuv420p", dst_colorspace="ITU601")
        self._last = max(round(seconds / self._tick), self._last + 1)
        picture.pts, picture.time_base = self._last, self._tick
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


@contextlib.contextmanager
def recording(path: Path, rate: Fraction | None) -> Iterator[Callable[[Image.Image, float], None]]:
    """Gives a function that adds a picture at a time. With no picture, whatever was at `path` stays."""
    signals, encoder = _Signals(), None

    def add(image: Image.Image, seconds: float) -> None:
        nonlocal encoder
        signals.hold()
        with _failing_as(path):
            encoder = encoder or _Encoder(file, VIDEOS[path.suffix.lower()], image.size, rate or Fraction(_USUAL_RATE))
            encoder.add(image, seconds)
        signals.release()

    stop: BaseException | None = None
    with signals.caught(), replacing(path) as file:
        try:
            yield add
        except BaseException as error:
            if encoder is None or isinstance(error, _Unwritable):
                raise
            stop = error
        finally:
            signals.hold()
        if encoder:
            with _failing_as(path):
                encoder.close()
    if stop:
        raise stop
    signals.release()


class _Unwritable(CommandError):
    pass


@contextlib.contextmanager
def _failing_as(path: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _Unwritable(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None
