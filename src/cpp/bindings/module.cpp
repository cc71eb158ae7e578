// The whole Python boundary. Operators are made by name, so adding one changes nothing here.
#include <set>

#include "bindings/data.hpp"
#include "bindings/host.hpp"
#include "bindings/onnxruntime/functions.hpp"
#include "bindings/sessions.hpp"
#include "cpu/cores.hpp"
#include "cpu/tuning.hpp"
#include "operators/resize/taps.hpp"
#include "pineon/schedule.hpp"

using namespace pybind11::literals;

namespace pineon {
namespace {

struct PlanHandle {
  std::vector<py::array> constants;
  std::unique_ptr<Plan> plan;
};

std::set<const Kernel*> planned_kernels;  // guarded by the GIL

OperatorHandle new_operator(const std::string& name, const py::sequence& inputs, const py::sequence& outputs,
                            const py::dict& options) {
  Arguments arguments;
  OperatorHandle handle{
      make_operator(name, {arguments.types(inputs), arguments.types(outputs)}, arguments.attributes(options))};
  planned_kernels.insert(handle.traits().kernels.begin(), handle.traits().kernels.end());
  return handle;
}

py::list from_types(const std::vector<TensorType>& types) {
  py::list converted;
  for (const TensorType& type : types) converted.append(from_type(type));
  return converted;
}

const Packer& packer_of(const OperatorHandle& handle) {
  const auto* packer = dynamic_cast<const Packer*>(handle.op.get());
  require(packer, "this operator has no weights");
  return *packer;
}

py::array unpack(const OperatorHandle& handle, const std::string& name) {
  const Packer& packer = packer_of(handle);
  const TensorType type = packer.unpacked_type(name);
  py::array array = new_array(type.dtype, type.shape);
  for (Index row = 0; row < type.width(); ++row)
    packer.unpack(name, row, static_cast<std::byte*>(array.mutable_data()) + row * type.pixel_bytes());
  return array;
}

py::tuple tabulate(Index inputs, const py::array_t<double, py::array::c_style | py::array::forcecast>& at,
                   bool is_linear) {
  require(inputs > 0 && inputs <= INT32_MAX, "an axis is empty or too long");
  const Taps taps = (is_linear ? linear_taps : picked_taps)(inputs, {at.data(), size_t(at.size())});
  const std::vector<Index> shape{taps.outputs, taps.count};
  return py::make_tuple(py::array(shape, taps.indices.data()), py::array(shape, taps.weights.data()));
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

std::shared_ptr<PlanHandle> new_plan(const py::sequence& steps, size_t arguments, const py::sequence& constants,
                                     std::vector<Index> offsets, Index arena_bytes, int64_t threads) {
  auto handle = std::make_shared<PlanHandle>();
  Storage storage{arguments, {}, std::move(offsets), arena_bytes};
  for (py::handle constant : constants)
    storage.constants.push_back(to_buffer(handle->constants.emplace_back(dense(constant))));
  handle->plan = std::make_unique<Plan>(to_steps(steps), std::move(storage), std::min<int64_t>(threads, INT_MAX));
  return handle;
}

void run(const PlanHandle& handle, const py::args& arguments) {
  std::vector<Buffer> buffers;
  buffers.reserve(arguments.size());
  for (py::handle argument : arguments) buffers.push_back(to_buffer(argument));
  const auto finishes = [&] {
    PythonHost host(py::handle{});
    return handle.plan->run(buffers, {[&] { return host.interrupted(); }});
  };
  if (!finishes()) throw py::error_already_set();
}

py::tuple describe(const Cpu& machine) { return py::make_tuple(name_of(machine.isa), machine.core->name); }

template <class T>
auto trait(T Operator::Traits::* member) {
  return [member](const OperatorHandle& handle) { return handle.traits().*member; };
}

void define(py::module_& m) {
  static const py::handle fault_type = py::exception<RunFault>(m, "RunFault").release();
  static const py::handle needed_type = py::exception<WeightsNeeded>(m, "WeightsNeeded").release();
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const RunFault& fault) {
      py::set_error(fault_type, py::make_tuple(fault.step, fault.what(), fault.value, fault.limit));
    } catch (const WeightsNeeded&) {
      PyErr_SetNone(needed_type.ptr());
    } catch (const std::length_error&) {
      PyErr_NoMemory();
    } catch (const std::out_of_range& missing) {
      py::set_error(PyExc_ValueError, missing.what());
    }
  });

  define_data(m);
  m.def("plans_made", plans_made);

  using Traits = Operator::Traits;
  py::class_<OperatorHandle>(m, "Operator", py::module_local(), py::dynamic_attr())
      .def(py::init(&new_operator), "name"_a, "inputs"_a, "outputs"_a, "attributes"_a)
      .def_property_readonly("inputs", [](const OperatorHandle& h) { return from_types(h.op->signature().inputs); })
      .def_property_readonly("outputs", [](const OperatorHandle& h) { return from_types(h.op->signature().outputs); })
      .def_property_readonly("packed", [](const OperatorHandle& h) { return EntryHandle{packer_of(h).packed()}; })
      .def_property_readonly("recall", [](const OperatorHandle& h) { return int(packer_of(h).recall()); })
      .def_property_readonly("rows", trait(&Traits::rows))
      .def_property_readonly("strided", trait(&Traits::strided))
      .def_property_readonly("banded", trait(&Traits::banded))
      .def_property_readonly("scratch_bytes", trait(&Traits::scratch_bytes))
      .def_property_readonly("weight_bytes", trait(&Traits::weight_bytes))
      .def_property_readonly("cycles", trait(&Traits::cycles))
      .def_property_readonly("multiply_adds", trait(&Traits::multiply_adds))
      .def_property_readonly("kernels", [](const OperatorHandle& h) { return names(h.traits().kernels); })
      .def("unpack", unpack)
      .def("input_rows", [](const OperatorHandle& h, size_t input, Index begin, Index end) {
        require(input < h.op->signature().inputs.size() && 0 <= begin && begin < end && end <= h.traits().rows,
                "no such input or rows");
        const Range rows = h.op->input_rows(input, {begin, end});
        return std::pair(rows.begin, rows.end);
      });

  py::class_<PlanHandle, std::shared_ptr<PlanHandle>>(m, "Plan", py::module_local())
      .def(py::init(&new_plan), "steps"_a, "arguments"_a, "constants"_a, "arena_offsets"_a, "arena_bytes"_a,
           "threads"_a)
      .def("run", &run);
  define_sessions(m);
  m.def("onnxruntime_functions", [] {
    py::dict addresses;
    for (const auto& [name, address] : ort::served_functions()) addresses[name] = reinterpret_cast<uintptr_t>(address);
    return addresses;
  });

  m.def("taps", tabulate);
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
  m.def("cut_of", [](const OperatorHandle& h) {
    const Cut cut = cut_of(*h.op);
    return py::make_tuple(cut.strips, cut.slabs, cut.bands);
  });

  m.def("cpu", [] { return describe(cpu()); });
  m.def("detected_cpu", [] { return describe(detected_cpu()); });
  m.def("assume_cpu", assume_cpu);
  m.def("cores", [] {
    py::dict in_order;
    for (const Core& core : kCores) in_order[core.name] = core.is_in_order;
    return in_order;
  });
  m.def("little_cores", little_cores);
  m.def("survey_cores", [](const std::string& root) {
    const auto [big, little] = survey_cores(cpu().isa, root);
    return py::make_tuple(big.core->name, py::make_tuple(big.l1_bytes, big.own_l2_bytes, big.shared_cache_bytes),
                          little);
  });
  m.def("cache_sizes", [] { return py::make_tuple(cpu().l1_bytes, cpu().own_l2_bytes, cpu().shared_cache_bytes); });
  m.def("kernels", [] { return names(all_kernels()); });
  m.def("usable_kernels", [] {
    std::vector<const Kernel*> kernels = all_kernels();
    std::erase_if(kernels, [](const Kernel* kernel) { return !is_usable(*kernel); });
    return names(kernels);
  });
  m.def("planned_kernels", [] { return names(planned_kernels); });
}

}  // namespace
}  // namespace pineon

PYBIND11_MODULE(_native, m) { pineon::define(m); }
