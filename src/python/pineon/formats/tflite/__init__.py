"""TFLite files to graphs."""

from pineon.formats.tflite.description import describe
from pineon.formats.tflite.model import read

__all__ = ["describe", "read"]
