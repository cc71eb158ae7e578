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
  struct {
    int64_t begin = 0, end = 0;  // among the plan's weights
    float bytes_a_multiply_add = 0;
  } fetches = {};
  Range state = {};  // of the plan's lines

  uint32_t tasks() const { return tiling.threads() * tiling.pieces(); }
};

}  // namespace pineon
