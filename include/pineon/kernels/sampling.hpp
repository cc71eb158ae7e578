// Float32 kernels of the operators that read or write an image at computed positions.
#pragma once
#include "pineon/kernels/movement.hpp"

namespace pineon {

// y[r][i] += x[r][i]
using CombineRows = void (*)(SourceRows x, TargetRows y, Index rows, Index count);

struct AccumulateKernel {
  static constexpr char kFamily[] = "accumulate";
  Kernel id;
  CombineRows run;
};

struct WeightedPixel {
  const float* channels;
  float weight;
};

// The "sum" or the "max" of some weighted pixels, and of what `y` holds if `resume`. No pixels at all give 0.
struct BlendKernel {
  static constexpr char kFamily[] = "blend";
  Kernel id;
  void (*run)(const WeightedPixel* pixels, Index count, float* y, Index channels, bool resume);
};

// Along one axis, for each of a batch of points: the first of its `taps` neighbouring positions, and their weights.
struct GridTaps {
  static constexpr Index kPoints = 64, kMostTaps = 4;
  static constexpr float kFarthest = 1 << 22;  // positions are held to this; a NaN becomes its negative
  float first[kPoints], weights[kMostTaps][kPoints];
};

// "nearest", "linear" or "cubic". Coordinates lie `stride` floats apart, and g is at `((g + 1) * span - shift) / 2`.
struct GridKernel {
  static constexpr char kFamily[] = "grid";
  Kernel id;
  Index taps;
  void (*run)(const float* coordinates, Index stride, Index points, float span, float shift, GridTaps& taps);
};

}  // namespace pineon
