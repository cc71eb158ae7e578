// F32x4 without intrinsics. Include simd.hpp, not this.
#pragma once

namespace pineon::PINEON_TARGET {
namespace {

using F32x4 = float __attribute__((vector_size(16)));
using I32x4 = int32_t __attribute__((vector_size(16)));
using U32x4 = uint32_t __attribute__((vector_size(16)));
using Mask32 = I32x4;

PINEON_INLINE F32x4 splat32(float value) { return F32x4{value, value, value, value}; }
PINEON_INLINE F32x4 load(const float* from) {
  F32x4 v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
PINEON_INLINE F32x4 load_splat(const float* from) { return splat32(*from); }
PINEON_INLINE void store(float* to, F32x4 v) { std::memcpy(to, &v, sizeof v); }

// The first `count` lanes, from 1 to all; the others are loaded as 0.
PINEON_INLINE F32x4 load_part(const float* from, Index count) {
  return F32x4{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}
PINEON_INLINE void store_part(float* to, F32x4 v, Index count) {
  to[0] = v[0];
  if (count > 1) to[1] = v[1];
  if (count > 2) to[2] = v[2];
  if (count > 3) to[3] = v[3];
}

PINEON_INLINE F32x4 add(F32x4 a, F32x4 b) { return a + b; }
PINEON_INLINE F32x4 sub(F32x4 a, F32x4 b) { return a - b; }
PINEON_INLINE F32x4 mul(F32x4 a, F32x4 b) { return a * b; }
PINEON_INLINE F32x4 div(F32x4 a, F32x4 b) { return a / b; }
PINEON_INLINE F32x4 reciprocal(F32x4 a) { return 1.0f / a; }
PINEON_INLINE F32x4 fma(F32x4 sum, F32x4 a, F32x4 b) { return sum + a * b; }
PINEON_INLINE F32x4 fms(F32x4 sum, F32x4 a, F32x4 b) { return sum - a * b; }
template <int Lane>
PINEON_INLINE F32x4 fma_lane(F32x4 sum, F32x4 a, F32x4 b) {
  return sum + a * b[Lane];
}
PINEON_INLINE F32x4 neg(F32x4 a) { return -a; }
PINEON_INLINE F32x4 abs(F32x4 a) { return F32x4(U32x4(a) & 0x7FFFFFFF); }
PINEON_INLINE F32x4 sqrt(F32x4 a) {
  return F32x4{__builtin_sqrtf(a[0]), __builtin_sqrtf(a[1]), __builtin_sqrtf(a[2]), __builtin_sqrtf(a[3])};
}

PINEON_INLINE Mask32 less(F32x4 a, F32x4 b) { return a < b; }
PINEON_INLINE Mask32 less_equal(F32x4 a, F32x4 b) { return a <= b; }
PINEON_INLINE Mask32 equal(F32x4 a, F32x4 b) { return a == b; }
PINEON_INLINE F32x4 select(Mask32 mask, F32x4 yes, F32x4 no) { return mask ? yes : no; }
PINEON_INLINE F32x4 max(F32x4 a, F32x4 b) { return select((a < b) | (b != b), b, a); }
PINEON_INLINE F32x4 min(F32x4 a, F32x4 b) { return select((b < a) | (b != b), b, a); }

// The low bits of each lane, moved into the exponent.
PINEON_INLINE F32x4 low_bits_as_exponent(F32x4 a) { return F32x4(U32x4(a) << 23); }

}  // namespace
}  // namespace pineon::PINEON_TARGET
