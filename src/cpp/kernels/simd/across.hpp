// Moves and sums across the lanes of float32 vectors.
#pragma once

#include "kernels/simd/simd.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class V>
PINEON_INLINE V evens(V a, V b) {
  return __builtin_shufflevector(a, b, 0, 2, 4, 6);
}
template <class V>
PINEON_INLINE V odds(V a, V b) {
  return __builtin_shufflevector(a, b, 1, 3, 5, 7);
}

PINEON_INLINE void transpose(F32x4 (&v)[4]) {
  const F32x4 a = evens(v[0], v[1]), b = odds(v[0], v[1]), c = evens(v[2], v[3]), d = odds(v[2], v[3]);
  v[0] = evens(a, c), v[1] = evens(b, d), v[2] = odds(a, c), v[3] = odds(b, d);
}

#if defined(__aarch64__) && !defined(PINEON_TARGET_SCALAR)
PINEON_INLINE F32x4 add_pairs(F32x4 a, F32x4 b) { return vpaddq_f32(a, b); }
PINEON_INLINE I32x4 add_pairs(I32x4 a, I32x4 b) { return vpaddq_s32(a, b); }
PINEON_INLINE float largest_lane(F32x4 v) { return vmaxvq_f32(v); }
#else
PINEON_INLINE F32x4 add_pairs(F32x4 a, F32x4 b) { return add(evens(a, b), odds(a, b)); }
PINEON_INLINE I32x4 add_pairs(I32x4 a, I32x4 b) { return evens(a, b) + odds(a, b); }
PINEON_INLINE float largest_lane(F32x4 v) {
  v = max(evens(v, v), odds(v, v));
  return max(evens(v, v), odds(v, v))[0];
}
#endif

// Lane n is the sum of `v[n]`.
template <class V>
PINEON_INLINE V sums_of(const V (&v)[4]) {
  return add_pairs(add_pairs(v[0], v[1]), add_pairs(v[2], v[3]));
}

template <class V>
PINEON_INLINE auto sum_of(V v) {
  v = add_pairs(v, v);
  return add_pairs(v, v)[0];
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
