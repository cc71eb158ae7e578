"""ONNX files to graphs."""

from pineon.formats.onnx.model import read

__all__ = ["read"]
