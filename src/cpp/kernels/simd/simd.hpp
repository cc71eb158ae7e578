// The vector type of the instruction set that this file is being compiled for, and what can be done with it.
//
//   target     Float   Vec     kLanes
//   scalar     float   F32x4   4        plain C++, which a compiler may vectorise
//   neon       float   F32x4   4
//   neon_fp16  Half    F16x8   8        F32x4 is there too, for long sums
//
// Use these functions and not + or *: on 32-bit Arm the compiler turns vector operators into scalar code.
// `min` and `max` pass a NaN on. Everything here has internal linkage, so the linker cannot mix up the targets.
#pragma once
#include <cstring>
#include <utility>

#include "pineon/kernel.hpp"

#define PINEON_INLINE [[gnu::always_inline]] inline
#define PINEON_INLINE_LAMBDA __attribute__((always_inline))

#if defined(PINEON_TARGET_SCALAR)
#include "kernels/simd/portable.hpp"
#else
#include "kernels/simd/neon.hpp"
#endif
#if defined(PINEON_TARGET_NEON_FP16)
#include "kernels/simd/neon_fp16.hpp"
#endif

namespace pineon::PINEON_TARGET {
namespace {

#if defined(PINEON_TARGET_SCALAR)
constexpr Isa kIsa = Isa::scalar;
#elif defined(PINEON_TARGET_NEON)
constexpr Isa kIsa = Isa::neon;
#else
constexpr Isa kIsa = Isa::neon_v82;
#endif

#if defined(PINEON_TARGET_NEON_FP16)
using Float = Half;
using Vec = F16x8;
constexpr DType kFloat = DType::f16;
PINEON_INLINE Vec splat(float value) { return vdupq_n_f16(value); }
#else
using Float = float;
using Vec = F32x4;
constexpr DType kFloat = DType::f32;
PINEON_INLINE Vec splat(float value) { return splat32(value); }
#endif

constexpr int kLanes = sizeof(Vec) / sizeof(Float);

// Calls `body(std::integral_constant<int, i>)` for each i below N, so that arrays of vectors stay in registers.
template <int N, class Body>
PINEON_INLINE void unroll(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>)
      PINEON_INLINE_LAMBDA { (body(std::integral_constant<int, I>()), ...); }(std::make_integer_sequence<int, N>());
}

// A Vec as float32 vectors, and back.
constexpr int kWideParts = kLanes / 4;
struct Wide {
  F32x4 part[kWideParts];
};

#if defined(PINEON_TARGET_NEON_FP16)
PINEON_INLINE Wide widen(Vec v) { return {{vcvt_f32_f16(vget_low_f16(v)), vcvt_high_f32_f16(v)}}; }
PINEON_INLINE Vec narrow(Wide w) { return vcvt_high_f16_f32(vcvt_f16_f32(w.part[0]), w.part[1]); }
#else
PINEON_INLINE Wide widen(Vec v) { return {{v}}; }
PINEON_INLINE Vec narrow(Wide w) { return w.part[0]; }
#endif

PINEON_INLINE Vec load_floats(const float* from) {
  Wide wide;
  unroll<kWideParts>([&](auto n) PINEON_INLINE_LAMBDA { wide.part[n] = load(from + 4 * n); });
  return narrow(wide);
}

template <class Function>
PINEON_INLINE Vec through_float32(Vec v, Function function) {
  Wide w = widen(v);
  unroll<kWideParts>([&](auto n) PINEON_INLINE_LAMBDA { w.part[n] = function(w.part[n]); });
  return narrow(w);
}

template <class V>
PINEON_INLINE V clamp(V v, V low, V high) {
  return min(max(v, low), high);
}

// The pointer `bytes` further on.
template <class T>
PINEON_INLINE T* advance(T* pointer, Index bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(pointer) + bytes);
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
