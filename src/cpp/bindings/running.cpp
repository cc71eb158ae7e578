#include "bindings/running.hpp"

#include <unistd.h>

namespace pineon {
namespace {

// At exit, Python ends a daemon thread by unwinding it from this call. Our callers' destructors would then touch
// Python objects without the GIL, so the thread waits here for the process to end.
void take_gil(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    for (;;) pause();
  }
}

// If so, its exception is set. Nobody has asked for checks unless their module is loaded.
bool caller_stopped() {
  PyObject* stopping = PyDict_GetItemString(PyImport_GetModuleDict(), "pineon.native.stopping");
  return stopping && !py::reinterpret_steal<py::object>(PyObject_CallMethod(stopping, "check", nullptr));
}

using Api = py::detail::npy_api;

}  // namespace

void run_without_gil(const Plan& plan, std::span<const Buffer> arguments, Workspaces* workspaces,
                     std::vector<double>* seconds) {
  PyThreadState* state = PyEval_SaveThread();
  const auto interrupted = [&state] {
    take_gil(state);
    const bool raised = PyErr_CheckSignals() != 0 || caller_stopped();
    state = PyEval_SaveThread();
    return raised;
  };
  bool finished;
  try {
    finished = plan.run(arguments, {interrupted, seconds, workspaces});
  } catch (const std::exception&) {
    take_gil(state);
    throw;
  }
  take_gil(state);
  if (!finished) throw py::error_already_set();
}

bool is_usual(py::handle array) {
  return array && Py_TYPE(array.ptr()) == Api::get().PyArray_Type_ &&
         py::detail::check_flags(array.ptr(), Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_ALIGNED_);
}

bool has_type(py::handle array, const py::dtype& dtype, std::span<const Index> shape) {
  const auto* fields = py::detail::array_proxy(array.ptr());
  return std::ranges::equal(std::span(fields->dimensions, fields->nd), shape) &&
         (fields->descr == dtype.ptr() || Api::get().PyArray_EquivTypes_(fields->descr, dtype.ptr()));
}

Buffer buffer_of(py::handle object) {
  const auto array = py::reinterpret_borrow<py::array>(object);
  return {const_cast<void*>(array.data()), array.nbytes(), array.writeable()};
}

bool can_fill(py::handle array, const py::dtype& dtype, std::span<const Index> shape, std::span<const Buffer> in_use) {
  if (!is_usual(array) || !has_type(array, dtype, shape)) return false;
  const Buffer own = buffer_of(array);
  return own.writable && std::ranges::none_of(in_use, [&](const Buffer& other) {
           const auto a = reinterpret_cast<uintptr_t>(own.data), b = reinterpret_cast<uintptr_t>(other.data);
           return a == b || (a < b + other.bytes && b < a + own.bytes);
         });
}

py::object run_one(const Plan& plan, Workspaces& workspaces, py::handle x, py::object out, const py::array& model) {
  if (!is_usual(x)) return py::none();
  const std::span<const Index> shape(model.shape(), model.ndim());
  if (out.is_none()) out = py::array(model.dtype(), py::array::ShapeContainer(shape.begin(), shape.end()));
  Buffer buffers[2] = {buffer_of(x)};
  if (!can_fill(out, model.dtype(), shape, {buffers, 1})) return py::none();
  buffers[1] = buffer_of(out);
  run_without_gil(plan, buffers, &workspaces);
  return out;
}

}  // namespace pineon
