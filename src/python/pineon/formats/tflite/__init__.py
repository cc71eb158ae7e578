"""TFLite files to graphs."""

from pineon.formats.tflite import arithmetic, control, custom, layers, movement, recurrent, spectra  # noqa: F401 (rules)
from pineon.formats.tflite.model import read

__all__ = ["read"]
