#include "bindings/running.hpp"

#include <unistd.h>

namespace py = pybind11;
using namespace py::literals;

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

// The usual call: the planned shapes, in plain dense arrays. A small layer takes less time than checking that in
// Python would. Each method gives None if anything is unusual, and then nothing has been written.
class Shortcut {
 public:
  Shortcut(std::shared_ptr<PlanHandle> handle, const py::sequence& inputs, const py::sequence& outputs)
      : handle_(std::move(handle)), inputs_(ports(inputs)), outputs_(ports(outputs)) {}

  py::object run(py::handle inputs, py::handle out) const {
    if (!holds(inputs, inputs_) || !(out.is_none() || holds(out, outputs_))) return py::none();
    std::vector<py::object> held;  // another thread may change the dicts meanwhile
    std::vector<Buffer> buffers;
    held.reserve(inputs_.size()), buffers.reserve(inputs_.size() + outputs_.size());
    for (const Port& port : inputs_) {
      const py::object& array = held.emplace_back(item(inputs, port));
      if (!suits(array, port, kDense)) return py::none();
      buffers.push_back(buffer_of(array));
    }
    py::dict results;
    for (const Port& port : outputs_) {
      const py::object array = out.is_none() ? py::array(port.dtype, port.shape) : item(out, port);
      if (!can_fill(array, port, buffers)) return py::none();
      results[port.name] = array;
      buffers.push_back(buffer_of(array));
    }
    run_without_gil(*handle_->plan, buffers);
    return results;
  }

  // The caller has seen to the input's shape and dtype.
  py::object run_one(py::handle x, py::object out) const {
    if (!is_plain(x, kDense)) return py::none();
    const Port& port = outputs_.at(0);
    if (out.is_none()) out = py::array(port.dtype, port.shape);
    Buffer buffers[2] = {buffer_of(x)};
    if (!can_fill(out, port, {buffers, 1})) return py::none();
    buffers[1] = buffer_of(out);
    run_without_gil(*handle_->plan, buffers);
    return out;
  }

 private:
  using Api = py::detail::npy_api;
  static constexpr int kDense = Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_ALIGNED_;

  struct Port {
    py::object name;
    std::vector<py::ssize_t> shape;
    py::dtype dtype;
  };

  static std::vector<Port> ports(const py::sequence& triples) {
    std::vector<Port> converted;
    for (const py::sequence triple : triples) {
      Port& port = converted.emplace_back(Port{triple[0], {}, py::dtype::from_args(triple[2])});
      for (py::handle size : triple[1]) port.shape.push_back(size.cast<py::ssize_t>());
    }
    return converted;
  }

  static bool holds(py::handle dict, const std::vector<Port>& ports) {
    return PyDict_CheckExact(dict.ptr()) && PyDict_GET_SIZE(dict.ptr()) == std::ssize(ports);
  }

  static py::object item(py::handle dict, const Port& port) {
    return py::reinterpret_borrow<py::object>(PyDict_GetItem(dict.ptr(), port.name.ptr()));
  }

  static bool is_plain(py::handle array, int flags) {
    return array && Py_TYPE(array.ptr()) == Api::get().PyArray_Type_ && py::detail::check_flags(array.ptr(), flags);
  }

  static bool suits(py::handle array, const Port& port, int flags) {
    if (!is_plain(array, flags)) return false;
    const auto* fields = py::detail::array_proxy(array.ptr());
    return std::ranges::equal(std::span(fields->dimensions, fields->nd), port.shape) &&
           (fields->descr == port.dtype.ptr() || Api::get().PyArray_EquivTypes_(fields->descr, port.dtype.ptr()));
  }

  static Buffer buffer_of(py::handle object) {
    const auto array = py::reinterpret_borrow<py::array>(object);
    return {const_cast<void*>(array.data()), array.nbytes(), array.writeable()};
  }

  static bool can_fill(py::handle array, const Port& port, std::span<const Buffer> in_use) {
    if (!suits(array, port, kDense | Api::NPY_ARRAY_WRITEABLE_)) return false;
    const Buffer own = buffer_of(array);
    return std::ranges::none_of(in_use, [&](const Buffer& other) {
      const auto a = reinterpret_cast<uintptr_t>(own.data), b = reinterpret_cast<uintptr_t>(other.data);
      return a == b || (a < b + other.bytes && b < a + own.bytes);
    });
  }

  const std::shared_ptr<PlanHandle> handle_;
  const std::vector<Port> inputs_, outputs_;
};

}  // namespace

void run_without_gil(const Plan& plan, std::span<const Buffer> arguments, std::vector<double>* seconds) {
  PyThreadState* state = PyEval_SaveThread();
  const auto interrupted = [&state] {
    take_gil(state);
    const bool raised = PyErr_CheckSignals() != 0;
    state = PyEval_SaveThread();
    return raised;
  };
  bool finished;
  try {
    finished = plan.run(arguments, {interrupted, seconds});
  } catch (const std::exception&) {
    take_gil(state);
    throw;
  }
  take_gil(state);
  if (!finished) throw py::error_already_set();
}

void define_shortcut(py::module_& m) {
  py::class_<Shortcut>(m, "Shortcut", py::module_local())
      .def(py::init<std::shared_ptr<PlanHandle>, const py::sequence&, const py::sequence&>(), "plan"_a, "inputs"_a,
           "outputs"_a)
      .def("run", &Shortcut::run)
      .def("run_one", &Shortcut::run_one);
}

}  // namespace pineon
