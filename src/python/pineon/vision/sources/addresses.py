"""URLs, whose secrets must appear in nothing that we print or write."""

from __future__ import annotations

import re
import urllib.parse

from pineon.errors import ArgumentError, without_secrets

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", re.DOTALL)
_LIVE_SCHEMES = ("rtsp", "rtsps", "rtp", "udp", "srt", "rtmp", "rtmps")


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


class Address:
    """It shows as its `name`."""

    def __init__(self, url: str, parts: urllib.parse.SplitResult) -> None:
        self.url, self.parts, self.scheme, self.name = url, parts, parts.scheme, without_secrets(url)
        self.is_live = self.scheme in _LIVE_SCHEMES

    @classmethod
    def of(cls, text: str) -> Address:
        scheme, _, rest = text.partition("://")
        url = f"{scheme.lower()}://{rest}"
        try:
            parts = urllib.parse.urlsplit(url)
            if url.isprintable() and parts.port != -1:  # reading the port checks it
                return cls(url, parts)
        except ValueError:
            pass  # its message quotes the password, so it must not be the context of ours
        raise ArgumentError(
            f"stream: {without_secrets(url)} is no proper URL; in a password, write / as %2F, ? as %3F and # as %23"
        )

    def local_path(self) -> str:
        if self.parts.netloc not in ("", "localhost"):
            raise ArgumentError(f"stream: {self.name} names another machine; a file's URL starts with file:///")
        return urllib.parse.unquote(self.parts.path)

    def __repr__(self) -> str:
        return self.name
