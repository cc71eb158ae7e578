// How files store blocks of steps, and how a panel does. Each is stated once, and serves to read and to write.
#pragma once

#include "pineon/kernels/blocks.hpp"

namespace pineon {

// One channel's run of blocks. Steps are counted from the lowest, and lie at the top of their bytes.
struct BlockRun {
  std::byte scale[4], minimum[2];
  uint8_t factors[8][2];  // the first is a zero point, in a format that has those
  uint32_t steps[8][kBlockWords];

  void clear(const BlockFormat& format);
  // From steps that count from the lowest to those in two's complement, or back.
  void flip_signs(const BlockFormat& format);
};

// GGUF's types hold their scales. ONNX's "uint4" and "uint8" are steps alone.
Index stored_bytes(const BlockFormat& format);

// Each needs what it writes to hold zeros.
void read_stored(const BlockFormat& format, const std::byte* stored, BlockRun& run);
void write_stored(const BlockFormat& format, BlockRun& run, std::byte* stored);
void read_packed(const BlockFormat& format, const std::byte* packed, Index lane, BlockRun& run);
void write_packed(const BlockFormat& format, BlockRun& run, Index lane, std::byte* packed);

}  // namespace pineon
