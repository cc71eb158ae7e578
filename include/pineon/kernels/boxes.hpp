// The float32 kernels of non-maximum suppression.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

// The axes may be in either order, so long as all boxes agree.
struct Box {
  float low[2], high[2];
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// Boxes side by side, for vectors. Unused lanes are all zero.
struct FourBoxes {
  float low[2][4], high[2][4], area[4];
  uint32_t group[4];
};

struct SuppressionKernel {
  static constexpr char kFamily[] = "suppression";
  Kernel id;
  // Whether one of `others` in the same group overlaps `box`, with an intersection over union above `limit`.
  bool (*overlaps)(const Box& box, uint32_t group, const FourBoxes* others, Index fours, float limit);
  // The largest of the first `count` scores of each row, NaNs apart. Rows are `stride` floats apart.
  void (*peaks)(const float* scores, Index stride, Index rows, Index count, float* peaks);
};

}  // namespace pineon
