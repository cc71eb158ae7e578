#include "bindings/conversions.hpp"

namespace pineon {
namespace {

using Api = py::detail::npy_api;
constexpr int kDTypes = int(DType::boolean) + 1;

int64_t to_integer(py::handle number) {
  return is_a(number, "Dim") ? number.attr("value").cast<int64_t>() : number.cast<int64_t>();
}

// pybind11's constructor would allocate the shape and the strides first.
py::array make_array(DType dtype, std::span<const Index> shape, const void* data, int flags) {
  PyObject* array =
      Api::get().PyArray_NewFromDescr_(Api::get().PyArray_Type_, from_dtype(dtype).inc_ref().ptr(), shape.size(),
                                       shape.data(), nullptr, const_cast<void*>(data), flags, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(array);
}

}  // namespace

py::handle from_dtype(DType dtype) {
  static py::handle dtypes[kDTypes];  // guarded by the GIL
  py::handle& known = dtypes[int(dtype)];
  return known ? known : known = py::dtype(name_of(dtype)).release();
}

std::optional<DType> find_dtype(py::handle given) {
  constexpr std::string_view kinds = "fffiuiuiuiub";  // in the order of DType
  const auto dtype = py::reinterpret_borrow<py::dtype>(given);
  if (dtype.byteorder() == '>') return {};
  const char kind = dtype.kind();
  const Index size = dtype.itemsize();
  for (int n = 0; n < kDTypes; ++n)
    if (kinds[n] == kind && size_of(DType(n)) == size) return DType(n);
  return {};
}

DType to_dtype(py::handle given) {
  const py::dtype dtype = py::dtype::from_args(py::reinterpret_borrow<py::object>(given));
  if (const std::optional<DType> found = find_dtype(dtype)) return *found;
  throw std::invalid_argument("no kernel takes dtype " + std::string(py::str(dtype)));
}

py::tuple from_type(const TensorType& type) {
  py::tuple shape(type.shape.size());
  for (size_t axis = 0; axis < type.shape.size(); ++axis) shape[axis] = type.shape[axis];
  return py::make_tuple(shape, from_dtype(type.dtype));
}

py::array dense(py::handle array) {
  py::array result = py::array::ensure(array, int{py::array::c_style} | Api::NPY_ARRAY_ALIGNED_);
  if (!result) throw std::bad_alloc();
  return result;
}

std::span<const Index> shape_of(py::handle array) {
  const auto* fields = py::detail::array_proxy(array.ptr());
  return {fields->dimensions, size_t(fields->nd)};
}

Buffer to_buffer(py::handle object) {
  require(py::isinstance<py::array>(object), "an argument is not an array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  require(array.flags() & py::array::c_style, "an argument is not contiguous");
  return {const_cast<void*>(array.data()), array.nbytes(), array.writeable()};
}

std::span<const std::byte> bytes_of(py::handle array) {
  const Buffer buffer = to_buffer(array);
  return {static_cast<const std::byte*>(buffer.data), size_t(buffer.bytes)};
}

py::array new_array(DType dtype, std::span<const Index> shape) { return make_array(dtype, shape, nullptr, 0); }

py::array array_at(const TensorType& type, const std::byte* data, std::shared_ptr<const void> owner, bool writable) {
  using Owner = std::shared_ptr<const void>;
  py::array array = make_array(type.dtype, type.shape, data, writable ? Api::NPY_ARRAY_WRITEABLE_ : 0);
  py::capsule base(new Owner(std::move(owner)), [](void* kept) { delete static_cast<Owner*>(kept); });
  if (Api::get().PyArray_SetBaseObject_(array.ptr(), base.release().ptr())) throw py::error_already_set();
  return array;
}

std::string to_text(py::handle text) {
  const auto bytes = py::reinterpret_steal<py::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass"));
  if (!bytes) throw py::error_already_set();
  return bytes;
}

py::str from_text(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogatepass");
  if (!decoded) PyErr_Clear(), decoded = PyUnicode_DecodeUTF8(text.data(), text.size(), "replace");  // from a cache
  if (!decoded) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

TensorType Arguments::type(py::handle type) {
  const auto [shape, dtype] = type.cast<std::pair<py::object, py::object>>();
  TensorType converted{to_dtype(dtype), {}};
  for (py::handle size : shape) {
    const int64_t number = to_integer(size);
    if (converted.shape.emplace_back(number) != number) throw std::bad_alloc();
  }
  return converted;
}

std::vector<TensorType> Arguments::types(const py::sequence& types) {
  std::vector<TensorType> converted;
  for (py::handle each : types) converted.push_back(type(each));
  return converted;
}

ArrayRef Arguments::array(const py::array& given, bool is_weights) {
  const bool stays = is_weights && given.ndim() == 2 && given.flags() & (int{py::array::c_style} | py::array::f_style);
  const py::array& array = held_.emplace_back(stays ? given : dense(given));
  return {{to_dtype(array.dtype()), {array.shape(), array.shape() + array.ndim()}},
          array.data(),
          !(array.flags() & py::array::c_style)};
}

Attributes::Value Arguments::value(py::handle value, bool is_weights) {
  const auto is_integer = [](py::handle item) { return PyIndex_Check(item.ptr()) != 0; };
  if (py::isinstance<py::str>(value)) return value.cast<std::string>();
  if (py::isinstance<py::array>(value)) return array(py::reinterpret_borrow<py::array>(value), is_weights);
  if (is_integer(value)) return to_integer(value);
  if (is_a(value, "Real")) return value.attr("value").cast<double>();
  if (is_a(value, "TensorType")) return ArrayRef{type(value)};
  if (PySequence_Check(value.ptr())) {
    if (!std::all_of(value.begin(), value.end(), is_integer)) return to_vector<double>(value);
    std::vector<int64_t> numbers;
    for (py::handle item : value) numbers.push_back(to_integer(item));
    return numbers;
  }
  if (PyNumber_Check(value.ptr())) return value.cast<double>();
  if (py::isinstance<OperatorHandle>(value)) return value.cast<OperatorHandle>().op;
  if (py::isinstance<EntryHandle>(value)) return value.cast<EntryHandle>().entry;
  return value.cast<std::shared_ptr<Packings>>();
}

Attributes Arguments::attributes(const py::dict& options) {
  Attributes attributes;
  for (auto [key, option] : options) {
    if (option.is_none()) continue;
    const auto name = key.cast<std::string>();
    attributes.set(name, value(option, name == "weights"));
  }
  return attributes;
}

}  // namespace pineon
