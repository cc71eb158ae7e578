"""TFLite files to graphs."""

from pineon.formats.tflite import arithmetic, custom, layers, movement, spectra  # noqa: F401 (they add their rules)
from pineon.formats.tflite.description import describe
from pineon.formats.tflite.model import read

__all__ = ["describe", "read"]
