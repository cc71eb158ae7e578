// `Model`, `Session` and `Workspaces` in Python.
#pragma once
#include "bindings/conversions.hpp"

namespace pineon {

void define_sessions(py::module_& m);

}  // namespace pineon
