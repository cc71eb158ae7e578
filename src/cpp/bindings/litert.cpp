// LiteRT's C interface, for Python programs that reach it through ctypes. `compat/_c_interface.py` does the work.
#include <Python.h>

#include <cstdint>
#include <type_traits>

namespace {

template <class T>
long long number(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uintptr_t>(value);
  } else {
    return value;
  }
}

int raise_again(void* exception) {
  auto* error = static_cast<PyObject*>(exception);
  PyErr_SetObject(PyExceptionInstance_Class(error), error);
  Py_DECREF(error);
  return -1;
}

// An exception cannot cross ctypes. Ctrl-C and exits, which come in the main thread, are raised once we have returned.
void report_error() {
  if (PyErr_ExceptionMatches(PyExc_Exception)) return PyErr_WriteUnraisable(nullptr);
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  Py_AddPendingCall(raise_again, error);
}

long long call(const char* name, long long failure, long long a = 0, long long b = 0, long long c = 0,
               long long d = 0) {
  if (!Py_IsInitialized()) return failure;  // a finaliser is tidying up at exit
  const PyGILState_STATE state = PyGILState_Ensure();
  static PyObject* module = nullptr;
  if (!module) module = PyImport_ImportModule("pineon.compat._c_interface");
  PyObject* result = module ? PyObject_CallMethod(module, "call", "sLLLLL", name, failure, a, b, c, d) : nullptr;
  const long long answer = result ? PyLong_AsLongLong(result) : failure;
  Py_XDECREF(result);
  if (PyErr_Occurred()) report_error();
  PyGILState_Release(state);
  return answer;
}

template <class... Arguments>
int status(const char* name, Arguments... arguments) {
  return call(name, 1, number(arguments)...);
}

template <class... Arguments>
int32_t integer(const char* name, Arguments... arguments) {
  return call(name, -1, number(arguments)...);
}

template <class... Arguments>
void* pointer(const char* name, Arguments... arguments) {
  return reinterpret_cast<void*>(static_cast<uintptr_t>(call(name, 0, number(arguments)...)));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
};

void* TfLiteVersion() { return pointer("version"); }
void* TfLiteModelCreate(const void* data, size_t size) { return pointer("model_from_memory", data, size); }
void* TfLiteModelCreateFromFile(const char* path) { return pointer("model_from_file", path); }
void TfLiteModelDelete(void* model) { status("delete", model); }

void* TfLiteInterpreterOptionsCreate() { return pointer("options"); }
void TfLiteInterpreterOptionsSetNumThreads(void* options, int32_t count) { status("set_threads", options, count); }
void TfLiteInterpreterOptionsDelete(void* options) { status("delete", options); }

void* TfLiteInterpreterCreate(void* model, void* options) { return pointer("interpreter", model, options); }
void TfLiteInterpreterDelete(void* interpreter) { status("delete", interpreter); }
int32_t TfLiteInterpreterGetInputTensorCount(void* interpreter) { return integer("count", interpreter, 0); }
int32_t TfLiteInterpreterGetOutputTensorCount(void* interpreter) { return integer("count", interpreter, 1); }
void* TfLiteInterpreterGetInputTensor(void* interpreter, int32_t n) { return pointer("tensor", interpreter, 0, n); }
void* TfLiteInterpreterGetOutputTensor(void* interpreter, int32_t n) { return pointer("tensor", interpreter, 1, n); }
int TfLiteInterpreterResizeInputTensor(void* interpreter, int32_t n, const int* sizes, int32_t rank) {
  return status("resize", interpreter, n, sizes, rank);
}
int TfLiteInterpreterAllocateTensors(void* interpreter) { return status("allocate", interpreter); }
int TfLiteInterpreterInvoke(void* interpreter) { return status("invoke", interpreter); }

int TfLiteTensorType(void* tensor) { return call("element_type", 0, number(tensor)); }
int32_t TfLiteTensorNumDims(void* tensor) { return integer("rank", tensor); }
int32_t TfLiteTensorDim(void* tensor, int32_t axis) { return integer("size", tensor, axis); }
size_t TfLiteTensorByteSize(void* tensor) { return call("byte_size", 0, number(tensor)); }
void* TfLiteTensorData(void* tensor) { return pointer("data", tensor); }
void* TfLiteTensorName(void* tensor) { return pointer("name", tensor); }
TfLiteQuantizationParams TfLiteTensorQuantizationParams(void* tensor) {
  TfLiteQuantizationParams result{};
  status("quantization", tensor, &result.scale, &result.zero_point);
  return result;
}
int TfLiteTensorCopyFromBuffer(void* tensor, const void* from, size_t size) {
  return status("write", tensor, from, size);
}
int TfLiteTensorCopyToBuffer(void* tensor, void* to, size_t size) { return status("read", tensor, to, size); }
}
#pragma GCC visibility pop
