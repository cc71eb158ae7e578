// The functions that both a convolution's epilogue and an element-wise kernel apply.
#pragma once
#include "kernels/simd/simd.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr float kLog2E = 1.44269504f;

// Adding it leaves the nearest integer, plus the exponent's bias, in a float's low bits.
constexpr float kExponentMagic = 0x1.8p23f + 127;

// Within 3e-7 of the value. Above 88.72 it is infinity, and below about -87 it is 0.
PINEON_INLINE F32x4 exp(F32x4 x) {
  x = clamp(x, splat32(-87.33f), splat32(89.0f));
  // Half of the power is built and then doubled, since 2^128 has no exponent of its own.
  const F32x4 magic = splat32(kExponentMagic - 1), rounded = fma(magic, x, splat32(kLog2E)), n = sub(rounded, magic);
  const F32x4 r = fms(fms(x, n, splat32(0.693359375f)), n, splat32(-2.12194440e-4f));  // ln 2, in two parts
  F32x4 p = fma(splat32(2 * 0.166676521f), r, fma(splat32(2 * 4.18978221e-2f), r, splat32(2 * 8.28929059e-3f)));
  p = fma(splat32(2), r, fma(splat32(2 * 0.999999701f), r, fma(splat32(2 * 0.499991506f), r, p)));
  return mul(p, low_bits_as_exponent(rounded));
}

// 1 / (1 + 2^t), with 2^t from a polynomial of the fraction that is within 4e-6 of it.
PINEON_INLINE F32x4 sigmoid(F32x4 x) {
  x = clamp(x, splat32(-87.0f), splat32(87.0f));
  const F32x4 magic = splat32(kExponentMagic), rounded = fms(magic, x, splat32(kLog2E));
  const F32x4 f = fms(sub(magic, rounded), x, splat32(kLog2E)), power = low_bits_as_exponent(rounded);
  F32x4 p = fma(splat32(5.59063414e-2f), f, splat32(9.58284453e-3f));
  p = fma(splat32(0.693124191f), f, fma(splat32(0.240240991f), f, p));
  return reciprocal(fma(add(power, splat32(1)), mul(power, f), p));
}

#if defined(PINEON_TARGET_NEON_FP16)
PINEON_INLINE F16x8 exp(F16x8 x) {
  return through_float32(x, [](F32x4 part) PINEON_INLINE_LAMBDA { return exp(part); });
}

// As in float32. It levels off at 3e-5, where fp16 runs out of exponent.
PINEON_INLINE F16x8 sigmoid(F16x8 x) {
  x = clamp(x, splat(-10.4f), splat(10.0f));
  const F16x8 magic = splat(0x1.8p10f + 15), rounded = fms(magic, x, splat(kLog2E));
  const F16x8 f = fms(sub(magic, rounded), x, splat(kLog2E)), power = low_bits_as_exponent(rounded);
  const F16x8 p = fma(splat(0.69328f), f, fma(splat(0.24221f), f, splat(0.05501f)));
  return reciprocal(fma(add(power, splat(1)), mul(power, f), p));
}
constexpr float kSigmoidFloor = -10.4f;
#else
constexpr float kSigmoidFloor = -87.0f;
#endif

// `x` stops where the sigmoid does, so that their product stays near 0.
PINEON_INLINE Vec silu(Vec x) { return mul(max(x, splat(kSigmoidFloor)), sigmoid(x)); }
PINEON_INLINE Vec hard_sigmoid(Vec x) { return clamp(fma(splat(0.5f), x, splat(1.0f / 6)), splat(0), splat(1)); }
PINEON_INLINE Vec hard_swish(Vec x) { return mul(x, hard_sigmoid(x)); }
PINEON_INLINE Vec prelu(Vec x, Vec slope) { return select(less(x, splat(0)), mul(x, slope), x); }

}  // namespace
}  // namespace pineon::PINEON_TARGET
