"""GGUF language models. Such a file has weights and a few numbers, and names the architecture that they are for."""

from pineon.formats.gguf.model import read

__all__ = ["read"]
