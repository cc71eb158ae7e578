"""Videos and cameras on a network. Importing this needs PyAV."""

from __future__ import annotations

import contextlib
import http.client
import io
import logging
import time
import urllib.error
import weakref
from collections.abc import Iterator
from typing import Any

import av

from pineon.vision.errors import StreamError
from pineon.vision.sources import video
from pineon.vision.sources.addresses import Address
from pineon.vision.sources.origins import Feed, Origin, open_container
from pineon.vision.sources.read_ahead import Source
from pineon.vision.sources.web import Client, Download

SILENT_SECONDS = 10.0
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 10.0
_TRANSPORTS = "tcp,udp,rtp,tls"
_REFUSALS = {401: "the user or the password is wrong", 403: "access is forbidden", 404: "there is no such path"}
_FFMPEGS_STATUSES: dict[type, int] = {
    av.HTTPUnauthorizedError: 401,
    av.HTTPForbiddenError: 403,
    av.HTTPNotFoundError: 404,
}
_WEB_ERRORS = OSError, ValueError, http.client.HTTPException

_log = logging.getLogger("pineon.vision")


class _DeniedError(StreamError):
    """Trying again would only lock the account."""


class _Remote(Origin):
    def __init__(self, address: Address) -> None:
        super().__init__(address.name)
        self._address, self._last_picture = address, 0.0
        self._patience = SILENT_SECONDS

    @contextlib.contextmanager
    def opened(self, is_live: bool) -> Iterator[Any]:
        self.failure, self.is_camera = None, is_live
        with contextlib.ExitStack() as stack:
            container, status, reason, began = None, None, "", time.monotonic()
            try:
                container = self._connect(is_live, stack)
            except (av.FFmpegError, *_WEB_ERRORS) as error:
                is_late = time.monotonic() - began >= self._patience  # RTSP calls that invalid data
                status, reason = self._explained(
                    TimeoutError() if is_late and isinstance(error, av.FFmpegError) else error
                )
            if container is None:  # raised apart from that error, which holds the whole URL
                raise (_DeniedError if status in (401, 403) else StreamError)(f"cannot open {self.name}: {reason}")
            self._last_picture = time.monotonic()
            yield stack.enter_context(container)

    def ends_by_itself(self, container: Any) -> bool:
        return bool(container.duration) or not self.is_camera

    def check(self, has_picture: bool) -> None:
        """Sound may go on after the pictures have stopped."""
        now = time.monotonic()
        if self.is_camera and not has_picture and now - self._last_picture > self._patience:
            raise StreamError(f"{self.name} has sent no picture for {self._patience:g} seconds")
        self._last_picture = now if has_picture else self._last_picture

    def _connect(self, is_live: bool, stack: contextlib.ExitStack) -> Any:
        # Over UDP a busy Pi loses packets, and with them every picture up to the next key frame.
        options = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "overrun_nonfatal": "1"}
        protocols = f"{self._address.scheme},{_TRANSPORTS}"
        return open_container(self._address.url, protocols, is_live, options=options, timeout=self._patience)

    def _explained(self, error: BaseException) -> tuple[int | None, str]:
        """Its status, and words that hold nothing of the URL."""
        status = error.code if isinstance(error, urllib.error.HTTPError) else _FFMPEGS_STATUSES.get(type(error))
        if status:
            return status, f"{_REFUSALS.get(status, 'the server refused')} (status {status})"
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, TimeoutError):
            return None, f"it is silent for {SILENT_SECONDS:g} seconds"
        if isinstance(cause, av.FFmpegError):
            return None, self.failure or ("it sends no video" if isinstance(cause, ValueError) else str(cause.strerror))
        if isinstance(cause, OSError):
            return None, cause.strerror or str(cause)
        return None, "its answer makes no sense"


class _Web(_Remote):
    def ends_by_itself(self, container: Any) -> bool:
        return self.is_stored or super().ends_by_itself(container)

    def runs_ahead(self, container: Any) -> bool:
        return self.is_stored or container.format.name == "hls"

    def _connect(self, is_live: bool, stack: contextlib.ExitStack) -> Any:
        client = Client(self._address, SILENT_SECONDS)
        first = stack.enter_context(contextlib.closing(client.open_first()))
        is_playlist = "mpegurl" in first.kind or first.url.partition("?")[0].lower().endswith((".m3u8", ".m3u"))
        self.is_stored = first.is_finite and not is_playlist
        self._patience = SILENT_SECONDS * (3 if is_playlist else 1)  # whose next part may be that far off
        parts = weakref.WeakSet[Download]()

        @stack.callback
        def close_parts() -> None:
            for part in [*parts]:
                part.close()

        def open_part(url: str, _flags: int, options: dict[str, str]) -> Any:
            try:
                part = Download(client, url, int(options.get("offset", 0)), int(options.get("end_offset", 0)) or None)
            except _WEB_ERRORS as error:
                self.failure = f"a part of it cannot be had: {self._explained(error)[1]}"
                return io.BytesIO()
            parts.add(part)
            return _Part(part, self, False)

        # FFmpeg finds a playlist's parts by its name, and may write that to its log.
        feed = Feed(first, self, first.is_seekable, first.url.partition("?")[0])
        more: dict[str, Any] = {"format": "hls", "io_open": open_part} if is_playlist else {}
        return open_container(feed, "none", is_live, options={"http_persistent": "0"}, timeout=self._patience, **more)


class _Part(Feed):
    def close(self) -> None:
        self._file.close()


def origin_of(address: Address) -> Origin:
    return _Web(address) if address.scheme in ("http", "https") else _Remote(address)


def reconnecting(origin: Origin) -> Source:
    """A camera that has never given a frame is not tried again: its address is more likely wrong."""
    number, seconds, seen_at, wait = -1, 0.0, None, _FIRST_WAIT
    while True:
        first_number, first_seconds = number + 1, None
        try:
            with contextlib.closing(video.decoded(origin, True)) as frames:
                for frame in frames:
                    if frame is not None:
                        now = time.monotonic()
                        if first_seconds is None:
                            first_seconds = 0.0 if seen_at is None else seconds + now - seen_at - frame.time
                            if seen_at is not None:
                                _log.warning("%s is back after a gap of %.1f seconds", origin.name, now - seen_at)
                        number, seconds, seen_at = first_number + frame.number, first_seconds + frame.time, now
                        frame.number, frame.time, wait = number, seconds, _FIRST_WAIT
                    yield frame
            return
        except StreamError as error:
            if seen_at is None or isinstance(error, _DeniedError) or origin.unwanted.is_set():
                raise
            _log.warning("%s; trying again in %g s", str(error), wait)
        if origin.unwanted.wait(wait):
            return
        wait = min(2 * wait, _LONGEST_WAIT)
