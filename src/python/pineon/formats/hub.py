"""Fetches `hf://OWNER/REPO/PATH` into huggingface_hub's cache."""

from __future__ import annotations

import importlib
import posixpath

from pineon.errors import ArgumentError, ModelError
from pineon.graph.problems import printable, quoted


def download(address: str, neighbour: str | None = None) -> str:
    """The local path of the file, or of one that it names beside it. `REPO@REVISION` picks a revision."""
    parts = address.removeprefix("hf://").split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise ArgumentError(f"a model on the hub is hf://OWNER/REPO/PATH, not {quoted(address)}")
    owner, (name, _, revision), path = parts[0], parts[1].partition("@"), parts[2]
    if neighbour is not None:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), neighbour))
    try:
        hub = importlib.import_module("huggingface_hub")
    except ImportError:
        raise ArgumentError(
            "hf:// needs huggingface_hub, which the `hub` extra installs: pip install huggingface_hub"
        ) from None
    try:
        return str(hub.hf_hub_download(f"{owner}/{name}", path, revision=revision or None))
    except Exception as error:  # its classes, and those of its HTTP client, change from release to release
        reason = printable(" ".join(str(error).split()), 300)
        raise ModelError(f"cannot fetch {quoted(path)} from {quoted(f'{owner}/{name}')}: {reason}") from error
