"""Published models and photos. They belong to others, so tests read them in place and skip where they are absent."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("PINEON_CORPUS", Path(__file__).resolve().parents[3] / "shared" / "corpus"))
models_used = set()


def _find(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not in {path.parent}; set PINEON_CORPUS to the corpus folder")
    return path


def model(name):
    path = _find(FOLDER / "models" / name)
    models_used.add(name)
    return path


def photo(name):
    return _find(FOLDER / "photos" / name)
