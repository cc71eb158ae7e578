"""Published models and photos. They belong to others, so tests read them in place and skip where they are absent."""

import os
from pathlib import Path

import pytest

_TOP = Path(__file__).resolve().parents[2]
_SHARED = _TOP.parent / "shared/corpus"
FOLDER = Path(os.environ.get("PINEON_CORPUS", _SHARED if _SHARED.is_dir() else _TOP / "build/corpus"))
models_used = set()


def _find(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not in {path.parent}; ./dev corpus fetches it")
    return path


def model(name):
    path = _find(FOLDER / "models" / name)
    models_used.add(name)
    return path


def photo(name):
    return _find(FOLDER / "photos" / name)


def video(name):
    return _find(FOLDER / "videos" / name)
