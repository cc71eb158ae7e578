// What a cache of keys and values in float16 needs, beside attention's kernels and the GEMM.
#pragma once

#include "pineon/kernel.hpp"

namespace pineon {

// Of the float32 GEMM. A cache lies in such panels, so that it only has to be widened.
constexpr Index kCachePanel = 8;

// One head of one token. Each feature is multiplied by its cosine, and its twin by its sine.
struct Rotation {
  const float *x, *cosines, *sines;
  const float* gains;  // of an RMS norm that comes first, or null
  float epsilon, scale;
  Index features;
  bool twins_are_neighbours;  // and not half a head apart
};

struct CacheKernel {
  static constexpr char kFamily[] = "cache";
  Kernel id;
  void (*rotate)(const Rotation& rotation, float* y);
  void (*narrow)(const float* x, Index count, uint16_t* halves);
  // Writes panels of `depth` as the GEMM has them, with no bias. The stride is in halves.
  void (*widen)(const uint16_t* halves, Index stride, Index panels, Index depth, float* to);
};

}  // namespace pineon
