// `Program`, `Fit` and `Workspaces` in Python.
#pragma once
#include "bindings/conversions.hpp"

namespace pineon {

void define_programs(py::module_& m);

}  // namespace pineon
