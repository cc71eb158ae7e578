#include "bindings/onnxruntime/session.hpp"

#include <cstring>

#include "bindings/data.hpp"
#include "bindings/host.hpp"
#include "bindings/sessions.hpp"

namespace pineon::ort {
namespace {

constexpr const char* kEndNames[] = {"input", "output"};

std::vector<std::string> texts(py::handle sequence) {
  std::vector<std::string> all;
  for (py::handle each : sequence) all.push_back(to_text(each));
  return all;
}

Metadata metadata_of(py::handle given) {
  const auto text = [&](const char* field) { return to_text(given.attr(field)); };
  Metadata metadata{text("producer_name"),
                    text("graph_name"),
                    text("graph_description"),
                    text("domain"),
                    text("description"),
                    given.attr("version").cast<int64_t>(),
                    {}};
  for (auto [key, value] : py::dict(given.attr("custom_metadata_map"))) metadata.custom[to_text(key)] = to_text(value);
  return metadata;
}

// The session reads an input in place, if it is aligned. `copies` keeps those that were not.
bool give(Session::Call& call, const Session::Port& port, size_t number, const Tensor& input,
          std::vector<Value>& copies) {
  const TensorType& type = input.type;
  const void* data = input.data ? input.data : &input;  // an empty tensor may have no address
  if (input.data && reinterpret_cast<uintptr_t>(data) % size_of(type.dtype))
    data = copies.emplace_back(Value::copy_of(type, data)).data;
  const bool stands_for_scalar = port.shape && port.shape->empty() && type.rank() == 1 && type.shape[0] == 1;
  return call.give(number, type.dtype, std::span(type.shape).first(stands_for_scalar ? 0 : type.rank()), data);
}

// A block that nothing else refers to is handed over.
std::unique_ptr<Tensor> new_tensor(const Value& output) {
  const Value own = output.block.use_count() == 1 ? output : Value::copy_of(output.type, output.data);
  return std::make_unique<Tensor>(Tensor{own.type, own.data, own.block});
}

}  // namespace

class OpenModel::Compiler final : public CompilingHost {
 public:
  Compiler(py::handle opened, const RunOptions* options) : opened_(opened), options_(options) {}

  std::optional<Data> compile(const Request& request) override {
    std::optional<Data> variant;
    with_python([&](py::handle) { variant = compile_with(opened_.attr("compiler"), request); });
    return variant;
  }

  bool interrupted() override { return options_ && options_->terminates; }

 private:
  const py::handle opened_;
  const RunOptions* options_;
};

OpenModel::OpenModel(std::string_view source, bool is_path, const SessionOptions& options) {
  with_python([&](py::handle module) {
    py::dict entries;
    for (const auto& [key, value] : options.entries) entries[from_text(key)] = from_text(value);
    py::object opened = module.attr("Opened")(py::bytes(source), is_path, options.threads, options.profiles, entries);
    session_ = &session_of(opened.attr("native"));
    metadata_ = metadata_of(opened.attr("metadata"));
    names_[kInputs] = texts(opened.attr("input_names")), names_[kOutputs] = texts(opened.attr("output_names"));
    opened_.reset(opened.release().ptr());
  });
  const auto lock = lock_models();
  const Model& model = session_->model();
  for (size_t n = 0; n < session_->ports().size(); ++n) numbers_[kInputs][model.text(session_->ports()[n].name)] = n;
  for (size_t n = 0; n < session_->outputs().size(); ++n) numbers_[kOutputs][model.text(session_->outputs()[n])] = n;
}

const std::string& OpenModel::name(End end, size_t n) const {
  if (n >= count(end))
    refuse(std::string("there is no ") + kEndNames[end] + " " + std::to_string(n) + ", of " +
           std::to_string(count(end)));
  return names_[end][n];
}

const TypeInfo& OpenModel::type(End end, size_t n) const {
  name(end, n);
  if (!has_types_[end]) {
    with_python([&](py::handle) {
      std::vector<TypeInfo> types;
      for (py::handle each : py::handle(opened_.get()).attr("types")(kEndNames[end]))
        types.push_back(
            {to_dtype(each.attr("dtype")), to_vector<Index>(each.attr("shape")), texts(each.attr("names"))});
      // Python may have let another thread in meanwhile. From here on the GIL is not let go.
      if (!has_types_[end]) types_[end] = std::move(types), has_types_[end] = true;
    });
  }
  return types_[end].at(n);
}

size_t OpenModel::number(End end, std::string_view name) const {
  if (const auto found = numbers_[end].find(name); found != numbers_[end].end()) return found->second;
  with_python([&](py::handle) { py::handle(opened_.get()).attr("check_name")(kEndNames[end], py::bytes(name)); });
  refuse("a name is not the model's");
}

void OpenModel::refuse_inputs(std::span<const char* const> names, const Tensor* const* inputs) const {
  with_python([&](py::handle) {
    py::dict types;
    for (size_t n = 0; n < names.size(); ++n) types[from_text(names[n])] = from_type(inputs[n]->type);
    py::handle(opened_.get()).attr("check_inputs")(types);
  });
  refuse("the inputs do not suit the model");
}

void OpenModel::run_call(Session::Call& call, const RunOptions* options) const {
  const py::handle opened = opened_.get();
  Compiler host(opened, options);
  try {
    if (host.interrupted()) throw Interrupted();
    call.run(host);
  } catch (const Interrupted&) {
    refuse("the run was stopped, since its options ask to terminate", Code::fail);
  } catch (const RunError& error) {
    with_python([&](py::handle) { opened.attr("raise_worded")(from_data(error.details)); });
    throw;
  }
  if (host.has_compiled()) with_python([&](py::handle) { opened.attr("compiler").attr("finish")(); });
}

void OpenModel::run(const RunOptions* options, std::span<const char* const> input_names, const Tensor* const* inputs,
                    std::span<const char* const> output_names, Tensor** results) const {
  Session::Call call(*session_);
  std::vector<Value> copies;
  bool fits = true;
  for (size_t n = 0; n < input_names.size(); ++n) {
    if (!input_names[n] || !inputs[n]) refuse("input " + std::to_string(n) + " or its name is a null pointer");
    const size_t port = number(kInputs, input_names[n]);
    fits &= give(call, session_->ports()[port], port, *inputs[n], copies);
  }
  if (!fits || !call.is_complete()) refuse_inputs(input_names, inputs);
  std::vector<size_t> wanted;
  for (const char* name : output_names) {
    if (!name) refuse("an output's name is a null pointer");
    wanted.push_back(number(kOutputs, name));
  }

  run_call(call, options);

  // An output may lie in an input, which may be a result too. So all are taken before any is filled.
  std::vector<std::unique_ptr<Tensor>> made;
  for (size_t n = 0; n < wanted.size(); ++n) {
    const TensorType& type = made.emplace_back(new_tensor(call.output(wanted[n])))->type;
    if (results[n] && results[n]->type != type)
      refuse(std::string("output '") + output_names[n] + "' is " + described(type) + ", but was given a tensor of " +
             described(results[n]->type));
  }
  for (size_t n = 0; n < made.size(); ++n) {
    if (!results[n]) {
      results[n] = made[n].release();
    } else if (const Index bytes = made[n]->type.bytes()) {
      std::memcpy(results[n]->data, made[n]->data, bytes);
    }
  }
}

namespace {

template <OpenModel::End kEnd>
void add_end(Functions& f, const char* count, const char* name, const char* type) {
  f.add(count, [](const OpenModel& model, size_t& out) { out = model.count(kEnd); });
  f.add(name, [](const OpenModel& model, size_t n, Allocator& allocator, char*& out) {
    out = allocated_text(allocator, model.name(kEnd, n));
  });
  f.add(type, [](const OpenModel& model, size_t n, TypeInfo*& out) { out = new TypeInfo(model.type(kEnd, n)); });
}

}  // namespace

void add_sessions(Functions& f) {
  f.add("CreateSession", [](const Environment&, const char& path, const SessionOptions* options, OpenModel*& out) {
    out = new OpenModel(&path, true, options ? *options : SessionOptions());
  });
  f.add("CreateSessionFromArray",
        [](const Environment&, const char* data, size_t bytes, const SessionOptions* options, OpenModel*& out) {
          out = new OpenModel(data ? std::string_view(data, bytes) : "", false, options ? *options : SessionOptions());
        });
  f.add("Run", [](const OpenModel& model, const RunOptions* options, const char* const* input_names,
                  const Tensor* const* inputs, size_t input_count, const char* const& output_names, size_t output_count,
                  Tensor*& results) {
    if (input_count && !(input_names && inputs)) refuse("the inputs or their names are a null pointer");
    model.run(options, {input_names, input_count}, inputs, {&output_names, output_count}, &results);
  });
  add_end<OpenModel::kInputs>(f, "SessionGetInputCount", "SessionGetInputName", "SessionGetInputTypeInfo");
  add_end<OpenModel::kOutputs>(f, "SessionGetOutputCount", "SessionGetOutputName", "SessionGetOutputTypeInfo");
  f.add_release<OpenModel>("ReleaseSession");
}

}  // namespace pineon::ort
