import pytest
from support import large_weights


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path):
    pytest.importorskip("onnx")
    (tmp_path / "m.onnx").write_bytes(large_weights.images())
    return tmp_path / "m.onnx"


@pytest.fixture
def settled(monkeypatch):
    """As if every file were old enough to be known by its times."""
    monkeypatch.setattr("pineon.cache.stamps._SETTLING_NANOSECONDS", 0)
