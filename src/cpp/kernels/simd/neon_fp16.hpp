// F16x8, with the functions that F32x4 has. Include simd.hpp, not this.
#pragma once
#include <arm_neon.h>

namespace pineon::PINEON_TARGET {
namespace {

using Half = float16_t;
using F16x8 = float16x8_t;
using Mask16 = uint16x8_t;

PINEON_INLINE F16x8 load(const Half* from) { return vld1q_f16(from); }
PINEON_INLINE F16x8 load_splat(const Half* from) { return vld1q_dup_f16(from); }
PINEON_INLINE void store(Half* to, F16x8 v) { vst1q_f16(to, v); }

// Built from the last element to the first, in pieces of 1, 2 and 4.
PINEON_INLINE F16x8 load_part(const Half* from, Index count) {
  if (count >= 8) return load(from);
  uint64_t rest = 0;
  if (count & 1) std::memcpy(&rest, from + count - 1, 2);
  if (count & 2) {
    uint32_t two;
    std::memcpy(&two, from + (count & 4), 4);
    rest = rest << 32 | two;
  }
  return count & 4 ? vcombine_f16(vld1_f16(from), vcreate_f16(rest)) : vcombine_f16(vcreate_f16(rest), vcreate_f16(0));
}
PINEON_INLINE void store_part(Half* to, F16x8 v, Index count) {
  if (count >= 8) return store(to, v);
  float16x4_t rest = vget_low_f16(v);
  if (count & 4) {
    vst1_f16(to, rest);
    rest = vget_high_f16(v);
  }
  if (count & 2) {
    const uint32_t two = vget_lane_u32(vreinterpret_u32_f16(rest), 0);
    std::memcpy(to + (count & 4), &two, 4);
    rest = vext_f16(rest, rest, 2);
  }
  if (count & 1) vst1_lane_f16(to + count - 1, rest, 0);
}

PINEON_INLINE F16x8 add(F16x8 a, F16x8 b) { return vaddq_f16(a, b); }
PINEON_INLINE F16x8 sub(F16x8 a, F16x8 b) { return vsubq_f16(a, b); }
PINEON_INLINE F16x8 mul(F16x8 a, F16x8 b) { return vmulq_f16(a, b); }
PINEON_INLINE F16x8 div(F16x8 a, F16x8 b) { return vdivq_f16(a, b); }
PINEON_INLINE F16x8 fma(F16x8 sum, F16x8 a, F16x8 b) { return vfmaq_f16(sum, a, b); }
PINEON_INLINE F16x8 fms(F16x8 sum, F16x8 a, F16x8 b) { return vfmsq_f16(sum, a, b); }
// In assembly because GCC splits the intrinsic into a `dup` and a plain multiply-add when a lane is used twice.
template <int Lane>
PINEON_INLINE F16x8 fma_lane(F16x8 sum, F16x8 a, F16x8 b) {
  asm("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(a), "x"(b), "i"(Lane));
  return sum;
}
PINEON_INLINE F16x8 neg(F16x8 a) { return vnegq_f16(a); }
PINEON_INLINE F16x8 abs(F16x8 a) { return vabsq_f16(a); }
PINEON_INLINE F16x8 sqrt(F16x8 a) { return vsqrtq_f16(a); }
PINEON_INLINE F16x8 reciprocal(F16x8 a) {
  const F16x8 estimate = vrecpeq_f16(a);
  return fma(estimate, estimate, fms(vdupq_n_f16(1), a, estimate));
}

PINEON_INLINE Mask16 less(F16x8 a, F16x8 b) { return vcltq_f16(a, b); }
PINEON_INLINE Mask16 less_equal(F16x8 a, F16x8 b) { return vcleq_f16(a, b); }
PINEON_INLINE Mask16 equal(F16x8 a, F16x8 b) { return vceqq_f16(a, b); }
PINEON_INLINE F16x8 select(Mask16 mask, F16x8 yes, F16x8 no) { return vbslq_f16(mask, yes, no); }
PINEON_INLINE F16x8 max(F16x8 a, F16x8 b) { return vmaxq_f16(a, b); }
PINEON_INLINE F16x8 min(F16x8 a, F16x8 b) { return vminq_f16(a, b); }

PINEON_INLINE F16x8 low_bits_as_exponent(F16x8 a) {
  return vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(a), 10));
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
