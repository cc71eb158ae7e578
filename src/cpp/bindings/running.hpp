// Running a plan from Python.
#pragma once
#include "bindings/conversions.hpp"

namespace pineon {

// Lets go of the GIL, and takes it now and then to look for Ctrl-C.
void run_without_gil(const Plan& plan, std::span<const Buffer> arguments, Workspaces* workspaces = nullptr,
                     std::vector<double>* seconds = nullptr);

// The usual call has plain dense arrays, and a small layer takes less time than checking that in Python would.
// So these check it here. Their callers give None if anything is unusual, and have then written nothing.
bool is_usual(py::handle array);
bool has_type(py::handle usual_array, const py::dtype& dtype, std::span<const Index> shape);
bool can_fill(py::handle array, const py::dtype& dtype, std::span<const Index> shape, std::span<const Buffer> in_use);
Buffer buffer_of(py::handle usual_array);

// For a plan of one input, whose type the caller has seen to, and one output, which is like `model`.
py::object run_one(const Plan& plan, Workspaces& workspaces, py::handle x, py::object out, const py::array& model);

}  // namespace pineon
