// `Model`, `Session` and `Workspaces` in Python.
#pragma once
#include "bindings/conversions.hpp"
#include "pineon/session.hpp"

namespace pineon {

// It lasts as long as Python's `Session` does.
Session& session_of(py::handle session);

void define_sessions(py::module_& m);

}  // namespace pineon
