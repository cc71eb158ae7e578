#pragma once

#include "kernels/simd/across.hpp"
#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// The factor of an RMS norm.
inline float over_rms(const float* x, Index count, float epsilon) {
  F32x4 sums[4] = {};
  Index n = 0;
  for (; n + 16 <= count; n += 16) {
    PINEON_UNROLLED for (int k = 0; k < 4; ++k) sums[k] = fma(sums[k], load(x + n + 4 * k), load(x + n + 4 * k));
  }
  for (; n < count; n += 4) sums[0] = fma(sums[0], load_part(x + n, count - n), load_part(x + n, count - n));
  return 1 / __builtin_sqrtf(sum_of(sums_of(sums)) / count + epsilon);
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
