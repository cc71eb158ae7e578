#include "sessions/execution.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "base/halves.hpp"

namespace pineon {
namespace {

constexpr size_t kVariantsKept = 8;

// As `whole_numbers` in Python: a float must be a whole number that its dtype holds together with all smaller ones.
bool read_whole_number(const Value& value, Index n, int64_t& number) {
  const DType dtype = value.type.dtype;
  const int64_t bits = number = value.integer(n);
  if (!is_float(dtype)) return number >= 0 || dtype != DType::u64;
  const double real = dtype == DType::f16   ? value_of_half(bits)
                      : dtype == DType::f32 ? std::bit_cast<float>(uint32_t(bits))
                                            : std::bit_cast<double>(bits);
  const double largest = dtype == DType::f16 ? 0x1p11 : dtype == DType::f32 ? 0x1p24 : 0x1p53;
  if (!(std::abs(real) <= largest) || real != std::floor(real) || (real == 0 && std::signbit(real))) return false;
  number = real;
  return true;
}

// False if the program is not for such a tensor.
bool add_symbols(const Variant::Input& input, const Value& value, std::vector<int64_t>& symbols) {
  if (!value.is_set || value.type.dtype != input.type.dtype || value.type.rank() != input.type.rank()) return false;
  for (size_t axis = 0; axis < value.type.shape.size(); ++axis) {
    if (input.type.shape[axis] < 0) {
      symbols.push_back(value.type.shape[axis]);
    } else if (input.type.shape[axis] != value.type.shape[axis]) {
      return false;
    }
  }
  if (!input.is_counted && !input.bytes) return true;
  if (!value.data) return false;
  if (input.bytes) return *input.bytes == std::string_view(reinterpret_cast<char*>(value.data), value.type.bytes());
  for (Index n = 0; n < value.type.elements(); ++n)
    if (!read_whole_number(value, n, symbols.emplace_back())) return false;
  return true;
}

[[noreturn]] void fail_past_limits(const Usage& used) {
  DataWriter details = error_details("usage", 4);
  details.real(used.memory).real(used.scratch).real(used.multiply_adds).real(used.work);
  throw RunError("a limit is passed", details.finish());
}

}  // namespace

DataWriter error_details(const char* kind, size_t fields) {
  DataWriter details;
  details.list(1 + fields).text(kind);
  return details;
}

DataWriter& write_type(DataWriter& data, const TensorType& type) {
  data.type(type.dtype, type.rank());
  for (Index size : type.shape) data.integer(size);
  return data;
}

void check_target(const Model& model, Name name, const Frame::Place& place, const TensorType& type) {
  if (place.target.data && place.target.type == type) return;
  const auto lock = lock_models();
  throw RunError("an array cannot take its output",
                 write_type(error_details("out", 2).text(model.text(name)), type).finish());
}

void Frame::allocate(Value& value, const TensorType& type) {
  value.is_set = false;
  if (value.block.use_count() != 1 || value.block->size() < type.bytes()) {
    value.block = nullptr;  // first, so that the two are never held together
    value.block = std::make_shared<Bytes>(type.bytes());
  }
  value.type = type, value.data = value.block->data(), value.is_set = true;
}

Fitted Execution::enter(Root& root) {
  root_ = &root;
  renew_random_keys();
  return fitted(root.part);
}

void Execution::run(Fitted first) { run_from(std::move(first), true); }

std::shared_ptr<const Fit> Execution::fit_of(Variant& variant) {
  if (frame_.places.size() < model_.names()) frame_.places.resize(model_.names());
  frame_.symbols.clear();
  for (const Variant::Input& input : variant.inputs)
    if (!add_symbols(input, frame_[input.name], frame_.symbols)) return nullptr;
  return variant.program->fit(frame_.symbols, model_.threads(), model_.limits().usage);
}

Fitted Execution::fitted(Part& part) {
  auto lock = lock_models();
  if (root_->slides && root_->is_declined) return {};
  for (auto variant = part.variants.begin(); variant != part.variants.end(); ++variant) {
    try {
      if (std::shared_ptr<const Fit> fit = fit_of(**variant); fit && fit->plan) {
        std::rotate(part.variants.begin(), variant, variant + 1);
        return {part.variants.front(), std::move(fit), {}};
      }
    } catch (const std::logic_error&) {  // compiling for these sizes will say what is wrong, if anything is
    }
  }
  lock.unlock();
  return compiled(part);
}

Fitted Execution::compiled(Part& part) {
  Request request{root_->key, {}, {}};
  for (const auto& [variant, next] : frame_.path) request.path.emplace_back(&variant->note, next);
  auto lock = lock_models();
  for (Name name = 0; name < frame_.places.size(); ++name)
    if (frame_[name].is_set) request.values.emplace_back(model_.text(name), &frame_[name]);
  lock.unlock();
  std::optional<Data> data = host_.compile(request);
  lock.lock();

  Fitted made;
  try {
    if (data) made.variant = std::make_shared<Variant>(std::move(*data), model_), made.fit = fit_of(*made.variant);
    if (root_->slides && !(made.fit && made.fit->plan)) return root_->is_declined = true, Fitted{};
    require(made.fit != nullptr, "a program does not hold for the sizes that it was made for");
  } catch (const std::invalid_argument& error) {
    throw RunError("the model is malformed", error_details("malformed", 1).text(error.what()).finish());
  }
  if (!made.fit->plan) fail_past_limits(made.variant->program->spent().plus(made.fit->used));
  if (part.variants.size() >= kVariantsKept) part.variants.pop_back();
  part.variants.insert(part.variants.begin(), made.variant);
  return made;
}

void Execution::run_from(Fitted next, bool is_outermost) {
  const size_t depth = frame_.path.size();
  for (;;) {
    run_program(next, is_outermost);
    const std::shared_ptr<Variant>& variant = next.variant;
    for (const Variant::Control& control : variant->controls) {
      for (const auto& [name, value] : control.constants) frame_[name] = value;
      control.bodies.size() == 2 ? run_branch(variant, control) : run_loop(variant, control);
    }
    if (!variant->has_rest) break;
    frame_.path.emplace_back(variant, variant->parts.size() - 1);
    next = fitted(variant->parts.back());
    require(next.variant != nullptr, "a part was declined");
  }
  frame_.path.resize(depth);
}

void Execution::place_output(const Variant::Output& output, const TensorType& type, bool is_outermost) {
  Frame::Place& place = frame_.places[output.name];
  Value& value = place.value;
  if (is_outermost && place.target.is_set && !output.is_trimmed && !value.is_set) {
    check_target(model_, output.name, place, type);
    if (reinterpret_cast<uintptr_t>(place.target.data) % size_of(type.dtype) == 0) return void(value = place.target);
  }
  if (!place.grows || type.shape.empty()) return Frame::allocate(value, type);

  const Value& start = frame_[output.extends];
  if (frame_.places[output.extends].may_grow_in_place && start.block && start.block->size() >= type.bytes()) {
    value.block = start.block;
  } else {
    const Index length = type.shape[0], spare = type.bytes() / 2 + type.bytes() / std::max<Index>(length, 16) * 16;
    const Index room = std::min<double>(place.room, model_.limits().usage.memory);
    value.block = nullptr;
    value.block = std::make_shared<Bytes>(std::max(type.bytes() + std::min(spare, PTRDIFF_MAX / 4), room));
  }
  value.type = type, value.data = value.block->data(), value.is_set = true;
}

void Execution::run_program(Fitted& fitted, bool is_outermost) {
  const Variant& variant = *fitted.variant;
  const Fit& fit = *fitted.fit;
  if (turns_) spend({0, fit.used.scratch, fit.used.multiply_adds, fit.used.work});
  std::vector<Buffer>& buffers = frame_.buffers;
  buffers.clear();
  for (const Variant::Input& input : variant.inputs)
    buffers.push_back({frame_[input.name].data, frame_[input.name].type.bytes(), false});
  std::vector<std::shared_ptr<Bytes>> replaced;
  for (size_t n = 0; n < variant.outputs.size(); ++n) {
    const Variant::Output& output = variant.outputs[n];
    if (output.is_input) replaced.push_back(frame_[output.name].block);
    place_output(output, fit.outputs[n], is_outermost);
    buffers.push_back({frame_[output.name].data, fit.outputs[n].bytes(), true});
  }
  try {
    const RunOptions options{[this] { return host_.interrupted(); }, timings_ ? &fitted.seconds : nullptr,
                             &workspaces_};
    if (!fit.plan->run(buffers, options)) throw Interrupted();
  } catch (const RunFault& fault) {
    const Label& label = variant.program->label_of(fit.planned->schedule.covers[fault.step].begin);
    DataWriter details = error_details("fault", 5);
    details.text(label.name).text(label.op).text(fault.what()).integer(fault.value).integer(fault.limit);
    throw RunError(fault.what(), details.finish());
  }
  for (const Variant::Trim& each : variant.trims) trim(variant, each);
  if (timings_) timings_->push_back(fitted);
}

void Execution::trim(const Variant& variant, const Variant::Trim& trim) {
  Value& full = frame_[variant.outputs[trim.output].name];
  const Value& counter = frame_[variant.outputs[trim.counter].name];
  require(trim.axis < full.type.shape.size() && counter.type.elements() == 1, "an output cannot be trimmed so");
  Index runs = 1, entry = size_of(full.type.dtype);
  for (size_t axis = 0; axis < full.type.shape.size(); ++axis)
    if (axis != trim.axis) (axis < trim.axis ? runs : entry) *= full.type.shape[axis];
  const Index length = full.type.shape[trim.axis], kept = std::clamp<int64_t>(counter.integer(0), 0, length);
  TensorType type = full.type;
  type.shape[trim.axis] = kept;
  Value trimmed;
  Frame::allocate(trimmed, type);
  for (Index run = 0; run < runs && type.elements(); ++run)
    std::memcpy(trimmed.data + run * kept * entry, full.data + run * length * entry, kept * entry);
  full = std::move(trimmed);
}

void Execution::spend(const Usage& more) {
  spent_ = spent_.plus(more);
  unwatched_cycles_ += more.work;
  if (!spent_.is_within(model_.limits().usage)) fail_past_limits(spent_);
}

void Execution::renew_random_keys() {
  if (!randomness_) return;
  const int64_t keys[] = {int64_t(randomness_->key & INT64_MAX), int64_t(++randomness_->count & INT64_MAX)};
  frame_[Model::kRandomKeys] = Value::copy_of({DType::i64, {2}}, keys);
  randomness_->key = next_key(randomness_->key);
}

}  // namespace pineon
