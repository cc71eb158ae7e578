"""ONNX Runtime's exception classes, and which of them each of pineon's errors also is."""

from __future__ import annotations

from pineon.compat._errors import also
from pineon.errors import Error, LimitError, ModelError, ShapeError, UnsupportedError

__all__ = [
    "EPFail", "EngineError", "Fail", "InvalidArgument", "InvalidGraph", "InvalidProtobuf", "ModelLoaded", "NoModel",
    "NoSuchFile", "NotFound", "NotImplemented", "RuntimeException",
]  # fmt: skip


class EPFail(Error): ...


class EngineError(Error): ...


class Fail(Error): ...


class InvalidArgument(Error): ...


class InvalidGraph(Error): ...


class InvalidProtobuf(Error): ...


class ModelLoaded(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...


class NotImplemented(Error): ...


class RuntimeException(Error): ...


class NoSuchFile(Error, FileNotFoundError): ...


def as_theirs(error: Error) -> Error:
    """Where ONNX Runtime raises one of several, by the stage at which it noticed, this is each of them."""
    if isinstance(error, UnsupportedError):
        return also(error, NotImplemented, InvalidGraph, Fail)
    if isinstance(error, LimitError | Fail):
        return also(error, Fail)
    if isinstance(error, ModelError):
        return also(error, InvalidProtobuf, InvalidGraph, InvalidArgument, Fail)
    return also(error, InvalidArgument, *((RuntimeException, Fail) if isinstance(error, ShapeError) else ()))
