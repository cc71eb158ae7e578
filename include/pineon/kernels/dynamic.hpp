// The two ends of a product whose activations are quantised at run time.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

// y = (sums - zero * totals) * (scale * scales) + bias. The integers wrap.
struct SumsToScale {
  const int32_t *sums, *totals;
  const float *scales, *bias;
  float* y;
  int32_t zero;
  float scale;
};

struct DynamicKernel {
  static constexpr char kFamily[] = "dynamic";
  Kernel id;
  // The least and the greatest of 0 and these. A NaN is passed on.
  void (*extremes)(const float* x, Index count, float& low, float& high);
  void (*rescale)(const SumsToScale&, Index count);
};

}  // namespace pineon
