// Products of float32 rows by weights that stay in 4, 8 or 16 bits until they are in registers.
#pragma once

#include "pineon/kernel.hpp"

namespace pineon {

// The depth of a block is a multiple of the step.
constexpr Index kNarrowChannels = 8, kNarrowStep = 8, kNarrowRows = 4;

// A panel is the bias and then blocks. A block of integers is each channel's scale, its zero point if they differ, and
// words: one for each channel in turn, with that channel's next steps from the low bits up. Floats are one block of
// the weights alone, in (depth, channel) order.
struct NarrowLayout {
  Index blocks, block_depth, panel_bytes;
  bool has_zeros;
  float zero;  // of them all, unless it has zeros
};

struct NarrowCall {
  const float* x;  // dense, and padded with zeros to whole blocks
  const std::byte* panels;
  std::byte* y;
  Index y_stride, rows, channels;
};

struct NarrowKernel {
  static constexpr char kFamily[] = "narrow";
  Kernel id;
  int bits;
  // For up to kNarrowRows.
  void (*run)(const NarrowLayout& layout, const NarrowCall& call);
  // Writes a panel as the float32 GEMM has it, with the depth of whole blocks.
  void (*widen)(const NarrowLayout& layout, const std::byte* panel, float* to);
};

}  // namespace pineon
