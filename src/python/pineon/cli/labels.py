"""The names of a model's classes."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence

from pineon.cli.console import CommandError

Labels = dict[int, str]

_INDEXED = re.compile(r"([0-9]{1,9})(?:\s*[:,.]\s*|\s+)(\S.*)")
_SYNSET = re.compile(r"^n[0-9]{8}\s+")
_PYTHON_ITEM = re.compile(r"""([0-9]{1,9}):\s*(?:'([^']*)'|"([^"]*)")""")
_LONGEST_FILE = 1 << 26


def parse_labels(lines: Sequence[str]) -> Labels:
    """A line's number is its class, unless every line starts with an index of its own. A blank one keeps its place."""
    named = {n: line.strip() for n, line in enumerate(lines) if line.strip()}
    indexed = {int(match[1]): match[2] for match in map(_INDEXED.fullmatch, named.values()) if match}
    if len(indexed) == len(named) and min(indexed, default=0) <= 1:  # and not "10 euros", "20 euros"
        named = indexed
    return {n: _SYNSET.sub("", name) for n, name in named.items()}


def read_labels(path: str) -> Labels:
    with open(path, "rb") as file:
        data = file.read(_LONGEST_FILE)
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    labels = {} if "\0" in text else parse_labels(re.split(r"\r\n|\r|\n", text))
    if not labels:
        raise CommandError(f"{path}: this is not a text file with a label on each line")
    return labels


def embedded_labels(lines: Sequence[str], metadata: Mapping[str, str]) -> Labels:
    """TFLite's appended file, or the dictionary that YOLO's exporter leaves in ONNX metadata."""
    return parse_labels(lines) or {int(n): a or b for n, a, b in _PYTHON_ITEM.findall(metadata.get("names", ""))}


def aligned(labels: Labels, classes: int) -> Labels:
    """Mends the usual slip by one: a background class that only the model, or only the list, has."""
    count = max(labels, default=-1) + 1
    starts_with_background = "background" in labels.get(0, "").lower()
    if count == classes + 1 and (starts_with_background or 0 not in labels):
        return {n - 1: name for n, name in labels.items() if n}
    if count == classes - 1 and count and not starts_with_background:
        return {0: "background"} | {n + 1: name for n, name in labels.items()}
    return labels
