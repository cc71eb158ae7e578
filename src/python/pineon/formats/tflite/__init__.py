"""TFLite files to graphs."""

from pineon.formats.tflite import arithmetic, layers, movement  # noqa: F401 (the common rules)
from pineon.formats.tflite.model import read

__all__ = ["read"]
