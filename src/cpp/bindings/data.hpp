// `Data`, `Entry`, `Packings` and the cache's reader in Python.
#pragma once
#include "bindings/conversions.hpp"

namespace pineon {

// Lists come back as tuples.
py::object from_data(const Data& data);

void define_data(py::module_& m);

}  // namespace pineon
