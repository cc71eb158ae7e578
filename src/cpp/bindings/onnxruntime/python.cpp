#include "bindings/onnxruntime/python.hpp"

#include "bindings/host.hpp"
#include "bindings/onnxruntime/functions.hpp"

namespace pineon::ort {
namespace {

void holding_gil(const std::function<void()>& work) {
  PyGILState_STATE state{};
  std::exception_ptr failure;
  try {
    state = PyGILState_Ensure();
    work();
  } catch (const Status&) {
    failure = std::current_exception();
  } catch (const py::error_already_set& error) {  // which must not outlast the GIL
    failure = std::make_exception_ptr(Status{Code::fail, error.what()});
  } catch (const std::exception&) {
    failure = std::current_exception();
  } catch (...) {
    wait_for_exit();
  }
  PyGILState_Release(state);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void with_python(const std::function<void(py::handle)>& work) {
  if (!Py_IsInitialized()) refuse("Python has ended", Code::fail);
  holding_gil([&] {
    const py::module_ module = py::module_::import("pineon.compat.onnxruntime._c_sessions");
    try {
      work(module);
    } catch (const py::error_already_set& error) {
      const py::tuple status = module.attr("status_of")(error.value());
      if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();  // it is raised again once we have returned
      refuse(to_text(status[1]), Code(status[0].cast<int>()));
    }
  });
}

void ReleaseInPython::operator()(PyObject* object) const {
  if (Py_IsInitialized()) holding_gil([object] { Py_DECREF(object); });
}

}  // namespace pineon::ort
