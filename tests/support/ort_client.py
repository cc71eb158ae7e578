"""Calls ONNX Runtime's C interface through ctypes, in the original library or in the one that stands in for it."""

import ctypes
import importlib.util
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np
import pytest
from pineon.compat.onnxruntime import _c_table
from pineon.compat.onnxruntime._c_order import ORDER
from pineon.graph.onnx_types import DTYPES

ELEMENT_TYPES = {dtype: code for code, dtype in DTYPES.items()}


class StatusError(Exception):
    """Its code, and its message."""


def table_of(library, version=28):
    library.OrtGetApiBase.restype = POINTER(c_void_p)
    address = CFUNCTYPE(c_void_p, c_uint32)(library.OrtGetApiBase()[0])(version)
    return address and (c_void_p * len(ORDER)).from_address(address)


def ours():
    return Client(_c_table.library())


def original():
    if not (sherpa := importlib.util.find_spec("sherpa_onnx")):
        pytest.skip("sherpa-onnx, which brings the original, is not installed; `./dev test` installs it")
    return Client(ctypes.CDLL(str(Path(sherpa.origin).with_name("lib") / "libonnxruntime.so")))


def strings(texts):
    return (c_char_p * len(texts))(*(text.encode() for text in texts))


class Client:
    def __init__(self, library):
        self.addresses = dict(zip(ORDER, table_of(library), strict=True))
        self.environment = self.get("CreateEnv", 3, b"tests")
        self.allocator = self.get("GetAllocatorWithDefaultOptions")
        self.memory = self.get("CreateCpuMemoryInfo", 0, 0)

    def plain(self, name, *arguments, result=c_void_p):
        arguments = [c_size_t(each) if isinstance(each, int) else each for each in arguments]
        return CFUNCTYPE(result)(self.addresses[name])(*arguments)

    def call(self, name, *arguments):
        if status := c_void_p(self.plain(name, *arguments)):
            code = self.plain("GetErrorCode", status, result=c_int)
            message = self.plain("GetErrorMessage", status, result=c_char_p)
            self.plain("ReleaseStatus", status)
            raise StatusError(code, message.decode())

    def get(self, name, *arguments, kind=c_void_p):
        self.call(name, *arguments, byref(out := kind()))
        return out if kind is c_void_p else out.value

    def text(self, name, *arguments):
        address = self.get(name, *arguments)
        text = ctypes.cast(address, c_char_p).value
        self.call("AllocatorFree", self.allocator, address)
        return text if text is None else text.decode()

    def open(self, source, threads=2):
        options = self.get("CreateSessionOptions")
        self.call("SetIntraOpNumThreads", options, threads)
        try:
            if isinstance(source, bytes):
                return self.get("CreateSessionFromArray", self.environment, source, len(source), options)
            return self.get("CreateSession", self.environment, bytes(source), options)
        finally:
            self.plain("ReleaseSessionOptions", options)

    def names(self, session, end):
        count = self.get(f"SessionGet{end}Count", session, kind=c_size_t)
        return [self.text(f"SessionGet{end}Name", session, n, self.allocator) for n in range(count)]

    def view(self, array):
        """A tensor in the array's own memory."""
        shape, code = (c_int64 * array.ndim)(*array.shape), ELEMENT_TYPES[array.dtype]
        data = c_void_p(array.ctypes.data)
        return self.get("CreateTensorWithDataAsOrtValue", self.memory, data, array.nbytes, shape, array.ndim, code)

    def described(self, type_info):
        """A dtype, sizes and their names. It releases the type."""
        info = self.get("CastTypeInfoToTensorInfo", type_info)
        rank = self.get("GetDimensionsCount", info, kind=c_size_t)
        self.call("GetDimensions", info, sizes := (c_int64 * rank)(), rank)
        self.call("GetSymbolicDimensions", info, names := (c_char_p * rank)(), rank)
        described = DTYPES[self.get("GetTensorElementType", info, kind=c_int)], [*sizes], [*names]
        self.plain("ReleaseTypeInfo", type_info)
        return described

    def taken(self, tensor):
        """A copy as an array. It releases the tensor."""
        array = np.empty(*self.described(self.get("GetTypeInfo", tensor))[1::-1])
        ctypes.memmove(array.ctypes.data, self.get("GetTensorMutableData", tensor), array.nbytes)
        self.plain("ReleaseValue", tensor)
        return array

    def run(self, session, feed, names=None, options=None):
        names = self.names(session, "Output") if names is None else names
        inputs, outputs = (c_void_p * len(feed))(*map(self.view, feed.values())), (c_void_p * len(names))()
        try:
            self.call("Run", session, options, strings(feed), inputs, len(feed), strings(names), len(names), outputs)
        finally:
            for tensor in inputs:
                self.plain("ReleaseValue", tensor)
        return [*map(self.taken, outputs)]
