"""Reads the names of classes, from files in the formats that people keep them in, and from a model's metadata."""

from __future__ import annotations

import ast
import codecs
import csv
import importlib
import io
import json
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from pineon.errors import ArgumentError
from pineon.vision.labels import Labels, is_placeholder

_LONGEST_FILE = 1 << 26
# A list is no prose, and too short to tell 8-bit encodings apart. So the last is taken only if no other fits.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ODD_TEXT = 0.5
_WHOLE = re.compile(r"[0-9]{1,9}")
_NUMBERED = re.compile(r"([0-9]{1,9})([ \t]*[:,.;](?![0-9])[ \t]*|[ \t]+)([^ \t].*)")
_CODE = re.compile(r"n[0-9]{8}|/[mgt]/\w+")  # WordNet's and Google's
_PBTXT_FIELD = re.compile(r"""#.*|(\w+)\s*:?\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[0-9]+\b|\{)|(\})""")
# Keys and column headings, the most telling first.
_LISTS = ("names", "id2label", "labels", "classes", "class_names", "categories", "label2id")
_NAMES = (
    "displayname", "commonname", "classname", "labelname", "name", "names", "label", "labels", "class", "classes",
    "category", "description",
)  # fmt: skip
_INDICES = ("index", "idx", "classindex", "classid", "labelid", "id", "")


def read_labels(path: str, note: Callable[[str], None]) -> Labels:
    with open(path, "rb") as file:
        data = file.read(_LONGEST_FILE)
    try:
        normalizer = _library("charset_normalizer", "charset-normalizer")
        readings = normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
        text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
        if text is None or "\0" in str(text):
            raise ValueError("it is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark")
        if text.encoding == "cp1252" and text.chaos > _ODD_TEXT:
            note(f"{path} is not UTF-8, and looks odd as Windows-1252; if its names come out wrong, save it as UTF-8")
        if labels := _parsed(str(text).removeprefix("\ufeff"), Path(path).suffix.lower()):
            return labels
        raise ValueError("it holds no names")
    except (ValueError, csv.Error, RecursionError) as error:
        raise ArgumentError(f"cannot read labels from {path}: {' '.join(str(error).split())}") from None


def embedded_labels(lines: Sequence[str], metadata: Mapping[str, str]) -> Labels:
    """TFLite's appended file, or the `names` that Ultralytics' exporter leaves."""
    try:
        return _from_lines(lines) or _from_structure(literal(metadata.get("names", "")))
    except ValueError:
        return {}


def literal(text: str) -> Any:
    """The value that JSON or Python's `repr` wrote, or None."""
    for read in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return read(text.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            continue
    return None


def _library(module: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(f"that needs {package}, of pineon's `cli` extra: pip install {package}") from None


def _parsed(text: str, suffix: str) -> Labels:
    lines = re.split(r"\r\n|\r|\n", text)
    if suffix == ".json":
        return _from_structure(literal(text) or json.loads(text))  # the second says where it is broken
    if text.lstrip().startswith(("[", "{")) and (value := literal(text)):
        return _from_structure(value)
    if suffix in (".yaml", ".yml") or any(re.match(r"names *:", line) for line in lines):
        return _from_yaml(text)
    if suffix == ".pbtxt" or any(re.match(r"\s*item\s*:?\s*\{", line) for line in lines):
        return _from_structure(_pbtxt_items(text))
    lines = _uncommented(lines)
    delimiter = max(",;\t", key=lines[0].count)
    headings = {*map(_key, lines[0].split(delimiter))}
    if suffix in (".csv", ".tsv") or (headings & {*_NAMES} and headings & {*_INDICES}):
        rows = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True)
        return _from_table([row for row in rows if any(row)])
    return _from_lines(lines)


def _uncommented(lines: list[str]) -> list[str]:
    """A lone "#" is a name in an alphabet, and so is each of several hashtags."""
    tags = sum(bool(re.match(r"#[^ #]", line)) for line in lines)
    comment = re.compile(r"#+ +\S" if tags > 1 else r"#.")
    first = next((n for n, line in enumerate(lines) if line and not comment.match(line)), len(lines))
    body = lines[first:] if any(lines[:first]) else lines  # blank lines under a heading are no classes
    return [line for line in body if not re.match(r"#+ +\S", line)] or [""]


def _from_lines(lines: Sequence[str]) -> Labels:
    """A line's place is its class, unless every line starts with an index of its own. A blank one keeps its place."""
    named = {n: name for n, line in enumerate(lines) if (name := line.strip(" \t\r"))}
    matches = [match for match in map(_NUMBERED.fullmatch, named.values()) if match]
    numbered = {int(match[1]): match[3] for match in matches}
    if len(numbered) == len(named) and (any(match[2] != " " for match in matches) or _are_indices(numbered)):
        named = numbered
    return {n: re.sub(r"^n[0-9]{8},?[ \t]+", "", name) for n, name in named.items()}


def _are_indices(numbered: Labels) -> bool:
    """Whether numbers with only a space after them count the lines, unlike those of "1 cent", "2 cents", "5 cents"."""
    names = [name.removesuffix("s") for name in numbered.values() if not is_placeholder(name)]
    counts = 0 in numbered or (1 in numbered and len(numbered) >= 0.75 * max(numbered))
    return counts and len(set(names)) >= 0.9 * len(names)


def _key(heading: object) -> str:
    return re.sub(r"[\W_]", "", str(heading)).lower()


def _is_whole(value: object) -> bool:
    return bool(_WHOLE.fullmatch(str(value)))


def _from_table(rows: list[list[str]]) -> Labels:
    if len(rows) < 2:
        return _from_lines(rows[0] if rows else [])
    keys, width = [*map(_key, rows[0])], min(map(len, rows))
    counting = [n for n in range(width) if all(_is_whole(row[n]) for row in rows[1:])]
    has_heading = bool({*keys} & {*_NAMES}) or any(not _is_whole(rows[0][n]) for n in counting)
    body = rows[has_heading:]
    words = [n for n in range(width) if n not in counting and not all(_CODE.fullmatch(row[n]) for row in body)]
    if has_heading:
        words = [n for key in _NAMES for n in words if keys[n] == key][:1] or words
        counting = [n for key in _INDICES for n in counting if keys[n] == key] or [n for n in counting if n == 0]
        if len(words) > 1:
            raise ValueError(f"the names could be in column {' or '.join(rows[0][n] for n in words)}; head one 'name'")
    # Without a heading, further cells are the rest of a name that has commas.
    names = [", ".join(row[n] for n in words) if has_heading else _rest(row, words) for row in body]
    if not words:
        return dict(enumerate(row[-1] for row in body))
    indices = [int(row[counting[0]]) for row in body] if counting else []
    return dict(zip(indices if len(set(indices)) == len(body) else range(len(body)), names, strict=True))


def _rest(row: list[str], words: list[int]) -> str:
    return ", ".join(cell for cell in row[words[0] if words else 0 :] if cell and not _is_whole(cell))


def _from_yaml(text: str) -> Labels:
    yaml = _library("yaml", "PyYAML")
    try:
        return _from_structure(yaml.load(text, yaml.BaseLoader))  # which leaves "no" and "007" as they are written
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _pbtxt_items(text: str) -> list[dict[str, str]]:
    """TensorFlow's label maps. Their strings may spell UTF-8 in octal escapes."""
    items: list[dict[str, str]] = []
    depth = 0
    for key, value, close in _PBTXT_FIELD.findall(text):
        depth += (value == "{") - bool(close)
        if value == "{" and depth == 1:
            items.append({})
        elif value and depth == 1:
            items[-1][key] = value if value.isdecimal() else codecs.escape_decode(value[1:-1].encode())[0].decode()
    return items


def _from_structure(value: Any) -> Labels:
    """A list of names or of records, or a mapping either way round, perhaps under one of the usual keys."""
    if isinstance(value, dict):
        inner = next((value[key] for key in _LISTS if isinstance(value.get(key), list | dict)), value)
        if inner is not value:
            return _from_structure(inner)
        if all(map(_is_whole, value)):
            return {int(index): _name(entry) for index, entry in value.items()}
        if all(map(_is_whole, value.values())) and len({*map(str, value.values())}) == len(value):
            return {int(index): str(name) for name, index in value.items()}
        raise ValueError(f"it has no list of names under {', '.join(_LISTS)}, and is no mapping of class numbers")
    if not isinstance(value, list | tuple):
        raise ValueError("it is neither a list nor a mapping")
    indices = [_field(entry, _INDICES) for entry in value]
    places = map(int, indices) if all(map(_is_whole, indices)) else range(len(value))
    return dict(zip(places, map(_name, value), strict=True))


def _field(record: Any, keys: Sequence[str]) -> Any:
    fields = {_key(key): value for key, value in record.items()} if isinstance(record, dict) else {}
    return next((fields[key] for key in keys if key in fields), None)


def _name(entry: Any) -> str:
    if isinstance(entry, list | tuple) and entry:  # Keras: a synset and a name
        entry = entry[-1]
    name = _field(entry, _NAMES) if isinstance(entry, dict) else entry
    if not isinstance(name, str | int | float):
        raise ValueError("one of its entries has no name")
    return str(name)
