#include "bindings/programs.hpp"

#include "bindings/running.hpp"
#include "pineon/program.hpp"

namespace pineon {
namespace {

struct Port {
  py::object name;
  py::dtype dtype;
  std::vector<Index> shape;  // of an input: -1 where the size is a symbol
  bool valued = false;       // each of its elements is a symbol too
};

SlotType to_slot_type(py::handle type) {
  const auto [shape, dtype] = type.cast<std::pair<py::object, py::dtype>>();
  return {to_dtype(dtype), to_vector<Slot>(shape)};
}

std::vector<SlotType> to_slot_types(py::handle types) {
  std::vector<SlotType> converted;
  for (py::handle type : types) converted.push_back(to_slot_type(type));
  return converted;
}

std::vector<SlotOperand> to_slot_operands(py::handle operands) {
  std::vector<SlotOperand> converted;
  for (py::handle operand : operands) {
    const auto fields = to_vector<Slot>(operand);
    converted.push_back({fields.at(0), fields.at(1), fields.at(2), fields.at(3)});
  }
  return converted;
}

Tape to_tape(py::handle instructions, py::handle guards) {
  Tape tape;
  for (py::handle instruction : instructions) {
    const auto fields = to_vector<int64_t>(instruction);
    tape.instructions.push_back({Tape::Code(fields.at(0)), fields.at(1), fields.at(2)});
  }
  for (py::handle guard : guards) {
    const auto fields = to_vector<int64_t>(guard);
    tape.guards.push_back({Slot(fields.at(0)), fields.at(1), fields.at(2), fields.at(3) != 0});
  }
  return tape;
}

class ProgramHandle {
 public:
  ProgramHandle(const py::dict& parts) : program_(to_parts(parts)) {}

  void allow(double memory, double scratch, double multiply_adds, double work) {
    program_.allow({memory, scratch, multiply_adds, work});
  }

  // Only the shapes of the arrays are read, and the elements of the valued ones, which must be dense.
  std::shared_ptr<const Fit> fit(std::span<const py::object> inputs) {
    require(inputs.size() == inputs_.size(), "a program was given the wrong number of inputs");
    std::vector<int64_t> symbols;
    for (size_t n = 0; n < inputs.size(); ++n) {
      if (!py::isinstance<py::array>(inputs[n])) return nullptr;
      const auto array = py::reinterpret_borrow<py::array>(inputs[n]);
      const Port& port = inputs_[n];
      if (array.ndim() != std::ssize(port.shape) || !has_type(array, port.dtype, {array.shape(), port.shape.size()}))
        return nullptr;
      for (size_t axis = 0; axis < port.shape.size(); ++axis) {
        if (port.shape[axis] < 0) symbols.push_back(array.shape()[axis]);
        if (port.shape[axis] >= 0 && port.shape[axis] != array.shape()[axis]) return nullptr;
      }
      if (!port.valued) continue;
      require(is_usual(array) && array.itemsize() >= 4, "a valued input must be dense, and int32 or int64");
      for (py::ssize_t k = 0; k < array.size(); ++k)
        symbols.push_back(array.itemsize() == 8 ? static_cast<const int64_t*>(array.data())[k]
                                                : static_cast<const int32_t*>(array.data())[k]);
    }
    return program_.fit(symbols);
  }

  // `keys` maps some inputs and outputs to entries of `state`, which changes only once the run has succeeded.
  py::object run(py::handle inputs, py::handle out, Workspaces& workspaces, const py::dict& keys,
                 const py::dict& state) {
    if (!PyDict_CheckExact(inputs.ptr()) || !(out.is_none() || PyDict_CheckExact(out.ptr()))) return py::none();
    std::vector<py::object> held;  // another thread may change the dicts meanwhile
    std::vector<Buffer> buffers;
    held.reserve(inputs_.size() + outputs_.size()), buffers.reserve(held.capacity());
    Py_ssize_t given = 0, filled = 0;
    for (const Port& port : inputs_) {
      const py::handle key = item(keys, port.name);
      given += !key;
      if (!is_usual(
              held.emplace_back(py::reinterpret_borrow<py::object>(key ? item(state, key) : item(inputs, port.name)))))
        return py::none();
    }
    const std::shared_ptr<const Fit> sized = given == PyDict_GET_SIZE(inputs.ptr()) ? fit(held) : nullptr;
    if (!sized) return py::none();
    for (const py::object& array : held) buffers.push_back(buffer_of(array));
    for (size_t n = 0; n < outputs_.size(); ++n) {
      const Port& port = outputs_[n];
      const std::vector<Index>& shape = sized->outputs[n].shape;
      if (out.is_none() || item(keys, port.name)) {
        held.push_back(new_array(port.dtype, shape));
      } else {
        held.push_back(py::reinterpret_borrow<py::object>(item(out, port.name))), ++filled;
        if (!can_fill(held.back(), port.dtype, shape, buffers)) return py::none();
      }
      buffers.push_back(buffer_of(held.back()));
    }
    if (!out.is_none() && filled != PyDict_GET_SIZE(out.ptr())) return py::none();
    run_without_gil(*sized->plan, buffers, &workspaces);
    py::dict results;
    for (size_t n = 0; n < outputs_.size(); ++n) {
      const py::handle key = item(keys, outputs_[n].name);
      (key ? state[key] : results[outputs_[n].name]) = held[inputs_.size() + n];
    }
    return results;
  }

 private:
  static py::handle item(py::handle dict, py::handle key) { return PyDict_GetItem(dict.ptr(), key.ptr()); }

  // pybind11's constructor would allocate the shape and the strides first.
  static py::object new_array(const py::dtype& dtype, const std::vector<Index>& shape) {
    const auto& api = py::detail::npy_api::get();
    PyObject* array = api.PyArray_NewFromDescr_(api.PyArray_Type_, dtype.inc_ref().ptr(), shape.size(), shape.data(),
                                                nullptr, nullptr, 0, nullptr);
    if (!array) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(array);
  }

  Recipe to_recipe(py::handle given) {
    Recipe recipe;
    recipe.traced = given.attr("traced").cast<OperatorHandle>().op;
    recipe.name = given.attr("name").cast<std::string>();
    recipe.inputs = to_slot_types(given.attr("inputs")), recipe.outputs = to_slot_types(given.attr("outputs"));
    recipe.attributes = arguments_.attributes(given.attr("attributes"));
    recipe.has_weights = recipe.attributes.has("cache");
    for (auto [name, slots] : given.attr("sized_attributes").cast<py::dict>()) {
      const bool is_list = PySequence_Check(slots.ptr());
      recipe.sized_attributes.push_back(
          {name.cast<std::string>(), is_list ? to_vector<Slot>(slots) : std::vector{slots.cast<Slot>()}, is_list});
    }
    if (const py::object tabulate = given.attr("tabulate"); !tabulate.is_none()) {
      recipe.tabulate = [tabulate](const Signature& signature) -> std::shared_ptr<const Operator> {
        const py::object made = tabulate(from_types(signature.inputs), from_types(signature.outputs));
        return made.is_none() ? nullptr : made.cast<OperatorHandle>().op;
      };
    }
    return recipe;
  }

  Program::Parts to_parts(const py::dict& given) {
    Program::Parts parts;
    parts.tape = to_tape(given["instructions"], given["guards"]);
    for (py::handle port : given["inputs"]) {
      const auto [name, shape, dtype, valued] = port.cast<std::tuple<py::object, py::object, py::dtype, bool>>();
      inputs_.push_back({name, dtype, to_vector<Index>(shape), valued});
    }
    parts.inputs = inputs_.size();
    for (py::handle port : given["outputs"]) {
      const auto [name, shape, dtype] = port.cast<std::tuple<py::object, py::object, py::dtype>>();
      outputs_.push_back({name, dtype, {}});
      parts.outputs.push_back({to_dtype(dtype), to_vector<Slot>(shape)});
    }
    for (py::handle constant : given["constants"])
      parts.constants.push_back(to_buffer(constants_.emplace_back(dense(constant))));
    parts.temporary_bytes = to_vector<Slot>(given["temporary_bytes"]);
    for (py::handle recipe : given["recipes"]) parts.recipes.push_back(to_recipe(recipe));
    for (py::handle step : given["steps"]) {
      const auto [recipe, inputs, outputs, loop, turns] =
          step.cast<std::tuple<size_t, py::object, py::object, int, Slot>>();
      parts.steps.push_back({recipe, to_slot_operands(inputs), to_slot_operands(outputs), loop, turns});
    }
    parts.traced_symbols = to_vector<int64_t>(given["symbols"]);
    parts.threads = std::min<int64_t>(given["threads"].cast<int64_t>(), INT_MAX);
    return parts;
  }

  std::vector<Port> inputs_, outputs_;
  std::vector<py::array> constants_;
  Arguments arguments_;
  Program program_;
};

struct FitHandle {
  py::object program;  // which holds the constants
  std::shared_ptr<const Fit> fit;
};

py::object run_fit(const FitHandle& handle, Workspaces& workspaces, bool timed, const py::args& arguments) {
  std::vector<Buffer> buffers;
  buffers.reserve(arguments.size());
  for (py::handle argument : arguments) buffers.push_back(to_buffer(argument));
  std::vector<double> seconds;
  run_without_gil(*handle.fit->plan, buffers, &workspaces, timed ? &seconds : nullptr);
  return py::cast(seconds);
}

}  // namespace

void define_programs(py::module_& m) {
  py::class_<Workspaces>(m, "Workspaces", py::module_local())
      .def(py::init())
      .def_property_readonly("bytes", &Workspaces::bytes);

  py::class_<FitHandle>(m, "Fit", py::module_local())
      .def("run", &run_fit)
      .def("run_one", [](const FitHandle& h, Workspaces& workspaces, py::handle x, const py::object& out,
                         const py::array& model) { return run_one(*h.fit->plan, workspaces, x, out, model); })
      .def("operator", [](const FitHandle& h, size_t recipe) { return OperatorHandle{h.fit->operators.at(recipe)}; })
      .def("number", [](const FitHandle& h, size_t slot) { return h.fit->slots.at(slot); })
      .def_property_readonly("outputs", [](const FitHandle& h) { return from_types(h.fit->outputs); })
      .def_property_readonly("workspace_bytes", [](const FitHandle& h) { return h.fit->plan->workspace_bytes(); })
      .def_property_readonly("used",
                             [](const FitHandle& h) {
                               const Allowance& used = h.fit->used;
                               return py::make_tuple(used.memory, used.scratch, used.multiply_adds, used.work);
                             })
      .def_property_readonly("covers", [](const FitHandle& h) {
        py::list covers;
        for (const Range& range : h.fit->covers) covers.append(py::make_tuple(range.begin, range.end));
        return covers;
      });

  py::class_<ProgramHandle>(m, "Program", py::module_local())
      .def(py::init<const py::dict&>())
      .def("allow", &ProgramHandle::allow)
      .def("run", &ProgramHandle::run)
      .def("fit", [](const py::object& self, const py::list& inputs) {
        const std::shared_ptr<const Fit> fit = self.cast<ProgramHandle&>().fit(to_vector<py::object>(inputs));
        return fit ? py::cast(FitHandle{self, fit}) : py::none();
      });
}

}  // namespace pineon
