"""Servers on the loopback, which the tests start and stop."""

import base64
import contextlib
import hashlib
import http.server
import re
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

_PYTHON = "/usr/bin/python3"
_RTSP_SCRIPT = Path(__file__).with_name("rtsp_server.py")
_FINDS_GSTREAMER = "import gi; gi.require_version('GstRtspServer', '1.0')"


class Rtsp:
    def __init__(self, source="camera", *login):
        if (
            not Path(_PYTHON).exists()
            or subprocess.run([_PYTHON, "-Ic", _FINDS_GSTREAMER], capture_output=True).returncode
        ):
            pytest.skip("GStreamer's RTSP server is not installed; ./dev test does that")
        self.port, self._arguments = 0, [str(source), *login]

    def start(self):
        command = [_PYTHON, "-I", _RTSP_SCRIPT, str(self.port), *self._arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, env={"PATH": "/usr/bin", "HOME": Path.home()})
        with self.process.stdout:
            self.port = int(self.process.stdout.readline())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def url(self, login="", path="live"):
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0])
        if not self._is_let_in():
            self.answer(401, {"WWW-Authenticate": f'{self.server.scheme} realm="camera", nonce="n"'})
        elif page is None:
            self.answer(404)
        elif callable(page):
            with contextlib.suppress(ConnectionError):
                page(self)
        else:
            first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "bytes=0-").groups()
            body = page[int(first) : int(last) + 1 if last else None]
            self.answer(206 if self.headers["Range"] else 200, {"Accept-Ranges": "bytes", "Content-Length": len(body)})
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

    def answer(self, status, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def _is_let_in(self):
        given, login = self.headers["Authorization"] or "", self.server.login
        if login is None or self.server.scheme == "Basic":
            return login is None or given == f"Basic {base64.b64encode(login.encode()).decode()}"
        secret, request = _md5(login.replace(":", ":camera:", 1)), _md5(f"GET:{self.path}")
        return f'response="{_md5(f"{secret}:n:{request}")}"' in given

    def log_message(self, *arguments):
        pass


def _md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def self_signed(path):
    """Writes a key and a certificate for the loopback."""
    names = "-subj", "/CN=camera", "-addext", "subjectAltName=IP:127.0.0.1"
    command = "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *names, "-keyout", "-"
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


@contextlib.contextmanager
def web(pages, login=None, scheme="Basic", certificate=None):
    """A page is its bytes, or a function of the handler. The server has its `host` and the paths that were `asked`."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.pages, server.login, server.scheme, server.asked = pages, login, scheme, []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
