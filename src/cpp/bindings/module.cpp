// The whole Python boundary. Operators are made by name, so adding one changes nothing here.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <set>

#include "bindings/running.hpp"
#include "pineon/schedule.hpp"
#include "runtime/cores.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace pineon {
namespace {

DType to_dtype(const py::dtype& dtype) {
  constexpr std::string_view kinds = "fffiuiuiuiub";  // in the order of DType
  for (size_t n = 0; n < kinds.size(); ++n)
    if (kinds[n] == dtype.kind() && size_of(DType(n)) == dtype.itemsize() && dtype.byteorder() != '>') return DType(n);
  throw std::invalid_argument("no kernel takes dtype " + std::string(py::str(dtype)));
}

template <class T>
std::vector<T> to_vector(py::handle sequence) {
  std::vector<T> values;
  for (py::handle value : sequence) values.push_back(value.cast<T>());
  return values;
}

std::vector<TensorType> to_types(const py::sequence& types) {
  std::vector<TensorType> converted;
  for (py::handle type : types) {
    const auto [shape, dtype] = type.cast<std::pair<py::object, py::object>>();
    converted.push_back({to_dtype(py::dtype::from_args(dtype)), to_vector<Index>(shape)});
  }
  return converted;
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

// `held` keeps alive the dense copies that the attribute points into.
Attributes::Value to_value(py::handle value, std::vector<py::array>& held) {
  const auto is_integer = [](py::handle item) { return PyIndex_Check(item.ptr()) != 0; };
  if (py::isinstance<py::str>(value)) return value.cast<std::string>();
  if (py::isinstance<py::array>(value)) {
    const py::array& array = held.emplace_back(dense(value));
    return ArrayRef{{to_dtype(array.dtype()), {array.shape(), array.shape() + array.ndim()}}, array.data()};
  }
  if (is_integer(value)) return value.cast<int64_t>();
  if (PySequence_Check(value.ptr())) {
    if (std::all_of(value.begin(), value.end(), is_integer)) return to_vector<int64_t>(value);
    return to_vector<double>(value);
  }
  if (PyNumber_Check(value.ptr())) return value.cast<double>();
  return value.cast<std::shared_ptr<WeightCache>>();
}

std::set<const Kernel*> planned_kernels;  // guarded by the GIL

struct OperatorHandle {
  std::shared_ptr<const Operator> op;
  const Operator::Traits& traits() const { return op->traits(); }
};

OperatorHandle new_operator(const std::string& name, const py::sequence& inputs, const py::sequence& outputs,
                            const py::dict& options) {
  std::vector<py::array> held;
  Attributes attributes;
  for (auto [key, value] : options)
    if (!value.is_none()) attributes.set(key.cast<std::string>(), to_value(value, held));
  OperatorHandle handle{make_operator(name, {to_types(inputs), to_types(outputs)}, attributes)};
  planned_kernels.insert(handle.traits().kernels.begin(), handle.traits().kernels.end());
  return handle;
}

template <class Kernels>
std::vector<std::string> names(const Kernels& kernels) {
  std::vector<std::string> found;
  for (const Kernel* kernel : kernels) found.push_back(name_of(*kernel));
  return found;
}

std::vector<Operand> to_operands(py::handle operands) {
  std::vector<Operand> converted;
  for (auto [buffer, offset, stride] : to_vector<std::tuple<size_t, Index, Index>>(operands))
    converted.push_back({buffer, offset, stride});
  return converted;
}

std::vector<Step> to_steps(const py::sequence& steps) {
  std::vector<Step> converted;
  for (auto [handle, inputs, outputs] : to_vector<std::tuple<OperatorHandle, py::object, py::object>>(steps))
    converted.push_back({handle.op, to_operands(inputs), to_operands(outputs)});
  return converted;
}

py::tuple from_step(const Step& step) {
  const auto operands = [](const std::vector<Operand>& own) {
    py::list converted;
    for (const Operand& operand : own)
      converted.append(py::make_tuple(operand.buffer, operand.offset, operand.pixel_stride));
    return converted;
  };
  return py::make_tuple(OperatorHandle{step.op}, operands(step.inputs), operands(step.outputs));
}

Buffer to_buffer(py::handle object) {
  require(py::isinstance<py::array>(object), "an argument is not an array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  require(array.flags() & py::array::c_style, "an argument is not contiguous");
  return {const_cast<void*>(array.data()), array.nbytes(), array.writeable()};
}

std::shared_ptr<PlanHandle> new_plan(const py::sequence& steps, size_t arguments, const py::sequence& constants,
                                     std::vector<Index> offsets, Index arena_bytes, int64_t threads) {
  auto handle = std::make_shared<PlanHandle>();
  Storage storage{arguments, {}, std::move(offsets), arena_bytes};
  for (py::handle constant : constants)
    storage.constants.push_back(to_buffer(handle->constants.emplace_back(dense(constant))));
  handle->plan = std::make_unique<Plan>(to_steps(steps), std::move(storage), std::min<int64_t>(threads, INT_MAX));
  return handle;
}

void run(const PlanHandle& handle, const py::args& arguments, std::vector<double>* seconds) {
  std::vector<Buffer> buffers;
  buffers.reserve(arguments.size());
  for (py::handle argument : arguments) buffers.push_back(to_buffer(argument));
  run_without_gil(*handle.plan, buffers, seconds);
}

template <class Enum>
Enum named(std::string_view name, Enum last) {
  for (int n = 0; n <= static_cast<int>(last); ++n)
    if (name == name_of(Enum(n))) return Enum(n);
  throw std::invalid_argument("unknown name " + std::string(name));
}

py::tuple describe(const Cpu& machine) { return py::make_tuple(name_of(machine.isa), name_of(machine.core)); }

template <class T>
auto trait(T Operator::Traits::* member) {
  return [member](const OperatorHandle& handle) { return handle.traits().*member; };
}

void define(py::module_& m) {
  static const py::handle fault_type = py::exception<RunFault>(m, "RunFault").release();
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const RunFault& fault) {
      py::set_error(fault_type, py::make_tuple(fault.step, fault.what(), fault.value, fault.limit));
    } catch (const std::length_error&) {
      PyErr_NoMemory();
    } catch (const std::out_of_range& missing) {
      py::set_error(PyExc_ValueError, missing.what());
    }
  });

  py::class_<WeightCache, std::shared_ptr<WeightCache>>(m, "WeightCache", py::module_local()).def(py::init());

  using Traits = Operator::Traits;
  py::class_<OperatorHandle>(m, "Operator", py::module_local())
      .def(py::init(&new_operator), "name"_a, "inputs"_a, "outputs"_a, "attributes"_a)
      .def_property_readonly("inputs", [](const OperatorHandle& h) { return from_types(h.op->signature().inputs); })
      .def_property_readonly("outputs", [](const OperatorHandle& h) { return from_types(h.op->signature().outputs); })
      .def_property_readonly("rows", trait(&Traits::rows))
      .def_property_readonly("strided", trait(&Traits::strided))
      .def_property_readonly("banded", trait(&Traits::banded))
      .def_property_readonly("scratch_bytes", trait(&Traits::scratch_bytes))
      .def_property_readonly("weight_bytes", trait(&Traits::weight_bytes))
      .def_property_readonly("cycles", trait(&Traits::cycles))
      .def_property_readonly("multiply_adds", trait(&Traits::multiply_adds))
      .def_property_readonly("kernels", [](const OperatorHandle& h) { return names(h.traits().kernels); })
      .def("input_rows", [](const OperatorHandle& h, size_t input, Index begin, Index end) {
        require(input < h.op->signature().inputs.size() && 0 <= begin && begin < end && end <= h.traits().rows,
                "no such input or rows");
        const Range rows = h.op->input_rows(input, {begin, end});
        return std::pair(rows.begin, rows.end);
      });

  py::class_<PlanHandle, std::shared_ptr<PlanHandle>>(m, "Plan", py::module_local())
      .def(py::init(&new_plan), "steps"_a, "arguments"_a, "constants"_a, "arena_offsets"_a, "arena_bytes"_a,
           "threads"_a)
      .def("run", [](const PlanHandle& plan, const py::args& arguments) { run(plan, arguments, nullptr); })
      .def("profile", [](const PlanHandle& plan, const py::args& arguments) {
        std::vector<double> seconds;
        run(plan, arguments, &seconds);
        return seconds;
      });
  define_shortcut(m);

  m.def("fuse_chains", [](const py::sequence& steps, const py::object& keep, int64_t threads) {
    py::list schedule;
    for (const ScheduledStep& own :
         fuse_chains(to_steps(steps), to_vector<size_t>(keep), std::min<int64_t>(threads, INT_MAX)))
      schedule.append(py::make_tuple(own.covers.size() > 1 ? py::object(from_step(own.step)) : py::none(),
                                     own.covers.begin, own.covers.end));
    return schedule;
  });
  m.def("fuse_chain", [](const py::sequence& steps, Index band_rows, bool slabs, Index strips) {
    return from_step(fuse_chain(to_steps(steps), band_rows, slabs, strips));
  });

  m.def("cpu", [] { return describe(cpu()); });
  m.def("detected_cpu", [] { return describe(detected_cpu()); });
  m.def("assume_cpu", [](const std::string& isa, const std::string& core) {
    assume_cpu(named(isa, Isa::neon_v82), named(core, Core::cortex_a76));
  });
  m.def("little_cores", little_cores);
  m.def("survey_cores", [](const std::string& root) {
    const auto [big, little] = survey_cores(cpu().isa, root);
    return py::make_tuple(name_of(big.core), py::make_tuple(big.l1_bytes, big.own_l2_bytes, big.shared_cache_bytes),
                          little);
  });
  m.def("cache_share", cache_share);
  m.def("kernels", [] { return names(all_kernels()); });
  m.def("planned_kernels", [] { return names(planned_kernels); });
}

}  // namespace
}  // namespace pineon

PYBIND11_MODULE(_native, m) { pineon::define(m); }
