"""Fetches the published models, photos and videos that the tests read. Each stays under its makers' licence."""

from __future__ import annotations

import csv
import hashlib
import tempfile
import urllib.request
import zipfile
from collections.abc import Iterable, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from tools import provision
from tools.shell import CACHE, CORPUS, Failure, Word, run, say

_PATIENCE_SECONDS = 30


class File(NamedTuple):
    """Its `source` is a repository's address at one commit, or a wheel's requirement, and `path` is within that."""

    file: str
    sha256: str
    source: str
    path: str


def listed() -> dict[str, File]:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as table:
        return {row["file"]: File(**row) for row in csv.DictReader(table, delimiter="\t")}


def wheel(requirement: str, pip: Sequence[Word]) -> Path:
    """Nothing is installed, so any platform's wheel serves on any host."""
    folder = CACHE / "corpus-wheels" / requirement
    if not any(folder.glob("*.whl")):
        pinned = ["--platform=manylinux2014_x86_64", "--python-version=3.11", "--only-binary=:all:"]
        run(*pip, "download", "--no-deps", *pinned, "--dest", folder, requirement)
    return next(folder.glob("*.whl"))


def _download(file: File, pip: Sequence[Word]) -> bytes:
    try:
        if "://" in file.source:
            with urllib.request.urlopen(f"{file.source}/{file.path}", timeout=_PATIENCE_SECONDS) as response:
                return bytes(response.read())
        with zipfile.ZipFile(wheel(file.source, pip)) as archive:
            return archive.read(file.path)
    except (OSError, HTTPException, KeyError, zipfile.BadZipFile) as error:
        raise Failure(f"cannot fetch {file.file} from {file.source}: {error}") from None


def fetch(file: File, folder: Path, pip: Sequence[Word]) -> Path:
    """A file that is there is kept. A new one takes its name only when it is whole and has its checksum."""
    path = folder / file.file
    if not path.exists():
        say(f"fetching {file.file} from {file.source}")
        contents = _download(file, pip)
        if hashlib.sha256(contents).hexdigest() != file.sha256:
            raise Failure(f"{file.file} from {file.source} does not have the checksum {file.sha256}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            Path(staging, path.name).write_bytes(contents)
            Path(staging, path.name).rename(path)
    return path


def fetch_all(files: Iterable[File], folder: Path, pip: Sequence[Word]) -> None:
    missing = []
    for file in files:
        try:
            fetch(file, folder, pip)
        except Failure as failure:
            say(str(failure))
            missing.append(file.file)
    if missing:
        raise Failure(f"{folder} still lacks {', '.join(missing)}; their tests will skip")
    say(f"the corpus is in {folder}")


def main() -> None:
    fetch_all(listed().values(), CORPUS, [provision.build_tools() / "pip"])
