"""LiteRT's `Interpreter`, over `pineon.Model`: `from pineon.compat.tflite import Interpreter`."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from pineon import _native
from pineon.compat import _settings
from pineon.compat._description import SignatureInfo
from pineon.compat._errors import also, refusal
from pineon.compat._imports import VERSIONS
from pineon.compat._subgraph import Details, Subgraph, Subgraphs
from pineon.errors import ArgumentError, ModelError, UnsupportedError
from pineon.native.base import Array
from pineon.native.checks import as_array
from pineon.shapes.arguments import shown
from pineon.source import FileSource, PathOrBytes

__all__ = ["Delegate", "Interpreter", "OpResolverType", "SignatureRunner", "c_library", "load_delegate"]

__version__ = VERSIONS["ai_edge_litert"]

if not TYPE_CHECKING:
    __getattr__ = refusal("LiteRT's interpreter module", "InterpreterWithCustomOps")


class OpResolverType(enum.Enum):
    """LiteRT's choice of kernels. pineon has one set."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


# Scripts catch ValueError to try another path, or to fall back to the CPU.
class _NoFile(FileNotFoundError, ValueError):
    pass


def load_delegate(library: str, options: Mapping[str, str] | None = None) -> NoReturn:
    raise also(UnsupportedError(f"cannot load delegate {shown(library)}: pineon runs on the CPU only"), ValueError)


class Delegate:
    def __init__(self, library: str, options: Mapping[str, str] | None = None) -> None:
        load_delegate(library, options)


def c_library() -> str:
    """The path of a library with LiteRT's C interface, for packages that load one through ctypes."""
    return _native.__file__


def opened(path: str | os.PathLike[str] | None, content: bytes | None) -> FileSource:
    source: PathOrBytes
    if isinstance(content, bytes | bytearray | memoryview) and path is None:
        source = content
    elif isinstance(path, str | os.PathLike) and content is None:
        source = path
    else:
        raise ArgumentError("Interpreter takes exactly one of model_path, a path, and model_content, bytes")
    try:
        found = _settings.current().source(source)
    except FileNotFoundError as error:
        raise _NoFile(error.errno, error.strerror, error.filename) from None
    if (format := found.note("format", lambda: _format_of(found))) == "gguf":
        raise ModelError("this is a GGUF model; use pineon.language.load or pineon.load")
    if format != "tflite":
        raise ModelError("this is an ONNX model; use pineon.compat.onnxruntime or pineon.load")
    return found


def _format_of(source: FileSource) -> str:
    from pineon.formats import read
    from pineon.formats.identify import is_tflite

    return "tflite" if is_tflite(source.file.data) else read(source.file).format  # that names what is no model at all


class SignatureRunner:
    """Runs one signature, called with its inputs by keyword. Get one from `Interpreter.get_signature_runner`."""

    def __init__(self, subgraph: Subgraph, signature: SignatureInfo) -> None:
        self._subgraph, self._inputs, self._outputs = subgraph, signature.inputs, signature.outputs

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise ArgumentError(f"the signature takes the inputs {sorted(self._inputs)}, not {sorted(inputs)}")
        arrays = {self._inputs[name]: as_array("signature", shown(name), value) for name, value in inputs.items()}
        for index, array in arrays.items():
            self._subgraph.resize(index, array.shape)
        self._subgraph.allocate()
        for index, array in arrays.items():
            self._subgraph.set(index, array)
        results = self._subgraph.invoke(then=self._results)
        assert results is not None
        return results

    def _results(self) -> dict[str, Array]:
        return {name: self._subgraph.buffer(index).copy() for name, index in sorted(self._outputs.items())}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}


class Interpreter:
    """Runs a TFLite model through buffers of its own, so use one from one thread at a time.

    Without `num_threads` it uses every core, where LiteRT uses one.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **experimental: object,
    ) -> None:
        if unknown := [name for name in experimental if not name.startswith("experimental_")]:
            raise TypeError(f"Interpreter() got an unexpected keyword argument {unknown[0]!r}")
        if experimental_delegates:
            raise also(UnsupportedError("experimental_delegates: pineon runs on the CPU only"), ValueError)
        self._subgraphs = Subgraphs(opened(model_path, model_content), num_threads, experimental_preserve_all_tensors)
        self._main = self._subgraphs[0]

    def num_subgraphs(self) -> int:
        return len(self._subgraphs.description.counts)

    def reset_all_variables(self) -> None:
        """As in LiteRT, this is for the state of recurrent layers. Variables with handles stay as they are."""
        self._main.reset_recurrent_layers()

    def allocate_tensors(self) -> None:
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        return self._subgraphs[subgraph_index].all_details()

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int], strict: bool = False) -> None:
        """Call `allocate_tensors` next. Unless `strict`, sizes that the file fixes may change too."""
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy. An inner tensor needs `experimental_preserve_all_tensors`, and is computed again when asked for."""
        return self._subgraphs[subgraph_index].value(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a writable view of an input's or an output's buffer."""
        return lambda: self._main.value(tensor_index).view()

    def invoke(self) -> None:
        self._main.invoke()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in sorted(self._subgraphs.description.signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        signatures = self._subgraphs.description.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key is None or signature_key not in signatures:
            raise ArgumentError(f"signature_key must be one of {sorted(signatures)}, not {shown(signature_key)}")
        signature = signatures[signature_key]
        return SignatureRunner(self._subgraphs[signature.subgraph], signature)
