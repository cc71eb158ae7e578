// Python's values as the core's.
#pragma once
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "pineon/plan.hpp"

namespace pineon {

namespace py = pybind11;

struct OperatorHandle {
  std::shared_ptr<const Operator> op;
  bool follows_sizes = false;  // it was given a `Dim`
  const Operator::Traits& traits() const { return op->traits(); }
};

template <class T>
std::vector<T> to_vector(py::handle sequence) {
  std::vector<T> values;
  for (py::handle value : sequence) values.push_back(value.cast<T>());
  return values;
}

DType to_dtype(const py::dtype& dtype);
py::list from_types(const std::vector<TensorType>& types);

// C-contiguous and aligned, by a copy if need be.
py::array dense(py::handle array);
Buffer to_buffer(py::handle array);

// An operator's arguments. It reads a `Dim`'s value without pinning it, and keeps alive what its attributes point into.
class Arguments {
 public:
  std::vector<TensorType> types(const py::sequence& types);
  Attributes attributes(const py::dict& options);
  bool met_dim() const { return met_dim_; }

 private:
  int64_t integer(py::handle number);
  Attributes::Value value(py::handle value, bool may_be_unaligned);

  std::vector<py::array> held_;
  bool met_dim_ = false;
};

}  // namespace pineon
