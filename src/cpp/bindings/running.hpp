// Running a plan from Python.
#pragma once
#include <pybind11/numpy.h>

#include "pineon/plan.hpp"

namespace pineon {

struct PlanHandle {
  std::vector<pybind11::array> constants;
  std::unique_ptr<Plan> plan;
};

// Lets go of the GIL, and takes it now and then to look for Ctrl-C.
void run_without_gil(const Plan& plan, std::span<const Buffer> arguments, std::vector<double>* seconds = nullptr);

void define_shortcut(pybind11::module_& m);

}  // namespace pineon
