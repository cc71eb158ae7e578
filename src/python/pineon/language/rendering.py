"""Runs chat templates in `template_worker.py`, one at a time."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pineon.errors import ArgumentError, LimitError, ModelError
from pineon.graph.problems import printable
from pineon.language.extra import require

SECONDS, MEMORY = 10, 128 << 20


class _Worker:
    def __init__(self) -> None:
        require("jinja2", "a chat")
        script = Path(__file__).with_name("template_worker.py")
        self.owner = os.getpid()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", script, str(SECONDS), str(MEMORY)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # out of Ctrl-C's reach
        )
        self.stop = weakref.finalize(self, _stop, self._process, self.owner)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: bytes) -> Any:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):  # its end is reported below
            self._process.stdin.write(request + b"\n")
            self._process.stdin.flush()
        if (line := self._process.stdout.readline()).endswith(b"\n"):
            return json.loads(line)
        if (status := self._process.wait()) == -signal.SIGPROF:
            raise LimitError(f"the model's chat template ran for more than {SECONDS} seconds")
        raise ModelError(f"the process that runs the model's chat template ended with status {status}")


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if owner == os.getpid():  # the child of a fork leaves its parent's alone
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()


class Renderer:
    """A worker is taken out while it answers. So threads share none, and none is kept with half an answer."""

    def __init__(self) -> None:
        self._idle = [_Worker()]

    def render(self, source: str, variables: Mapping[str, Any], longest: int) -> str | int:
        """The text, or only its length if that is over `longest`."""
        request, worker = json.dumps([source, variables, longest]).encode(), self._take()
        try:
            kind, result = worker.ask(request)
        except BaseException:
            worker.stop()
            raise
        self._idle.append(worker)
        if kind == "refused":
            raise ArgumentError(f"chat: the model's template refuses these messages: {printable(result, 1000)}")
        if kind == "exhausted":
            raise LimitError(f"the model's chat template asks for more than {MEMORY >> 20} MiB of memory")
        if kind == "failed":
            raise ModelError(f"the model's chat template fails on these messages: {printable(result, 1000)}")
        text: str | int = result
        return text

    def _take(self) -> _Worker:
        with contextlib.suppress(IndexError):
            if (worker := self._idle.pop()).owner == os.getpid() and worker.is_alive:
                return worker
        return _Worker()
