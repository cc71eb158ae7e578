#include "bindings/host.hpp"

#include <unistd.h>

#include "bindings/data.hpp"

namespace pineon {
namespace {

// If so, its exception is set. Nobody has asked for checks unless their module is loaded.
bool caller_stopped() {
  PyObject* stopping = PyDict_GetItemString(PyImport_GetModuleDict(), "pineon.native.stopping");
  return stopping && !py::reinterpret_steal<py::object>(PyObject_CallMethod(stopping, "check", nullptr));
}

}  // namespace

std::optional<Data> CompilingHost::compile_with(py::handle compiler, const Request& request) {
  has_compiled_ = true;
  py::list path;
  for (const auto& [note, next] : request.path) path.append(py::make_tuple(*note, next));
  py::dict types;
  for (const auto& [name, value] : request.values) types[from_text(name)] = from_type(value->type);
  // Few values are wanted, and others may be large. They are copied, since a traceback may keep them, or this.
  const auto values =
      std::make_shared<std::map<std::string, const Value*>>(request.values.begin(), request.values.end());
  const py::cpp_function array_named([alive = std::weak_ptr(values)](py::handle name) {
    const auto values = alive.lock();
    const Value* value = values ? (*values)[to_text(name)] : nullptr;
    require(value && value->data, "a tensor's value is not known");
    const Value own = Value::copy_of(value->type, value->data);
    return array_at(own.type, own.data, own.block, false);
  });
  const py::object made =
      compiler.attr("compile")(from_data({std::string(request.root), {}}), path, types, array_named);
  return made.is_none() ? std::nullopt : std::optional(made.cast<Data>());
}

void wait_for_exit() {
  for (;;) pause();
}

void PythonHost::take_gil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    wait_for_exit();
  }
}

bool PythonHost::interrupted() {
  take_gil();
  const bool raised = PyErr_CheckSignals() != 0 || caller_stopped();
  state_ = PyEval_SaveThread();
  return raised;
}

std::optional<Data> PythonHost::compile(const Request& request) {
  take_gil();
  std::optional<Data> variant;
  std::exception_ptr failure;
  try {
    variant = compile_with(compiler_, request);
  } catch (py::error_already_set& error) {
    error.restore();
    failure = std::make_exception_ptr(Interrupted());
  } catch (const std::exception&) {
    failure = std::current_exception();
  } catch (...) {
    wait_for_exit();
  }
  state_ = PyEval_SaveThread();
  if (failure) std::rethrow_exception(failure);
  return variant;
}

}  // namespace pineon
