// Pooling: the maximum or the sum of a list of taps, for a run of pixels.
#pragma once
#include "pineon/kernel.hpp"

namespace pineon {

// Channel c of output pixel x combines, in order, channel c at `taps[t] + x * input_step` for every t.
// Steps are in bytes, there is at least one tap, and the output overlaps no tap.
struct PoolRun {
  const std::byte* const* taps;
  Index tap_count, input_step;
  std::byte* output;
  Index output_step, pixels, channels;
  float scale;  // of a sum
};

// Variants "max" and "sum". A window is pooled in one pass, or first down its rows and then across its columns.
struct PoolKernel {
  static constexpr char kFamily[] = "pool";
  using Function = void (*)(const PoolRun&);

  Kernel id;
  Index lanes;
  DType partial;  // what `down` writes and `across` reads
  Function whole, down, across;
};

}  // namespace pineon
