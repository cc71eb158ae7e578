#include "bindings/conversions.hpp"

namespace pineon {

DType to_dtype(const py::dtype& dtype) {
  constexpr std::string_view kinds = "fffiuiuiuiub";  // in the order of DType
  for (size_t n = 0; n < kinds.size(); ++n)
    if (kinds[n] == dtype.kind() && size_of(DType(n)) == dtype.itemsize() && dtype.byteorder() != '>') return DType(n);
  throw std::invalid_argument("no kernel takes dtype " + std::string(py::str(dtype)));
}

py::list from_types(const std::vector<TensorType>& types) {
  py::list converted;
  for (const TensorType& type : types)
    converted.append(py::make_tuple(py::tuple(py::cast(type.shape)), name_of(type.dtype)));
  return converted;
}

py::array dense(py::handle array) {
  py::array result = py::array::ensure(array, int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_);
  if (!result) throw std::bad_alloc();
  return result;
}

Buffer to_buffer(py::handle object) {
  require(py::isinstance<py::array>(object), "an argument is not an array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  require(array.flags() & py::array::c_style, "an argument is not contiguous");
  return {const_cast<void*>(array.data()), array.nbytes(), array.writeable()};
}

int64_t Arguments::integer(py::handle number) {
  if (std::string_view(Py_TYPE(number.ptr())->tp_name) != "Dim") return number.cast<int64_t>();
  met_dim_ = true;
  return number.attr("value").cast<int64_t>();
}

std::vector<TensorType> Arguments::types(const py::sequence& types) {
  std::vector<TensorType> converted;
  for (py::handle type : types) {
    const auto [shape, dtype] = type.cast<std::pair<py::object, py::object>>();
    TensorType& added = converted.emplace_back(TensorType{to_dtype(py::dtype::from_args(dtype)), {}});
    for (py::handle size : shape) {
      const int64_t number = integer(size);
      if (added.shape.emplace_back(number) != number) throw std::bad_alloc();
    }
  }
  return converted;
}

Attributes::Value Arguments::value(py::handle value, bool may_be_unaligned) {
  const auto is_integer = [](py::handle item) { return PyIndex_Check(item.ptr()) != 0; };
  if (py::isinstance<py::str>(value)) return value.cast<std::string>();
  if (py::isinstance<py::array>(value)) {
    const auto given = py::reinterpret_borrow<py::array>(value);
    const py::array& array =
        held_.emplace_back(may_be_unaligned && given.flags() & py::array::c_style ? given : dense(value));
    return ArrayRef{{to_dtype(array.dtype()), {array.shape(), array.shape() + array.ndim()}}, array.data()};
  }
  if (is_integer(value)) return integer(value);
  if (PySequence_Check(value.ptr())) {
    if (!std::all_of(value.begin(), value.end(), is_integer)) return to_vector<double>(value);
    std::vector<int64_t> numbers;
    for (py::handle item : value) numbers.push_back(integer(item));
    return numbers;
  }
  if (PyNumber_Check(value.ptr())) return value.cast<double>();
  return value.cast<std::shared_ptr<WeightCache>>();
}

Attributes Arguments::attributes(const py::dict& options) {
  const bool has_matrix = options.contains("weights_as") && !options["weights_as"].is_none();
  Attributes attributes;
  for (auto [key, option] : options) {
    const auto name = key.cast<std::string>();
    if (!option.is_none()) attributes.set(name, value(option, has_matrix && name == "weights"));
  }
  return attributes;
}

}  // namespace pineon
