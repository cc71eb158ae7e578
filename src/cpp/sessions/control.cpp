// The branches and loops of an `Execution`.
#include <cstring>

#include "plans/tiling.hpp"
#include "sessions/execution.hpp"

namespace pineon {
namespace {

[[noreturn]] void fail(const char* kind, const Variant::Control& control, std::initializer_list<TensorType> types) {
  DataWriter details = error_details(kind, 2 + types.size());
  details.text(control.name).text(control.bodies.size() == 2 ? "If" : "Loop");
  for (const TensorType& type : types) write_type(details, type);
  throw RunError("a branch or a loop was given a wrong tensor", details.finish());
}

bool holds(const Variant::Control& control, const Value& condition) {
  if (condition.type.elements() != 1) fail("condition", control, {condition.type});
  const DType dtype = condition.type.dtype;
  const uint64_t sign = is_float(dtype) ? uint64_t{1} << (8 * size_of(dtype) - 1) : 0;
  return condition.integer(0) & ~sign;
}

int64_t most_turns(const Variant::Control& loop, const Value& count) {
  constexpr DType kSigned[] = {DType::i8, DType::i16, DType::i32, DType::i64};
  if (count.type.elements() != 1 || !std::ranges::count(kSigned, count.type.dtype)) fail("count", loop, {count.type});
  return count.integer(0);
}

// What a loop's turns give for one output, end to end.
class Stack {
 public:
  explicit Stack(const TensorType& type) : type_(type) {}

  void add(const Variant::Control& loop, const Value& value) {
    if (turns_++ == 0) type_ = value.type;
    if (value.type != type_) fail("uneven", loop, {type_, value.type});
    bytes_.insert(bytes_.end(), value.data, value.data + type_.bytes());
  }

  Value stacked() const {
    TensorType type = type_;
    type.shape.insert(type.shape.begin(), turns_);
    return Value::copy_of(type, bytes_.data());
  }

 private:
  TensorType type_;
  Index turns_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace

const Value& Execution::existing(Name name) {
  require(frame_[name].is_set, "a branch or a loop reads a tensor that nothing has made");
  return frame_[name];
}

void Execution::run_body(const std::shared_ptr<Variant>& variant, const Variant::Body& body,
                         std::vector<Value>& results) {
  const Value outer_keys = frame_[Model::kRandomKeys];
  renew_random_keys();
  frame_.path.emplace_back(variant, body.part);
  Fitted first = fitted(variant->parts[body.part]);
  require(first.variant != nullptr, "a part was declined");
  run_from(std::move(first), false);
  frame_.path.pop_back();
  frame_[Model::kRandomKeys] = outer_keys;
  results.resize(body.outputs.size());
  for (size_t n = 0; n < results.size(); ++n) results[n] = existing(body.outputs[n]);
}

void Execution::run_branch(const std::shared_ptr<Variant>& variant, const Variant::Control& branch) {
  std::vector<Value> results;
  run_body(variant, branch.bodies[holds(branch, existing(branch.inputs[0])) ? 0 : 1], results);
  for (size_t n = 0; n < results.size(); ++n) frame_[branch.outputs[n]] = std::move(results[n]);
}

void Execution::begin_turn(const Variant::Control& loop) {
  constexpr double kCyclesOfTurn = 2000;
  if (++turns_ > model_.limits().turns)
    throw RunError("a limit is passed", error_details("turns", 2).text(loop.name).integer(turns_).finish());
  if ((unwatched_cycles_ += kCyclesOfTurn) < kCyclesBetweenInterrupts) return;
  unwatched_cycles_ = 0;
  if (host_.interrupted()) throw Interrupted();
}

void Execution::run_loop(const std::shared_ptr<Variant>& variant, const Variant::Control& loop) {
  const Variant::Body& body = loop.bodies[0];
  const size_t carried = loop.inputs.size() - 2;
  const int64_t most = loop.inputs[0] == Model::kAbsent ? INT64_MAX : most_turns(loop, existing(loop.inputs[0]));
  const bool yes = true;
  // The condition, what is carried, and after a turn what it adds to the stacks.
  std::vector<Value> latest{loop.inputs[1] == Model::kAbsent ? Value::copy_of({DType::boolean, {}}, &yes)
                                                             : existing(loop.inputs[1])};
  for (Name name : std::span(loop.inputs).subspan(2)) latest.push_back(existing(name));
  std::vector<Stack> stacks(loop.scanned.begin(), loop.scanned.end());
  const double memory_before = spent_.memory;
  for (int64_t turn = 0; turn < most && holds(loop, latest[0]); ++turn) {
    begin_turn(loop);
    Frame::allocate(frame_[body.inputs[0]], {DType::i64, {}});
    std::memcpy(frame_[body.inputs[0]].data, &turn, sizeof turn);
    for (size_t n = 0; n <= carried; ++n) std::swap(frame_[body.inputs[1 + n]], latest[n]);
    for (Value& spent : latest) spent.block = nullptr;
    run_body(variant, body, latest);
    for (size_t n = 0; n < stacks.size(); ++n) {
      spend({2.0 * latest[1 + carried + n].type.bytes()});  // they are stacked by a copy
      stacks[n].add(loop, latest[1 + carried + n]);
    }
  }
  spent_.memory = memory_before;
  for (size_t n = 0; n < loop.outputs.size(); ++n)
    frame_[loop.outputs[n]] = n < carried ? std::move(latest[1 + n]) : stacks[n - carried].stacked();
}

}  // namespace pineon
