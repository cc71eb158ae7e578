"""What ONNX Runtime's C interface, in `bindings/onnxruntime/`, needs Python for: opening, compiling and wording."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from pineon._native import RunError
from pineon.compat.onnxruntime import _exceptions
from pineon.compat.onnxruntime._loading import load, metadata_of
from pineon.compat.onnxruntime._options import SessionOptions
from pineon.compat.onnxruntime._shapes import with_inferred_shapes
from pineon.compiled import port
from pineon.errors import Error
from pineon.graph.inputs import check_names, checked_input
from pineon.graph.specs import TensorSpec
from pineon.records import NamedTuple

_FAIL = 1
_CODES = {
    _exceptions.NoSuchFile: 3,
    _exceptions.NotImplemented: 9,
    _exceptions.InvalidProtobuf: 7,
    _exceptions.InvalidArgument: 2,
}  # an error may be several, and the first counts


class TypeInfo(NamedTuple):
    dtype: np.dtype[Any]
    shape: list[int]
    names: list[str]


def _type_info(spec: TensorSpec) -> TypeInfo:
    *_, dtype, shape = port(spec)
    return TypeInfo(dtype, shape or [], [name or "" for name in spec.dim_names or ()])


def status_of(error: BaseException) -> tuple[int, str]:
    if not isinstance(error, Error | OSError):
        return _FAIL, repr(error)
    if isinstance(error, Error) and not isinstance(error, _exceptions.NoSuchFile):
        error = _exceptions.as_theirs(error)
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), _FAIL), str(error)


class Opened:
    def __init__(self, source: bytes, is_path: bool, threads: int, profiles: bool, entries: dict[str, str]) -> None:
        options = SessionOptions()
        options.intra_op_num_threads, options.enable_profiling = threads, profiles
        for entry in entries.items():
            options.add_session_config_entry(*entry)
        self._model = model = load(os.fsdecode(source) if is_path else source, options)
        self.native, self.compiler = model._session._native, model._compiled
        self.metadata = metadata_of(model)
        self.input_names, self.output_names = ([spec.name for spec in end] for end in (model.inputs, model.outputs))

    def types(self, end: str) -> list[TypeInfo]:
        model = self._model
        specs = model.inputs if end == "input" else with_inferred_shapes(model, model.inputs, model.outputs)
        return [*map(_type_info, specs)]

    def check_name(self, end: str, name: bytes) -> None:
        specs = self._model.inputs if end == "input" else self._model.outputs
        check_names(end, {name.decode(errors="replace"): None}, specs, complete=False)

    def check_inputs(self, types: Mapping[str, tuple[tuple[int, ...], np.dtype[Any]]]) -> None:
        for spec in self._model.inputs + self._model.optional_inputs:
            if spec.name in types:
                shape, dtype = types[spec.name]
                checked_input(spec, np.broadcast_to(dtype.type(), () if (spec.shape, shape) == ((), (1,)) else shape))
        required = {spec.name: None for spec in self._model.inputs if spec.name in types}
        check_names("input", required, self._model.inputs, complete=True)

    def raise_worded(self, details: tuple[Any, ...]) -> NoReturn:
        raise self.compiler.worded(RunError(*details))
