"""`./dev corpus`, from folders that stand in for a repository and a package index."""

import hashlib
import sys
import zipfile

import pytest
from support import corpus as in_place

from tools import corpus
from tools.shell import CORPUS, Failure

pytestmark = pytest.mark.host
PIP = [sys.executable, "-m", "pip"]


def sha256(contents):
    return hashlib.sha256(contents).hexdigest()


def test_the_tests_read_where_it_writes():
    assert in_place.FOLDER.resolve() == CORPUS.resolve()


def test_the_list_has_the_checksums_of_the_files_that_the_tests_read():
    in_place.model("yolox_nano.onnx")
    listed = corpus.listed()
    assert {f"models/{path.name}" for path in CORPUS.glob("models/*")} <= listed.keys()
    present = [file for file in listed.values() if (CORPUS / file.file).exists()]
    assert [file.file for file in present if sha256((CORPUS / file.file).read_bytes()) != file.sha256] == []


def test_it_fetches_what_it_can_and_goes_on_later(tmp_path, monkeypatch):
    repository, folder = tmp_path / "repository", tmp_path / "corpus"
    repository.mkdir()
    (repository / "good").write_bytes(b"good")
    (repository / "changed").write_bytes(b"not what was listed")
    with zipfile.ZipFile(repository / "maker-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("maker/packed", b"packed")
        wheel.writestr("maker-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: maker\nVersion: 1.0\n")
        wheel.writestr("maker-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    monkeypatch.setattr(corpus, "CACHE", tmp_path / "cache")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(repository))
    files = [
        corpus.File(f"models/{name}", sha256(name.encode()), repository.as_uri(), name)
        for name in ("gone", "changed", "good")
    ]
    files.append(corpus.File("models/packed", sha256(b"packed"), "maker==1.0", "maker/packed"))

    with pytest.raises(Failure, match="still lacks models/gone, models/changed;"):
        corpus.fetch_all(files, folder, PIP)
    assert sorted(path.name for path in folder.rglob("*")) == ["good", "models", "packed"]

    for name in ("gone", "changed"):
        (repository / name).write_bytes(name.encode())
    (repository / "good").unlink()
    corpus.fetch_all(files, folder, PIP)
    assert [(folder / file.file).read_bytes() for file in files] == [b"gone", b"changed", b"good", b"packed"]
