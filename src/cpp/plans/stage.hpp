// What making a plan leaves for running it.
#pragma once
#include "pineon/plan.hpp"
#include "plans/tiling.hpp"

namespace pineon {

// A step or one of its passes.
struct Plan::Stage {
  size_t number;
  std::shared_ptr<const Operator> pass;
  Tiling tiling;
  size_t first_view;
  bool moves;  // with the turns of its loop
  const Entry* next_weights = nullptr;

  uint32_t tasks() const { return tiling.threads() * tiling.pieces(); }
};

// Of the next step's weights.
inline Index most_fetched_bytes() { return cpu().shared_cache_bytes / 3; }

}  // namespace pineon
