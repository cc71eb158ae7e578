import pineon
import pytest
from support.canned import canned_model


@pytest.fixture
def canned(tmp_path):
    """Makes a reader for a model with set outputs."""

    def reader(*outputs, side=64, last="Identity", metadata=None, **options):
        model = canned_model(tmp_path / "m.onnx", *outputs, side=side, last=last, **metadata or {})
        return pineon.vision.load(model, **options)

    return reader
