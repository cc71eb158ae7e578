#include "sessions/sliding.hpp"

#include <cstring>

namespace pineon {
namespace {

constexpr int kMostSuspects = 16;
constexpr double kLongestMove = 0.8;  // of the window: past it, the copies cost more than is saved

// Whether `count` entries along the axis, from the shift on in `last`, are the first ones of `x`, bit for bit.
bool repeats(const Value& last, const Value& x, Move move, Index count) {
  Index entry = size_of(x.type.dtype);
  for (Index axis = move.axis + 1; axis < x.type.rank(); ++axis) entry *= x.type.shape[axis];
  const Index run = x.type.shape[move.axis] * entry;
  for (Index first = 0; first < x.type.bytes(); first += run)
    if (std::memcmp(last.data + first + move.shift * entry, x.data + first, count * entry)) return false;
  return true;
}

bool leads_to(const Value& last, const Value& x, Move move) {
  return repeats(last, x, move, x.type.shape[move.axis] - move.shift);
}

// The move that leads to `x`, unless `x` is so even that several along that axis would, or it has not changed.
std::optional<Move> only_move(const Value& last, const Value& x) {
  if (std::memcmp(last.data, x.data, x.type.bytes()) == 0) return {};
  for (Index axis = 0; axis < x.type.rank(); ++axis) {
    std::vector<Move> found;
    for (Index shift = 1, suspects = 0; shift < x.type.shape[axis] && suspects < kMostSuspects; ++shift) {
      if (!repeats(last, x, {axis, shift}, 1)) continue;
      ++suspects;
      if (leads_to(last, x, {axis, shift})) found.push_back({axis, shift});
    }
    if (found.size() == 1) return found[0];
  }
  return {};
}

std::optional<Stream> stream_for(Model& model, const Window& window, Name moving, Move move) {
  if (move.shift > kLongestMove * window.largest.type.shape[move.axis]) return {};
  const auto lock = lock_models();
  const auto root = [&](const char* kind) {
    DataWriter key;
    key.list(5).text(kind).text(model.text(moving)).integer(move.axis).integer(move.shift).list(window.types.size());
    for (const TensorType& type : window.types) write_type(key, type);
    return model.root(key.finish().bytes, true);
  };
  const Stream stream{move, root("start"), root("step")};
  return stream.start && stream.step && !stream.step->is_declined ? std::optional(stream) : std::nullopt;
}

}  // namespace

Fitted enter_sliding(Model& model, Execution& execution, Frame& frame, std::span<const Session::Port> ports,
                     const Window* last, Window& window) {
  Name moving = Model::kAbsent;
  for (const Session::Port& port : ports) {
    if (port.kind != Session::Port::Kind::required) continue;
    const TensorType& type = window.types.emplace_back(frame[port.name].type);
    if (moving == Model::kAbsent || type.elements() > frame[moving].type.elements()) moving = port.name;
  }
  if (moving == Model::kAbsent) return {};
  const Value& x = window.largest = Value::copy_of(frame[moving].type, frame[moving].data);
  if (!last || last->types != window.types) return {};

  const auto enter = [&](const Stream& stream, Root& root) {
    Fitted first = execution.enter(root);
    if (first.variant) window.stream = stream;
    return first;
  };
  if (last->stream && leads_to(last->largest, x, last->stream->move)) {
    for (const auto& [name, value] : last->carried) frame[name] = value;
    return enter(*last->stream, *last->stream->step);
  }
  if (const std::optional<Move> move = only_move(last->largest, x)) {
    if (const std::optional<Stream> stream = stream_for(model, window, moving, *move)) {
      if (Fitted first = enter(*stream, *stream->start); first.variant) return first;
    }
  }
  return last->stream ? enter(*last->stream, *last->stream->start) : Fitted{};
}

}  // namespace pineon
