#include "bindings/data.hpp"

#include <cstring>

#include "pineon/cache.hpp"

namespace pineon {
namespace {

SharedEntry copied(py::handle array) {
  const py::array plain = dense(array);
  const std::span<const std::byte> bytes = bytes_of(plain);
  return std::make_shared<Entry>("", bytes.size(), [&](std::byte* to) { std::ranges::copy(bytes, to); });
}

void write(py::handle value, DataWriter& data);

void write_items(py::handle tuple_or_list, DataWriter& data) {
  for (Py_ssize_t n = 0, count = PySequence_Fast_GET_SIZE(tuple_or_list.ptr()); n < count; ++n)
    write(PySequence_Fast_GET_ITEM(tuple_or_list.ptr(), n), data);
}

// A free number says where the tape leaves it, unless guards have fixed it.
void write_free(py::handle number, DataWriter& data) {
  const py::object slot = number.attr("tape").attr("slot_if_free")(number);
  if (slot.is_none()) return write(number.attr("value"), data);
  is_a(number, "Dim") ? data.slot(slot.cast<uint32_t>()) : data.real_slot(slot.cast<uint32_t>());
}

void write_other(py::handle value, DataWriter& data) {
  if (is_a(value, "Dim") || is_a(value, "Real")) {
    write_free(value, data);
  } else if (py::isinstance<py::array>(value)) {
    const auto array = py::reinterpret_borrow<py::array>(value);
    data.array({to_dtype(array.dtype()), {array.shape(), array.shape() + array.ndim()}}, copied(array));
  } else if (py::isinstance<py::dtype>(value)) {
    data.dtype(to_dtype(value));
  } else if (PyIndex_Check(value.ptr())) {
    data.integer(value.cast<int64_t>());
  } else if (PyNumber_Check(value.ptr())) {
    data.real(value.cast<double>());
  } else if (py::isinstance<EntryHandle>(value)) {
    data.entry(value.cast<const EntryHandle&>().entry);
  } else if (py::isinstance<Data>(value)) {
    data.data(value.cast<const Data&>());
  } else if (PySequence_Check(value.ptr())) {
    write(py::tuple(py::reinterpret_borrow<py::object>(value)), data);
  } else {
    write(value(), data);
  }
}

void write(py::handle value, DataWriter& data) {
  PyObject* const object = value.ptr();
  if (PyLong_Check(object)) {
    const int64_t number = PyLong_AsLongLong(object);
    if (number == -1 && PyErr_Occurred()) throw py::error_already_set();
    data.integer(number);
  } else if (PyTuple_Check(object) && is_a(value, "TensorType")) {
    const py::tuple shape = py::reinterpret_borrow<py::object>(PyTuple_GET_ITEM(object, 0));
    write_items(shape, data.type(to_dtype(PyTuple_GET_ITEM(object, 1)), shape.size()));
  } else if (PyTuple_Check(object) || PyList_Check(object)) {
    write_items(value, data.list(PySequence_Fast_GET_SIZE(object)));
  } else if (PyUnicode_Check(object)) {
    PyUnicode_IS_ASCII(object)
        ? data.text({static_cast<const char*>(PyUnicode_DATA(object)), size_t(PyUnicode_GET_LENGTH(object))})
        : data.text(to_text(value));
  } else if (value.is_none()) {
    data.none();
  } else if (PyDict_Check(object)) {
    data.list(PyDict_GET_SIZE(object));
    for (auto [key, item] : py::reinterpret_borrow<py::dict>(value)) write(key, data.list(2)), write(item, data);
  } else if (PyBytes_Check(object)) {
    data.bytes({PyBytes_AS_STRING(object), size_t(PyBytes_GET_SIZE(object))});
  } else {
    write_other(value, data);
  }
}

py::object read(DataReader& data) {
  const DataReader::Nesting nesting(data);
  switch (data.next()) {
    case Tag::none:
      return data.skip(), py::none();
    case Tag::integer:
      return py::int_(data.integer());
    case Tag::real:
      return py::float_(data.real());
    case Tag::text:
      return from_text(data.text());
    case Tag::bytes:
      return py::bytes(data.bytes());
    case Tag::dtype:
      return py::reinterpret_borrow<py::object>(from_dtype(data.dtype()));
    case Tag::type:
      return from_type(data.fixed_type());
    case Tag::entry:
      return py::cast(EntryHandle{data.entry()});
    case Tag::array: {
      const auto [type, elements] = data.array();
      return array_at(type, elements->data(), elements, false);
    }
    case Tag::data:
      return py::cast(data.data());
    default:
      py::tuple items(data.list());
      for (size_t n = 0; n < items.size(); ++n) items[n] = read(data);
      return items;
  }
}

py::list handles(const Entries& entries) {
  py::list all;
  for (const SharedEntry& entry : entries) all.append(EntryHandle{entry});
  return all;
}

py::tuple read_cache(const py::bytes& folder) {
  const CacheEntry read = read_cache_entry(folder);
  py::list places;
  for (const auto& [file, offset, checksum] : read.places)
    places.append(py::make_tuple(from_text(file), offset, checksum));
  return py::make_tuple(read.contents, places);
}

}  // namespace

py::object from_data(const Data& data) {
  DataReader reader(data);
  return read(reader);
}

void define_data(py::module_& m) {
  py::class_<EntryHandle>(m, "Entry", py::module_local())
      .def(py::init([](py::handle array) { return EntryHandle{copied(array)}; }))
      .def_static(
          "borrowing",
          [](const py::array& array) {
            return EntryHandle{std::make_shared<Entry>("", bytes_of(array), std::make_shared<py::array>(array))};
          })
      .def_property_readonly("format", [](const EntryHandle& h) { return from_text(h.entry->format()); })
      .def_property_readonly("identity",
                             [](const EntryHandle& h) { return reinterpret_cast<uintptr_t>(h.entry.get()); })
      .def_property_readonly("bytes", [](const EntryHandle& h) {
        return array_at({DType::u8, {h.entry->size()}}, h.entry->data(), h.entry, false);
      });

  py::class_<Packings, std::shared_ptr<Packings>>(m, "Packings", py::module_local())
      .def(py::init([](const py::args& entries) {
        auto packings = std::make_shared<Packings>();
        for (py::handle each : entries) packings->entries.push_back(each.cast<const EntryHandle&>().entry);
        return packings;
      }))
      .def_property_readonly("entries", [](const Packings& packings) { return handles(packings.entries); })
      .def_readwrite("may_consume", &Packings::may_consume)
      .def_readonly("has_consumed", &Packings::has_consumed)
      .def_property_readonly("is_used",
                             [](const Packings& packings) {
                               return std::ranges::any_of(
                                   packings.entries, [](const SharedEntry& entry) { return entry.use_count() > 1; });
                             })
      .def("hold", [](Packings& packings, py::handle array) { hold(bytes_of(array), packings); });

  py::class_<Data>(m, "Data", py::module_local())
      .def(py::init([](py::handle value) {
        DataWriter data;
        write(value, data);
        return data.finish();
      }))
      .def("value", from_data)
      .def_property_readonly("bytes", [](const Data& data) { return py::bytes(data.bytes); })
      .def_property_readonly("entries", [](const Data& data) { return handles(data.entries); });

  m.def("checksum", [](py::handle array) { return checksum(bytes_of(array)); });
  m.def("give_back", [](py::handle array) { give_back(bytes_of(array)); });
  m.def("give_back_free_heap", give_back_free_heap);
  m.def("read_cache_entry", read_cache);
}

}  // namespace pineon
