"""HTTP. FFmpeg's own would let a playlist name any host, so it reads through this."""

from __future__ import annotations

import base64
import http.client
import os
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from pineon.vision.sources.addresses import Address

_USUAL_PORTS = {"http": 80, "https": 443}
_AS_THEY_ARE = "%/:=&?~+!$,;'@()*[]"


def _site(url: str) -> tuple[str, str | None, int | None]:
    parts = urllib.parse.urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _USUAL_PORTS.get(parts.scheme)


class Client(urllib.request.HTTPRedirectHandler):
    """The address itself may lead anywhere on the web. After that, only the site that it led to is asked."""

    def __init__(self, address: Address, seconds: float) -> None:
        parts = address.parts
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        self._first_site, self._seconds = _site(self.url), seconds
        self._site: tuple[str, str | None, int | None] | None = None
        self._login = [urllib.parse.unquote(each or "") for each in (parts.username, parts.password)]
        self._sends_password = False  # as it is, once the server has asked for that
        passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username is not None:
            passwords.add_password(None, urllib.parse.urljoin(self.url, "/"), *self._login)
        self._opener = urllib.request.build_opener(self, _Digest(passwords))

    def open_first(self) -> Download:
        download = Download(self, self.url)
        self._site = _site(download.url)
        return download

    def get(self, url: str, first: int, end: int | None) -> Any:
        self._check(url)
        request = urllib.request.Request(urllib.parse.quote(url, _AS_THEY_ARE))
        if first or end:
            request.add_header("Range", f"bytes={first}-{end - 1 if end else ''}")
        try:
            return self._opener.open(request, timeout=self._seconds)
        except urllib.error.HTTPError as error:
            error.close()
            asks_for_it = (
                error.code == 401 and "basic" in str(error.headers and error.headers["WWW-Authenticate"]).lower()
            )
            if self._sends_password or not (asks_for_it and any(self._login) and _site(error.url) == self._first_site):
                raise
            self._sends_password, url = True, error.url
        return self.get(url, first, end)

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        """Each request passes through this, after a redirection too."""
        if self._sends_password and _site(request.full_url) == self._first_site:
            token = base64.b64encode(":".join(self._login).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        return request

    https_request = http_request

    def redirect_request(self, *arguments: Any) -> urllib.request.Request | None:
        self._check(arguments[-1])
        return super().redirect_request(*arguments)

    def _check(self, url: str) -> None:
        site = _site(url)
        if site[0] not in _USUAL_PORTS or self._site not in (None, site):
            raise PermissionError("it names a file or another host, which pineon does not open")


class _Digest(urllib.request.HTTPDigestAuthHandler):
    """Its parent tries a wrong password six times, which locks the account on many cameras."""

    def http_error_401(self, request: urllib.request.Request, *response: Any) -> Any:
        if request.has_header("Authorization") or not str(response[-1]["WWW-Authenticate"]).lower().startswith(
            "digest"
        ):
            return None
        return super().http_error_401(request, *response)


class Download:
    """A file on the web. It is seekable if its server says so."""

    def __init__(self, client: Client, url: str, first: int = 0, end: int | None = None) -> None:
        self._client, self._at = client, first
        self._response = response = client.get(url, first, end)
        self._due, self._size = first, response.length
        self.url, self.kind = response.url, response.headers.get_content_type()
        self.is_finite = response.length is not None
        self.is_seekable = self.is_finite and not (first or end) and response.headers["Accept-Ranges"] == "bytes"

    def read(self, count: int) -> bytes:
        if self._at != self._due:
            if self._at >= self._size:
                return b""
            self._response.close()
            self._response = self._client.get(self.url, self._at, None)
            if self._at and self._response.status != http.client.PARTIAL_CONTENT:
                raise OSError("its server does not send parts of it, though it said that it would")
        data: bytes = self._response.read1(count)
        if not data and self._response.length:
            raise OSError(f"the connection closed {self._response.length} bytes before the end")
        self._due = self._at = self._at + len(data)
        return data

    def seek(self, offset: int, whence: int) -> None:
        """FFmpeg seeks to the end only to learn the size, so nothing is asked for until it reads."""
        place = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._size}[whence]
        if place < 0:
            raise ValueError("before the start")
        self._at = place

    def tell(self) -> int:
        return self._at

    def close(self) -> None:
        self._response.close()
