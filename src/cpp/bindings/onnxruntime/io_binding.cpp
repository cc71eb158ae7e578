// Tensors that are bound to a model's inputs and outputs by name, ahead of a run.
#include "bindings/onnxruntime/session.hpp"

namespace pineon::ort {
namespace {

struct Bound {
  std::string name;
  std::unique_ptr<Tensor> tensor;
  bool is_callers;  // otherwise each run makes a new one
};

struct IoBinding {
  // Binding a name again keeps its place.
  void bind(OpenModel::End end, const char* name, const Tensor* tensor) {
    model.number(end, name);
    Bound bound{name, tensor ? std::make_unique<Tensor>(*tensor) : nullptr, tensor != nullptr};
    const auto earlier = std::ranges::find(ends[end], bound.name, &Bound::name);
    (earlier == ends[end].end() ? ends[end].emplace_back() : *earlier) = std::move(bound);
  }

  const OpenModel& model;
  std::vector<Bound> ends[2] = {};
};

void run(const OpenModel& model, const RunOptions* options, IoBinding& binding) {
  std::vector<const char*> names[2];
  std::vector<Tensor*> tensors[2];
  for (int end : {OpenModel::kInputs, OpenModel::kOutputs}) {
    for (const Bound& bound : binding.ends[end]) {
      names[end].push_back(bound.name.c_str());
      tensors[end].push_back(bound.is_callers ? bound.tensor.get() : nullptr);
    }
  }
  constexpr auto kIn = OpenModel::kInputs, kOut = OpenModel::kOutputs;
  if (names[kOut].empty()) refuse("no output is bound");
  model.run(options, names[kIn], tensors[kIn].data(), names[kOut], tensors[kOut].data());
  for (size_t n = 0; n < names[kOut].size(); ++n)
    if (Bound& bound = binding.ends[kOut][n]; !bound.is_callers) bound.tensor.reset(tensors[kOut][n]);
}

void list_outputs(const IoBinding& binding, Allocator& allocator, Tensor**& out, size_t& count) {
  std::vector<std::unique_ptr<Tensor>> copies;
  for (const Bound& bound : binding.ends[OpenModel::kOutputs]) {
    if (!bound.tensor) refuse("output '" + bound.name + "' has no value before a run");
    copies.push_back(std::make_unique<Tensor>(*bound.tensor));
  }
  out = copies.empty() ? nullptr : static_cast<Tensor**>(allocated(allocator, copies.size() * sizeof(Tensor*)));
  for (count = 0; count < copies.size(); ++count) out[count] = copies[count].release();
}

}  // namespace

void add_io_binding(Functions& f) {
  f.add("CreateIoBinding", [](const OpenModel& model, IoBinding*& out) { out = new IoBinding{model}; });
  f.add("BindInput", [](IoBinding& binding, const char& name, const Tensor& tensor) {
    binding.bind(OpenModel::kInputs, &name, &tensor);
  });
  f.add("BindOutput", [](IoBinding& binding, const char& name, const Tensor& tensor) {
    binding.bind(OpenModel::kOutputs, &name, &tensor);
  });
  f.add("BindOutputToDevice", [](IoBinding& binding, const char& name, const MemoryInfo&) {
    binding.bind(OpenModel::kOutputs, &name, nullptr);
  });
  f.add("RunWithBinding",
        [](const OpenModel& model, const RunOptions* options, IoBinding& binding) { run(model, options, binding); });
  f.add("GetBoundOutputValues", [](const IoBinding& binding, Allocator& allocator, Tensor**& out, size_t& count) {
    list_outputs(binding, allocator, out, count);
  });
  f.add_plain("ClearBoundInputs", +[](IoBinding* binding) { binding->ends[OpenModel::kInputs].clear(); });
  f.add_plain("ClearBoundOutputs", +[](IoBinding* binding) { binding->ends[OpenModel::kOutputs].clear(); });
  for (const char* name : {"SynchronizeBoundInputs", "SynchronizeBoundOutputs"}) f.add_idle(name);
  f.add_release<IoBinding>("ReleaseIoBinding");
}

}  // namespace pineon::ort
