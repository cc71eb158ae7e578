"""Look-alikes of LiteRT's and ONNX Runtime's interfaces, so that a script changes one import or none."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pineon.compat import _imports, _libraries, _settings
from pineon.lazy import importer

if TYPE_CHECKING:
    from pineon.cache import Folder
    from pineon.compat import onnxruntime, tflite
    from pineon.graph.limits import Limits

__all__ = ["install", "onnxruntime", "tflite"]


def install(
    *,
    threads: int | None = None,
    precision: str = "exact",
    limits: Limits | None = None,
    overlap: bool = True,
    cache: Folder = None,
) -> None:
    """From now on, `onnxruntime`, `ai_edge_litert`, `tflite_runtime` and their C libraries are pineon's look-alikes.

    Call it before importing the library that uses them: a module that already holds the original keeps it.
    The options are those of `pineon.load` and `Model.session`, for every model that is loaded afterwards.
    `threads` overrides the library's own choice.
    """
    _settings.use(_settings.Settings(threads, precision, limits, overlap, cache).checked())
    _imports.take_over_all()
    _libraries.watch()


if not TYPE_CHECKING:
    __getattr__, __dir__ = importer(__name__, {}, ("onnxruntime", "tflite"))
