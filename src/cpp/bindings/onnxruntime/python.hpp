// The way into Python from any thread, whether Python started it or not, and whether it holds the GIL or not.
#pragma once
#include <functional>

#include "bindings/conversions.hpp"

namespace pineon::ort {

// `work` is given the module `compat/onnxruntime/_c_sessions.py`. Python's exceptions come out as a Status.
void with_python(const std::function<void(py::handle module)>& work);

// Lets go of an object, unless Python has ended and taken it along.
struct ReleaseInPython {
  void operator()(PyObject* object) const;
};

}  // namespace pineon::ort
