// For a session that overlaps: notices that the largest input is the last one moved along an axis.
#pragma once
#include "sessions/execution.hpp"

namespace pineon {

struct Move {
  Index axis, shift;
};

// Two forms of the graph for one move. `start` computes everything, and `step` what is new, from what either carries.
struct Stream {
  Move move;
  std::shared_ptr<Root> start, step;
};

// What a call leaves for the next.
struct Window {
  std::vector<TensorType> types;  // of all the inputs
  Value largest;
  std::optional<Stream> stream;
  std::vector<std::pair<Name, Value>> carried;
};

// Fills in `window`, but for what is carried, and enters one of its stream's roots. Null if it has no stream.
Fitted enter_sliding(Model& model, Execution& execution, Frame& frame, std::span<const Session::Port> ports,
                     const Window* last, Window& window);

}  // namespace pineon
