// Kernels whose every output element depends on the inputs at its position alone.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

constexpr int kMostMapInputs = 4, kMostMapParameters = 3;

// Lines of adjacent elements. Strides are in bytes.
struct MapBlock {
  struct Source {
    const std::byte* data;
    Index stride;   // 0 where every line reads the same elements
    bool repeated;  // one element stands for a whole line
  };

  Index lines, length;
  Source inputs[kMostMapInputs];
  std::byte* output;
  Index output_stride;
  const double* parameters;  // kMostMapParameters of them
};

using MapFunction = void (*)(const MapBlock&);

// The variant names the function. Inputs and output have the row's dtype, so a truth is a 1 or a 0 in it.
struct MapKernel {
  static constexpr char kFamily[] = "map";
  Kernel id;
  MapFunction run;
  int inputs;
  float cycles;  // for each element, roughly
};

// From the row's dtype to the one that the variant names.
struct CastKernel {
  static constexpr char kFamily[] = "cast";
  Kernel id;
  MapFunction run;
  DType to;
  float cycles;
};

}  // namespace pineon
