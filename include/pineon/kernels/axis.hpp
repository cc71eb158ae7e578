// Kernels that work along one axis: reductions, softmax, running sums and layer normalisation.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

constexpr int kMostAxisParameters = 2;

// `count` sequences of `extent` elements. Strides are in bytes. As lines, each sequence is adjacent in memory and the
// strides lead from one to the next. As columns, the sequences lie side by side and the strides lead along them.
struct Slab {
  const std::byte* x;
  std::byte* y;
  Index extent, count;
  Index x_stride, y_stride;
  double parameters[kMostAxisParameters];
  const std::byte *scale, *bias;  // `extent` accumulators each, for a `weighted` kernel
};

// A sequence's result does not depend on which others are in the slab.
struct AxisKernel {
  static constexpr char kFamily[] = "axis";
  Kernel id;
  void (*lines)(const Slab&);
  void (*columns)(const Slab&);
  DType result;
  bool reduces;  // one result for each sequence, not one for each element
  bool weighted;
  float cycles;  // for each element, roughly
};

}  // namespace pineon
