// A model that was opened through the interface. Python reads and compiles it, and the C++ session runs it.
#pragma once
#include "bindings/onnxruntime/options.hpp"
#include "bindings/onnxruntime/python.hpp"
#include "bindings/onnxruntime/tensors.hpp"
#include "pineon/session.hpp"

namespace pineon::ort {

struct Metadata {
  std::string producer, graph_name, graph_description, domain, description;
  int64_t version;
  std::map<std::string, std::string> custom;
};

// Threads may share it.
class OpenModel {
 public:
  enum End { kInputs, kOutputs };

  // `source` is a file's path, or its contents.
  OpenModel(std::string_view source, bool is_path, const SessionOptions& options);

  const Metadata& metadata() const { return metadata_; }
  size_t count(End end) const { return names_[end].size(); }
  const std::string& name(End end, size_t n) const;
  const TypeInfo& type(End end, size_t n) const;

  // Refuses a name that the model does not have.
  size_t number(End end, std::string_view name) const;

  // A result that is null is replaced by a new tensor, and any other is filled. A run that fails changes none.
  void run(const RunOptions* options, std::span<const char* const> input_names, const Tensor* const* inputs,
           std::span<const char* const> output_names, Tensor** results) const;

 private:
  class Compiler;

  [[noreturn]] void refuse_inputs(std::span<const char* const> names, const Tensor* const* inputs) const;
  void run_call(Session::Call& call, const RunOptions* options) const;

  std::unique_ptr<PyObject, ReleaseInPython> opened_;  // an `Opened`, which owns the session
  Session* session_;
  Metadata metadata_;
  std::vector<std::string> names_[2];
  std::map<std::string, size_t, std::less<>> numbers_[2];  // of the session's ports, and of its outputs

  // Outputs' shapes may have to be inferred, so types are fetched when they are first asked for.
  mutable std::vector<TypeInfo> types_[2];
  mutable std::atomic<bool> has_types_[2] = {};
};

}  // namespace pineon::ort
