// Python's values as the core's.
#pragma once
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "pineon/data.hpp"
#include "pineon/plan.hpp"

namespace pineon {

namespace py = pybind11;

struct OperatorHandle {
  std::shared_ptr<const Operator> op;
  const Operator::Traits& traits() const { return op->traits(); }
};

struct EntryHandle {
  SharedEntry entry;
};

template <class T>
std::vector<T> to_vector(py::handle sequence) {
  std::vector<T> values;
  for (py::handle value : sequence) values.push_back(value.cast<T>());
  return values;
}

// For the Python classes that the extension knows only by name, such as `Dim`.
inline bool is_a(py::handle value, std::string_view name) { return Py_TYPE(value.ptr())->tp_name == name; }

std::optional<DType> find_dtype(py::handle dtype);
DType to_dtype(py::handle dtype);
py::handle from_dtype(DType dtype);
py::tuple from_type(const TensorType& type);

// C-contiguous and aligned, by a copy if need be.
py::array dense(py::handle array);
std::span<const Index> shape_of(py::handle array);
Buffer to_buffer(py::handle array);
std::span<const std::byte> bytes_of(py::handle contiguous_array);

py::array new_array(DType dtype, std::span<const Index> shape);
// An array that keeps `owner`.
py::array array_at(const TensorType& type, const std::byte* data, std::shared_ptr<const void> owner, bool writable);

// Text that came from a file or a path may hold lone surrogates.
std::string to_text(py::handle text);
py::str from_text(std::string_view text);

// An operator's arguments. It reads a `Dim`'s value without pinning it, and keeps alive what its attributes point into.
class Arguments {
 public:
  std::vector<TensorType> types(const py::sequence& types);
  Attributes attributes(const py::dict& options);

 private:
  TensorType type(py::handle type);
  ArrayRef array(const py::array& given, bool is_weights);
  Attributes::Value value(py::handle value, bool is_weights);

  std::vector<py::array> held_;
};

}  // namespace pineon
