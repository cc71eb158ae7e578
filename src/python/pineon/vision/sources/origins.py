"""Where a video's bytes come from on this machine. Importing this needs PyAV."""

from __future__ import annotations

import contextlib
import io
import os
import select
import stat
import threading
from collections.abc import Iterator
from typing import Any

import av

from pineon.vision.errors import StreamError
from pineon.vision.sources.modes import Mode

_GLANCE_SECONDS = 0.1  # between looks at whether a silent pipe is still wanted
_V4L2_FORMATS = {"mjpg": "mjpeg", "yuyv": "yuyv422", "uyvy": "uyvy422", "i420": "yuv420p", "yuv420": "yuv420p"}
_V4L2_FORMATS |= {"rgb": "rgb24", "bgr": "bgr24"}


class Origin:
    is_camera = False  # so it has no end, and frames are not held to account
    is_stored = False  # so it comes as fast as it is read
    path: str | None = None  # of a file that can be read again
    failure: str | None = None  # why its bytes ended, where FFmpeg cannot know

    def __init__(self, name: str) -> None:
        self.name, self.unwanted = name, threading.Event()

    def opened(self, is_live: bool) -> contextlib.AbstractContextManager[Any]:
        """Its container."""
        raise NotImplementedError

    def ends_by_itself(self, container: Any) -> bool:
        return not self.is_camera

    def runs_ahead(self, container: Any) -> bool:
        """Whether it would give its frames faster than they were taken."""
        return self.is_stored

    def check(self, has_picture: bool) -> None:
        """Is told of every packet, and may raise."""


def open_container(source: Any, protocols: str, is_live: bool, **more: Any) -> Any:
    """FFmpeg itself opens nothing but by `protocols`, whatever the contents name."""
    # Joined broadcasts may number their streams anew.
    options = {"protocol_whitelist": protocols, "merge_pmt_versions": "1", **more.pop("options", {})}
    if is_live:
        options["analyzeduration"] = "500000"  # microseconds, for which the first frame is held back
    # Given as `options`, they crash PyAV before 17 on formats that do not list their streams, such as FLV.
    return av.open(source, container_options=options, metadata_errors="replace", **more)


class Device(Origin):
    is_camera = True

    def __init__(self, path: str, mode: Mode) -> None:
        super().__init__(path)
        self._options: dict[str, str] = {}
        if mode.size:
            self._options["video_size"] = f"{mode.size[1]}x{mode.size[0]}"
        if mode.rate:
            self._options["framerate"] = f"{mode.rate:g}"
        if mode.format:
            self._options["input_format"] = _V4L2_FORMATS.get(mode.format.lower(), mode.format.lower())

    def opened(self, is_live: bool) -> contextlib.AbstractContextManager[Any]:
        try:
            return av.open(self.name, format="v4l2", container_options=self._options)
        except av.FFmpegError as error:
            wishes = f" with {', '.join(self._options.values())}" if self._options else ""
            raise StreamError(f"cannot open {self.name} as a camera{wishes}: {error.strerror}") from None


class Bytes(Origin):
    """A file or a pipe, by its path or open. We read it ourselves, so that FFmpeg needs no right to open any."""

    def __init__(self, source: Any) -> None:
        self._file = None if isinstance(source, str | os.PathLike) else source
        name = os.fspath(source) if self._file is None else getattr(source, "name", None)
        super().__init__(name if isinstance(name, str) else "the stream")
        if self._file is None:
            self.is_stored = not stat.S_ISFIFO(os.stat(source).st_mode)
            self.path = self.name if os.path.isfile(source) else None
        else:
            self.is_stored = hasattr(source, "seekable") and source.seekable()

    @contextlib.contextmanager
    def opened(self, is_live: bool) -> Iterator[Any]:
        with contextlib.ExitStack() as stack:
            try:
                file = self._file if self._file is not None else stack.enter_context(_open_at_once(self.name))
                container = open_container(Feed(file, self, self.is_stored), "none", is_live and not self.is_stored)
            except av.FFmpegError:
                raise StreamError(self._refusal()) from None
            except OSError as error:
                raise StreamError(f"cannot open {self.name}: {error.strerror}") from None
            yield stack.enter_context(container)

    def _refusal(self) -> str:
        if self.failure:
            return f"cannot read {self.name}: {self.failure}"
        hint = "" if self.is_stored else "; an MP4 with its index at the end cannot come through a pipe"
        return f"{self.name} is not a video, or was cut off before its index was written{hint}"


def _open_at_once(path: str) -> io.FileIO:
    """A named pipe would wait for its writer, where nothing can stop it."""
    return open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


class Feed:
    """A file as PyAV should see it: it gives what has come without waiting for more, and ends where it would raise."""

    def __init__(self, file: Any, origin: Origin, is_seekable: bool, name: str | None = None) -> None:
        self._file, self._origin, self._is_seekable = file, origin, is_seekable
        self.name = name or "video" + os.path.splitext(origin.name)[1]  # the ending helps to tell the format
        self._start = file.tell() if is_seekable else 0
        self._read = getattr(file, "read1", file.read)
        self._pipe = None
        if not is_seekable and isinstance(getattr(file, "raw", file), io.FileIO):
            self._pipe = select.poll()
            self._pipe.register(file, select.POLLIN)

    def read(self, count: int) -> bytes:
        unwanted = self._origin.unwanted
        while self._pipe and not unwanted.is_set() and not self._pipe.poll(1000 * _GLANCE_SECONDS):
            continue
        try:
            return b"" if unwanted.is_set() else bytes(self._read(count))
        except Exception as error:  # of whatever kind the caller's file raises
            self._origin.failure = getattr(error, "strerror", None) or str(error) or type(error).__name__
            return b""

    def seekable(self) -> bool:
        return self._is_seekable

    def seek(self, offset: int, whence: int) -> int:
        try:
            self._file.seek(offset + self._start * (whence == os.SEEK_SET), whence)
            return self.tell()
        except (OSError, ValueError, OverflowError):  # a damaged file names any place
            return -1

    def tell(self) -> int:
        return int(self._file.tell() - self._start)
