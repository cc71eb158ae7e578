// What a cache of keys and values in float16 needs, beside attention's kernels and the GEMM.
#pragma once

#include "pineon/kernel.hpp"

namespace pineon {

// Of the float32 GEMM. A cache lies in such panels, so that it only has to be widened.
constexpr Index kCachePanel = 8;
constexpr Index kFewQueries = 4;

// One head of one token. Each feature is multiplied by its cosine, and its twin by its sine.
struct Rotation {
  const float *x, *cosines, *sines;
  const float* gains;  // of an RMS norm that comes first, or null
  float epsilon, scale;
  Index features;
  bool twins_are_neighbours;  // and not half a head apart
};

// Keys or values of one page, as a product's weights.
struct HalfPanels {
  const uint16_t* halves;
  Index stride, panels, depth;  // the stride is in halves
};

struct FloatRows {
  float* first;
  Index stride;       // in floats
  bool adds = false;  // a product is added to what they hold
};

struct CacheKernel {
  static constexpr char kFamily[] = "cache";
  Kernel id;
  void (*rotate)(const Rotation& rotation, float* y);
  void (*narrow)(const float* x, Index count, uint16_t* halves);
  // Writes the panels as the GEMM has them, with no bias.
  void (*widen)(const HalfPanels& weights, float* to);
  // What the GEMM would make of those, to the bit, for up to kFewQueries rows.
  void (*multiply)(FloatRows x, Index rows, const HalfPanels& weights, FloatRows y);
};

}  // namespace pineon
