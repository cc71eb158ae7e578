"""Loads a model as a session's options ask, for the Python interface and the C one."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from pineon.compat import _settings
from pineon.compat.onnxruntime._exceptions import NoSuchFile, as_theirs
from pineon.compat.onnxruntime._options import SessionOptions
from pineon.errors import Error, ModelError
from pineon.machine import thread_count
from pineon.model import Model
from pineon.session import Series
from pineon.shapes.arguments import integer
from pineon.source import PathOrBytes

_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"
_NO_VERSION = 2**63 - 1
_OWN_METADATA = ("producer_name", "graph_name", "graph_description", "domain", "description", "version")

_seed: Series | None = None


def set_seed(seed: int) -> None:
    """For the random operators of the sessions that are made afterwards."""
    global _seed
    _seed = Series(integer("set_seed", "seed", seed, -(2**63)))


def load(path_or_bytes: PathOrBytes, options: SessionOptions) -> Model:
    if options.enable_profiling or options.optimized_model_filepath:
        warnings.warn("pineon writes neither a profile nor an optimised model", stacklevel=3)
    settings, threads = _settings.current(), _settings.unless_open(options.intra_op_num_threads)
    threads = settings.threads or threads
    try:
        thread_count("load", threads)
        source = settings.source(path_or_bytes, options._entries.get(_WEIGHTS_FOLDER))
        model = Model(source, threads=threads, seed=_seed)
        if model.format == "gguf":
            raise ModelError("this is a GGUF model; use pineon.language.load or pineon.load")
        if model.format != "onnx":
            raise ModelError("this is a TFLite model; use pineon.compat.tflite.Interpreter or pineon.load")
    except Error as error:
        raise as_theirs(error) from error.__cause__
    except FileNotFoundError as error:
        raise NoSuchFile(error.errno, error.strerror, error.filename) from None
    return model


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def metadata_of(model: Model) -> ModelMetadata:
    custom = dict(model.metadata)
    own = {key: custom.pop(f"onnx.{key}", "") for key in _OWN_METADATA}
    return ModelMetadata(version=int(own.pop("version") or 0) or _NO_VERSION, custom_metadata_map=custom, **own)
