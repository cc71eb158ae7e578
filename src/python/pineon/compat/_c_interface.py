"""LiteRT's C interface, which `bindings/litert.cpp` hands on to here. Its objects are numbers, never addresses."""

from __future__ import annotations

import ctypes
import itertools
import math
import os
import sys
from typing import Any, TypeVar

from pineon.compat import tflite
from pineon.compat._buffers import array_at
from pineon.compat._settings import unless_open
from pineon.compat._subgraph import Subgraph, Subgraphs
from pineon.errors import ArgumentError, Error, ShapeError
from pineon.records import NamedTuple
from pineon.source import FileSource

_TYPES = {
    "float32": 1, "int32": 2, "uint8": 3, "int64": 4, "bool": 6, "int16": 7, "int8": 9, "float16": 10, "float64": 11,
    "uint64": 13, "uint32": 16, "uint16": 17,
}  # fmt: skip
_VERSION = ctypes.create_string_buffer(tflite.__version__.encode())

T = TypeVar("T")


class Options:
    threads: int | None = 1


class Tensor(NamedTuple):
    graph: Subgraph
    number: int
    name: ctypes.Array[ctypes.c_char]


class Interpreter(NamedTuple):
    graph: Subgraph
    ends: tuple[list[int], ...]  # the handles of the inputs, and of the outputs


_objects: dict[int, object] = {}
_handles = itertools.count(1)


def call(name: str, failure: int, *numbers: int) -> int:
    """As in LiteRT, a failure is a line on standard error, and a status or a null pointer."""
    function = globals()[f"_{name}"]
    try:
        return int(function(*numbers[: function.__code__.co_argcount]) or 0)
    except (Error, OSError, MemoryError) as error:
        print(f"pineon: {str(error) or 'out of memory'}", file=sys.stderr)
        return failure


def _new(thing: object) -> int:
    _objects[handle := next(_handles)] = thing
    return handle


def _get(handle: int, kind: type[T]) -> T:
    if not isinstance(thing := _objects.get(handle), kind):
        raise ArgumentError(f"the pointer {handle:#x} is not to a live {kind.__name__}")
    return thing


def _delete(handle: int) -> None:
    if isinstance(thing := _objects.pop(handle, None), Interpreter):
        for tensor in itertools.chain(*thing.ends):
            del _objects[tensor]


def _address(address: int) -> int:
    if not address:
        raise ArgumentError("a buffer is a null pointer")
    return address


def _version() -> int:
    return ctypes.addressof(_VERSION)


def _model_from_memory(data: int, size: int) -> int:
    return _new(tflite.opened(None, ctypes.string_at(_address(data), size)))


def _model_from_file(path: int) -> int:
    return _new(tflite.opened(os.fsdecode(ctypes.string_at(_address(path))), None))


def _options() -> int:
    return _new(Options())


def _set_threads(options: int, count: int) -> None:
    _get(options, Options).threads = unless_open(count)


def _interpreter(model: int, options: int) -> int:
    threads = (_get(options, Options) if options else Options).threads
    graph = Subgraphs(_get(model, FileSource), threads)[0]

    def handle(index: int) -> int:
        return _new(Tensor(graph, index, ctypes.create_string_buffer(graph.info(index).name.encode())))

    return _new(Interpreter(graph, tuple([*map(handle, indices)] for indices in (graph.inputs, graph.outputs))))


def _count(interpreter: int, end: int) -> int:
    return len(_get(interpreter, Interpreter).ends[end])


def _item(what: str, items: Any, n: int) -> int:
    if not 0 <= n < len(items):
        raise ArgumentError(f"there is no {what} {n}, of {len(items)}")
    return int(items[n])


def _tensor(interpreter: int, end: int, n: int) -> int:
    return _item(("input", "output")[end], _get(interpreter, Interpreter).ends[end], n)


def _resize(interpreter: int, n: int, sizes: int, rank: int) -> None:
    graph, index, _ = _get(_tensor(interpreter, 0, n), Tensor)
    graph.resize(index, list((ctypes.c_int * rank).from_address(_address(sizes))) if rank > 0 else [])


def _allocate(interpreter: int) -> None:
    _get(interpreter, Interpreter).graph.allocate()


def _invoke(interpreter: int) -> None:
    _get(interpreter, Interpreter).graph.invoke()


def _element_type(tensor: int) -> int:
    graph, index, _ = _get(tensor, Tensor)
    return _TYPES.get(graph.info(index).dtype.name, 0)


def _rank(tensor: int) -> int:
    graph, index, _ = _get(tensor, Tensor)
    return len(graph.shape(index))


def _size(tensor: int, axis: int) -> int:
    graph, index, _ = _get(tensor, Tensor)
    return _item("axis", graph.shape(index), axis)


def _byte_size(tensor: int) -> int:
    graph, index, _ = _get(tensor, Tensor)
    return math.prod(graph.shape(index)) * graph.info(index).dtype.itemsize


def _data(tensor: int) -> int:
    graph, index, _ = _get(tensor, Tensor)
    return graph.buffer(index).ctypes.data


def _name(tensor: int) -> int:
    return ctypes.addressof(_get(tensor, Tensor).name)


def _quantization(tensor: int, scale: int, zero_point: int) -> None:
    graph, index, _ = _get(tensor, Tensor)
    pair = graph.details(index)["quantization"]
    ctypes.c_float.from_address(scale).value, ctypes.c_int32.from_address(zero_point).value = pair


def _arrays(tensor: int, address: int, size: int) -> tuple[Any, Any]:
    """The tensor's own array, and the caller's memory as another like it."""
    graph, index, _ = _get(tensor, Tensor)
    own = graph.buffer(index)
    if size != own.nbytes:
        raise ShapeError(f"tensor {index} is {own.dtype} {own.shape}, which is {own.nbytes} bytes and not {size}")
    return own, array_at(_address(address), own.shape, own.dtype)


def _write(tensor: int, address: int, size: int) -> None:
    own, theirs = _arrays(tensor, address, size)
    own[...] = theirs


def _read(tensor: int, address: int, size: int) -> None:
    own, theirs = _arrays(tensor, address, size)
    theirs[...] = own
