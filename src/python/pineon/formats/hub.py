"""Fetches `hf://OWNER/REPO/PATH` into huggingface_hub's cache, and knows how that cache is laid out."""

from __future__ import annotations

import importlib
import posixpath
import re
from pathlib import Path

from pineon.errors import ArgumentError, ModelError
from pineon.graph.problems import printable, quoted

# A revision holds a slash only as `refs/pr/1` or `refs/convert/NAME`, or spelled `%2F`.
_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>model|dataset|space)s/)?+(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+))?+/(?P<path>.+)"
)


def download(address: str, neighbour: str | None = None) -> str:
    """The local path of the file, or of one that it names beside it. `REPO@REVISION` picks a revision."""
    from urllib.parse import unquote

    if not (parts := _ADDRESS.fullmatch(address)):
        raise ArgumentError(f"a model on the hub is hf://OWNER/REPO/PATH, not {quoted(address)}")
    repository, path, revision = parts["repository"], parts["path"], parts["revision"] and unquote(parts["revision"])
    if neighbour is not None:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), neighbour))
    try:
        hub = importlib.import_module("huggingface_hub")
    except ImportError:
        raise ArgumentError(
            "hf:// needs huggingface_hub, which the `hub` extra installs: pip install huggingface_hub"
        ) from None
    kind = {} if parts["kind"] in (None, "model") else {"repo_type": parts["kind"]}
    try:
        return str(hub.hf_hub_download(repository, path, revision=revision, **kind))
    except Exception as error:  # its classes, and those of its HTTP client, change from release to release
        reason = printable(" ".join(str(error).split()), 300)
        raise ModelError(f"cannot fetch {quoted(path)} from {quoted(repository)}: {reason}") from error


def blob_folders(folder: str) -> list[str]:
    """Where the links in a folder of the cache may lead: its repository's own store, and the one that all share."""
    for snapshots in Path(folder).parents:
        repository = snapshots.parent
        if snapshots.name == "snapshots" and repository.name.startswith(("models--", "datasets--", "spaces--")):
            return [str(repository / "blobs"), str(repository.parent / "blobs")]
    return []
