// Ways to fill the lists of pointers through which a GEMM kernel reaches its pixels.
#pragma once
#include "pineon/kernels/gemm.hpp"
#include "pineon/kernels/movement.hpp"

namespace pineon {

// Moves each on by `bytes`. `count` is a multiple of kPixelGroup.
template <class Byte>
[[gnu::always_inline]] inline void advance_pointers(Byte** pointers, Index count, Index bytes) {
  for (Byte** end = pointers + count; pointers < end; pointers += kPixelGroup) {
#pragma GCC unroll 8
    for (Index n = 0; n < kPixelGroup; ++n) pointers[n] += bytes;
  }
}

// Up to kPixelGroup evenly spaced rows of floats, times packed weights.
struct RowsProduct {
  SourceRows x;
  TargetRows y;
  Index rows, depth, channels;
  const std::byte* panels;
  bool adds = false;  // to what `y` holds
};

[[gnu::always_inline]] inline void multiply_rows(const GemmKernel& gemm, const RowsProduct& product) {
  const std::byte* from[kPixelGroup];
  std::byte* to[kPixelGroup];
  for (Index n = 0; n < kPixelGroup; ++n) {
    const Index row = std::min(n, product.rows - 1);
    from[n] = product.x[row], to[n] = product.y[row];
  }
  gemm.run({from, 1, product.depth, product.panels, to, product.adds ? to : nullptr, product.rows, product.channels,
            &kUnclamped, nullptr});
}

}  // namespace pineon
