"""Text in and text out, with a language model from a GGUF file."""

from pineon.language.answer import Answer
from pineon.language.model import LanguageModel, load

__all__ = ["Answer", "LanguageModel", "load"]
