// What the convolution kernels share: weights before packing, and what happens to a finished sum.
#pragma once
#include <cmath>
#include <span>

#include "pineon/kernel.hpp"

namespace pineon {

// Weight (o, tap, k) is element `o * channel_stride + taps[tap] + k * depth_stride`, for k below `depth`.
// Float kernels of either width are given float32 weights and bias; 8-bit ones, int8 or uint8 and int32.
struct Filter {
  const void* weights;
  DType dtype;
  Index channel_stride, depth_stride;
  std::span<const Index> taps;
  Index depth;
  const void* bias;  // may be null

  // 8-bit only. The arrays have an entry for each output channel.
  const float* multipliers = nullptr;
  const int32_t* weight_zeros = nullptr;
  int32_t input_zero = 0;

  Index at(Index o, Index tap, Index k) const { return o * channel_stride + taps[tap] + k * depth_stride; }
};

// For a panel whose head steers its kernel: whether it is safe to run. One that comes from a file may hold anything.
using PanelCheck = bool (*)(const std::byte* panel, Index channels, bool raw);

// The same for every channel and tile of a layer.
struct OutputRange {
  float low, high;
  int32_t input_zero = 0, output_zero = 0;  // 8-bit only, as `low` and `high` are then: values of the tensors' dtype
  bool raw = false;                         // 8-bit sums leave as int32, and the filter has no multipliers
};

inline constexpr OutputRange kUnclamped{-INFINITY, INFINITY};

}  // namespace pineon
