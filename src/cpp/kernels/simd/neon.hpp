// F32x4 in NEON, 64-bit and 32-bit. Include simd.hpp, not this.
#pragma once
#include <arm_neon.h>

namespace pineon::PINEON_TARGET {
namespace {

using F32x4 = float32x4_t;
using I32x4 = int32x4_t;
using U32x4 = uint32x4_t;
using Mask32 = U32x4;

PINEON_INLINE F32x4 splat32(float value) { return vdupq_n_f32(value); }
PINEON_INLINE F32x4 load(const float* from) { return vld1q_f32(from); }
PINEON_INLINE F32x4 load_splat(const float* from) { return vld1q_dup_f32(from); }
PINEON_INLINE void store(float* to, F32x4 v) { vst1q_f32(to, v); }

// The first `count` lanes, from 1 to all; the others are loaded as 0.
PINEON_INLINE F32x4 load_part(const float* from, Index count) {
  if (count >= 4) return load(from);
  if (count == 1) return vld1q_lane_f32(from, splat32(0), 0);
  const F32x4 two = vcombine_f32(vld1_f32(from), vdup_n_f32(0));
  return count == 2 ? two : vld1q_lane_f32(from + 2, two, 2);
}
PINEON_INLINE void store_part(float* to, F32x4 v, Index count) {
  if (count >= 4) return store(to, v);
  if (count == 1) return vst1q_lane_f32(to, v, 0);
  vst1_f32(to, vget_low_f32(v));
  if (count == 3) vst1q_lane_f32(to + 2, v, 2);
}

PINEON_INLINE F32x4 add(F32x4 a, F32x4 b) { return vaddq_f32(a, b); }
PINEON_INLINE F32x4 sub(F32x4 a, F32x4 b) { return vsubq_f32(a, b); }
PINEON_INLINE F32x4 mul(F32x4 a, F32x4 b) { return vmulq_f32(a, b); }
PINEON_INLINE F32x4 fma(F32x4 sum, F32x4 a, F32x4 b) { return vfmaq_f32(sum, a, b); }
PINEON_INLINE F32x4 fms(F32x4 sum, F32x4 a, F32x4 b) { return vfmsq_f32(sum, a, b); }
PINEON_INLINE F32x4 neg(F32x4 a) { return vnegq_f32(a); }
PINEON_INLINE F32x4 abs(F32x4 a) { return vabsq_f32(a); }

// For finite values other than 0: an estimate of 8 bits and one cubic step, several times quicker than dividing.
PINEON_INLINE F32x4 reciprocal(F32x4 a) {
  const F32x4 estimate = vrecpeq_f32(a), error = fms(splat32(1), a, estimate);
  return fma(estimate, estimate, fma(error, error, error));
}

#if defined(__aarch64__)
template <int Lane>
PINEON_INLINE F32x4 fma_lane(F32x4 sum, F32x4 a, F32x4 b) {
  return vfmaq_laneq_f32(sum, a, b, Lane);
}
PINEON_INLINE F32x4 div(F32x4 a, F32x4 b) { return vdivq_f32(a, b); }
PINEON_INLINE F32x4 sqrt(F32x4 a) { return vsqrtq_f32(a); }
#else
template <int Lane>
PINEON_INLINE F32x4 fma_lane(F32x4 sum, F32x4 a, F32x4 b) {
  return vmlaq_lane_f32(sum, a, Lane < 2 ? vget_low_f32(b) : vget_high_f32(b), Lane % 2);
}
PINEON_INLINE F32x4 div(F32x4 a, F32x4 b) { return F32x4{a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3]}; }
PINEON_INLINE F32x4 sqrt(F32x4 a) {
  return F32x4{__builtin_sqrtf(a[0]), __builtin_sqrtf(a[1]), __builtin_sqrtf(a[2]), __builtin_sqrtf(a[3])};
}
#endif

PINEON_INLINE Mask32 less(F32x4 a, F32x4 b) { return vcltq_f32(a, b); }
PINEON_INLINE Mask32 less_equal(F32x4 a, F32x4 b) { return vcleq_f32(a, b); }
PINEON_INLINE Mask32 equal(F32x4 a, F32x4 b) { return vceqq_f32(a, b); }
PINEON_INLINE F32x4 select(Mask32 mask, F32x4 yes, F32x4 no) { return vbslq_f32(mask, yes, no); }
PINEON_INLINE F32x4 max(F32x4 a, F32x4 b) { return vmaxq_f32(a, b); }
PINEON_INLINE F32x4 min(F32x4 a, F32x4 b) { return vminq_f32(a, b); }

// The low bits of each lane, moved into the exponent.
PINEON_INLINE F32x4 low_bits_as_exponent(F32x4 a) {
  return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23));
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
