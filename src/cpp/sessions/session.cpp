#include "pineon/session.hpp"

#include <sys/random.h>

#include <cstring>
#include <utility>

#include "sessions/sliding.hpp"

namespace pineon {
namespace {

// After so many calls that do not slide, a session leaves so many alone, and then looks at two.
constexpr int kPatience = 8, kRest = 56;
constexpr Index kLargestSpareBlock = 64 << 10;
constexpr size_t kMostSpareFrames = 4;

Session::Port read_port(DataReader& data, Model& model) {
  data.record(4);
  Session::Port port{model.name(data.text()), Session::Port::Kind(data.integer(0, 2)), data.dtype(), {}};
  if (!data.takes_none()) port.shape = data.each([&] { return Index(data.integer(-1, PTRDIFF_MAX)); });
  return port;
}

Session::Cell read_cell(DataReader& data, Model& model) {
  data.record(5);
  return {model.name(data.text()), model.name(data.text()), data.takes_none() ? Value{} : Value::copy_of(data.array()),
          data.integer() != 0, Index(data.integer(0, PTRDIFF_MAX / 4))};
}

void borrow(Value& value, DType dtype, std::span<const Index> shape, const void* data) {
  value.type.dtype = dtype;
  value.type.shape.assign(shape.begin(), shape.end());
  value.data = static_cast<std::byte*>(const_cast<void*>(data)), value.block = nullptr, value.is_set = true;
}

const Value& made(const Value& output) {
  require(output.is_set, "no program has made an output");
  return output;
}

uint64_t unforeseen_key() {
  uint64_t key;
  if (getentropy(&key, sizeof key)) throw std::runtime_error("the system gives no random numbers");
  return key;
}

}  // namespace

bool Session::Port::accepts(DType given, std::span<const Index> sizes) const {
  const auto fits = [](Index declared, Index size) { return declared < 0 || declared == size; };
  return given == dtype && (!shape || std::ranges::equal(*shape, sizes, fits));
}

Session::Session(std::shared_ptr<Model> model, const Data& settings, std::shared_ptr<Workspaces> workspaces)
    : model_(std::move(model)), workspaces_(workspaces ? workspaces : std::make_shared<Workspaces>()) {
  DataReader data(settings);
  data.record(6);
  {
    const auto lock = lock_models();
    root_ = model_->root(data.skip());
    ports_ = data.each([&] { return read_port(data, *model_); });
    outputs_ = data.each([&] { return model_->name(data.text()); });
    cells_ = data.each([&] { return read_cell(data, *model_); });
  }
  is_random_ = data.integer(), overlaps_ = data.integer();
  reset();
}

Session::Session(const Session& other)
    : model_(other.model_),
      root_(other.root_),
      ports_(other.ports_),
      outputs_(other.outputs_),
      cells_(other.cells_),
      is_random_(other.is_random_),
      overlaps_(other.overlaps_),
      seed_(other.seed_),
      workspaces_(std::make_shared<Workspaces>()) {
  const auto lock = lock_models();
  state_ = other.state_;
  for (size_t n = 0; n < cells_.size(); ++n)
    if (Value& value = state_.cells[n]; cells_[n].grows && value.is_set) value = Value::copy_of(value.type, value.data);
}

Session::~Session() = default;

void Session::reset() {
  State fresh;
  for (const Cell& cell : cells_) fresh.cells.push_back(cell.initial);
  const auto lock = lock_models();
  state_ = std::move(fresh), previous_ = {}, can_undo_ = false;
}

Value Session::cell(size_t n) const {
  const auto lock = lock_models();
  return state_.cells.at(n);
}

void Session::set_cell(size_t n, Value value) {
  const auto lock = lock_models();
  state_.cells.at(n) = std::move(value);
}

void Session::undo(uint64_t commit) {
  const auto lock = lock_models();
  if (commit == commits_ && std::exchange(can_undo_, false)) std::swap(state_, previous_);
}

Session::Call::Call(Session& session) : session_(session) {
  const auto lock = lock_models();
  if (session.spare_frames_.empty()) {
    session.spare_frames_.reserve(kMostSpareFrames);
    frame_ = std::make_unique<Frame>();
  } else {
    frame_ = std::move(session.spare_frames_.back());
    session.spare_frames_.pop_back();
  }
  frame_->places.resize(session.model_->names());
  for (size_t n = 0; n < session.cells_.size(); ++n) {
    const Cell& cell = session.cells_[n];
    Frame::Place &input = frame_->places[cell.input], &output = frame_->places[cell.output];
    // The state before last is written over, so a stream takes turns with two blocks.
    if (n < session.previous_.cells.size() && !output.value.is_set)
      output.value.block = std::move(session.previous_.cells[n].block);
    input.value = session.state_.cells[n];
    output.grows = cell.grows, output.room = cell.room, input.may_grow_in_place = cell.grows && !session.running_;
  }
  session.can_undo_ = false, session.previous_.window = nullptr;
  last_window_ = session.state_.window, calls_without_sliding_ = session.state_.calls_without_sliding;
  ++session.running_;
}

Session::Call::~Call() {
  for (Frame::Place& place : frame_->places) {
    place.value.is_set = place.target.is_set = false;
    if (const auto& block = place.value.block; block && (block.use_count() > 1 || block->size() > kLargestSpareBlock))
      place.value.block = nullptr;
  }
  frame_->path.clear();
  const auto lock = lock_models();
  --session_.running_;
  if (session_.spare_frames_.size() < kMostSpareFrames) session_.spare_frames_.push_back(std::move(frame_));
}

bool Session::Call::give(size_t number, DType dtype, std::span<const Index> shape, const void* data) {
  const Port& port = session_.ports_.at(number);
  if (port.kind == Port::Kind::unused) return true;
  if (!port.accepts(dtype, shape)) return false;
  has_optional_inputs_ |= port.kind == Port::Kind::optional;
  borrow((*frame_)[port.name], dtype, shape, data);
  return true;
}

void Session::Call::fill(size_t output, DType dtype, std::span<const Index> shape, void* data) {
  borrow(frame_->places[session_.outputs_.at(output)].target, dtype, shape, data);
}

bool Session::Call::is_complete() const {
  return std::ranges::all_of(session_.ports_, [&](const Port& port) {
    const Value& value = (*frame_)[port.name];
    return port.kind != Port::Kind::required || (value.is_set && port.accepts(value.type.dtype, value.type.shape));
  });
}

// An optional input is a constant until it is given.
std::shared_ptr<Root> Session::Call::chosen_root() const {
  if (!has_optional_inputs_) return session_.root_;
  std::vector<Name> given;
  for (const Port& port : session_.ports_)
    if (port.kind == Port::Kind::optional && (*frame_)[port.name].is_set) given.push_back(port.name);
  const auto lock = lock_models();
  DataWriter key;
  key.list(2).text("fed").list(given.size());
  for (Name name : given) key.text(session_.model_->text(name));
  return session_.model_->root(key.finish().bytes);
}

Fitted Session::Call::fit(Host& host) {
  const auto randomness = session_.is_random_ ? std::optional(Randomness{0, 0}) : std::nullopt;
  const std::shared_ptr<Root> root = chosen_root();
  Fitted first = Execution(*session_.model_, *frame_, host, *session_.workspaces_, nullptr, randomness).enter(*root);
  require(first.variant != nullptr, "a part was declined");
  return first;
}

uint64_t Session::Call::run(Host& host, std::vector<Fitted>* timings) {
  require(is_complete(), "an input is missing");
  Model& model = *session_.model_;
  std::optional<Randomness> randomness;
  if (const std::optional<Seed>& seed = session_.seed_; session_.is_random_) {
    const uint64_t calls = seed && !seed->advances ? 0 : model.count_call();
    randomness = {!seed ? unforeseen_key() : calls ? next_key(next_key(seed->key) ^ calls) : seed->key, calls << 32};
  }
  Execution execution(model, *frame_, host, *session_.workspaces_, timings, randomness);

  Fitted first;
  std::shared_ptr<Window> window;
  int misses = calls_without_sliding_;
  if (session_.overlaps_ && !has_optional_inputs_ && misses < kPatience) {
    window = std::make_shared<Window>();
    first = enter_sliding(model, execution, *frame_, session_.ports_, last_window_.get(), *window);
    misses = first.variant ? 0 : misses + 1;
  } else if (session_.overlaps_) {
    misses = misses < kPatience + kRest - 1 ? misses + 1 : kPatience - 2;
  }
  const std::shared_ptr<Variant> sliding = first.variant;
  const std::shared_ptr<Root> root = chosen_root();
  if (!sliding) first = execution.enter(*root);
  require(first.variant != nullptr, "a part was declined");
  execution.run(std::move(first));

  if (sliding)
    for (const auto& [output, input] : sliding->carries) window->carried.emplace_back(input, kept(output));
  deliver_outputs();
  return session_.cells_.empty() && !session_.overlaps_ ? 0 : commit(std::move(window), misses);
}

// The caller's memory may change once the call has returned.
const Value& Session::Call::kept(Name name) {
  Value& value = (*frame_)[name];
  if (!made(value).block) value = Value::copy_of(value.type, value.data);
  return value;
}

void Session::Call::deliver_outputs() {
  for (Name name : session_.outputs_) {
    const Frame::Place& place = frame_->places[name];
    made(place.value);
    if (!place.target.is_set) continue;
    check_target(*session_.model_, name, place, place.value.type);
    if (place.target.data != place.value.data)
      std::memmove(place.target.data, place.value.data, place.value.type.bytes());
  }
}

uint64_t Session::Call::commit(std::shared_ptr<const Window> window, int calls_without_sliding) {
  for (const Cell& cell : session_.cells_) kept(cell.output);
  const auto lock = lock_models();
  State& next = session_.previous_;
  session_.can_undo_ = false;
  next.cells.resize(session_.cells_.size());
  for (size_t n = 0; n < next.cells.size(); ++n) next.cells[n] = (*frame_)[session_.cells_[n].output];
  next.window = std::move(window), next.calls_without_sliding = calls_without_sliding;
  std::swap(session_.state_, next);
  session_.can_undo_ = true;
  return ++session_.commits_;
}

const Value& Session::Call::output(size_t n) const { return made((*frame_)[session_.outputs_.at(n)]); }

}  // namespace pineon
