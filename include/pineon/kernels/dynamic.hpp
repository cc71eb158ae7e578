// Products whose activations are rounded to 8 bits at run time, and whose results are float32.
#pragma once

#include "pineon/kernel.hpp"

namespace pineon {

// Rows and weights are padded with zeros to whole steps of the depth.
constexpr Index kDynamicStep = 16, kDynamicChannels = 4;
// So that no sum can leave 32 bits.
constexpr Index kDeepestDynamic = 1 << 16;

// A row of int8 begins with this. Step q stands for (q - zero) * scale, and `total` is the sum of the steps.
struct RowGrid {
  float scale, zero, total, unused;
};

// A panel begins with this. Then, for each step of the depth, come the int8 weights of each channel.
struct DynamicHead {
  float scales[kDynamicChannels], zeros[kDynamicChannels], bias[kDynamicChannels];
  float totals[kDynamicChannels];  // of the weights, each less its zero point
};

struct DynamicKernel {
  static constexpr char kFamily[] = "dynamic";
  Kernel id;
  // The least and the greatest of 0 and these. A NaN is passed on.
  void (*extremes)(const float* x, Index count, float& low, float& high);
  // Writes a row. `zero` is from 0 to 255, as for uint8.
  void (*quantize)(const float* x, Index count, float scale, int zero, std::byte* row);
};

struct DynamicGemmCall {
  const std::byte *x, *panels;
  std::byte* y;
  Index x_stride, y_stride, rows, channels, steps;
  bool has_weight_zeros;
};

struct DynamicGemmKernel {
  static constexpr char kFamily[] = "dynamic_gemm";
  Kernel id;
  float multiply_adds_per_cycle;
  bool adds_pairs;  // it sums products 8 apart in 16 bits, so their weights may not both be -128
  void (*run)(const DynamicGemmCall& call);
};

}  // namespace pineon
