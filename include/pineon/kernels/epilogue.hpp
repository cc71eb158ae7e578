// What a float layer does to its outputs beyond a clamp, in place, while they are still in the first-level cache.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

// Add the residual, or not; the function; scale and shift; add the residual, or not; clamp.
struct EpilogueSettings {
  bool residual_first = false;
  float scale = 1, shift = 0, low, high;
};

struct EpilogueCall {
  std::byte* values;
  const std::byte* residual;  // may be null
  Index value_stride, residual_stride, pixels, channels;
  const float* slopes;  // for prelu, from the first channel on, readable to a multiple of 8
  const EpilogueSettings* settings;
};

struct EpilogueKernel {
  static constexpr char kFamily[] = "epilogue";
  Kernel id;
  float cycles_per_element;
  void (*run)(const EpilogueCall& call);
};

}  // namespace pineon
