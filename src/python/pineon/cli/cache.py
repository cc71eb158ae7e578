"""`pineon cache`: lists the compiled models in a cache folder, or removes them."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
from typing import Any

from pineon.cache import folder_of
from pineon.cache.writing import remove_entry
from pineon.cli.console import CommandError, amount, say, say_json, say_table

_ENTRY = re.compile(r"(.*)(?:-[0-9a-f]{8}){3}\.pineon")


def _size(folder: str) -> int:
    size = 0
    with contextlib.suppress(OSError):  # another process may be writing it, or it is another user's
        for file in os.scandir(folder):
            size += file.stat(follow_symlinks=False).st_size
    return size


def _entries(cache: str) -> list[dict[str, Any]]:
    """Nothing else in the folder is ours."""
    found = sorted(os.scandir(cache), key=lambda each: each.name) if os.path.lexists(cache) else []
    return [
        {"model": match[1], "folder": each.path, "bytes": _size(each.path)}
        for each in found
        if (match := _ENTRY.fullmatch(each.name)) and each.name.isascii() and each.is_dir(follow_symlinks=False)
    ]


def main(options: argparse.Namespace) -> int:
    cache = folder_of("cache", options.folder or options.cache)
    if cache is None:
        raise CommandError("there is no cache; name its folder, or set PINEON_CACHE")
    entries = _entries(cache)
    for entry in entries if options.clear else ():
        remove_entry(entry["folder"])
    total = sum(entry["bytes"] for entry in entries)
    if options.json:
        say_json({"entries": entries, "bytes": total, "removed": options.clear})
        return 0
    if entries:
        rows = ((entry["model"], amount(entry["bytes"], "B"), os.path.basename(entry["folder"])) for entry in entries)
        say_table(("model", "size", "folder"), rows, numbers=[1])
    count = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
    say(f"{count}, {amount(total, 'B')}{', removed' if options.clear else ''}")
    return 0
