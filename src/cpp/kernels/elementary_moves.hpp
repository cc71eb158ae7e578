// Moves of one element at a time: the scalar kernels, and what the NEON ones use for less than a vector.
#pragma once
#include <cstring>

#include "pineon/kernels/movement.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <Index kBytes>
void transpose_elements(SourceRows x, TargetRows y, Index rows, Index columns) {
  constexpr Index kBlock = 32;  // both sides of a block stay in the first cache
  for (Index r0 = 0; r0 < rows; r0 += kBlock) {
    const Index r1 = std::min(rows, r0 + kBlock);
    for (Index c = 0; c < columns; ++c) {
      for (Index r = r0; r < r1; ++r) std::memcpy(y[c] + r * kBytes, x[r] + c * kBytes, kBytes);
    }
  }
}

template <Index kBytes>
void interleave_elements(SourceRows a, SourceRows b, TargetRows y, Index rows, Index count) {
  for (Index r = 0; r < rows; ++r) {
    for (Index i = 0; i < count; ++i) {
      std::memcpy(y[r] + 2 * i * kBytes, a[r] + i * kBytes, kBytes);
      std::memcpy(y[r] + (2 * i + 1) * kBytes, b[r] + i * kBytes, kBytes);
    }
  }
}

template <Index kBytes>
void every_other_element(SourceRows a, SourceRows, TargetRows y, Index rows, Index count) {
  for (Index r = 0; r < rows; ++r) {
    for (Index i = 0; i < count; ++i) std::memcpy(y[r] + i * kBytes, a[r] + 2 * i * kBytes, kBytes);
  }
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
