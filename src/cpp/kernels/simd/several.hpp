// A few vectors that go through each operation together. A polynomial is one long chain of results, and a Cortex-A72
// cannot look far enough ahead to overlap one vector's chain with the next.
#pragma once

#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class V, int N>
struct Several {
  Several() = default;
  PINEON_INLINE Several(V all) {
    unroll<N>([&](auto n) PINEON_INLINE_LAMBDA { part[n] = all; });
  }

#define PINEON_EACH(name, parameters, ...)                                             \
  PINEON_INLINE friend Several name parameters {                                       \
    Several y;                                                                         \
    _Pragma("GCC unroll 8") for (int n = 0; n < N; ++n) y.part[n] = name(__VA_ARGS__); \
    return y;                                                                          \
  }
#define PINEON_UNARY(name) PINEON_EACH(name, (Several a), a.part[n])
#define PINEON_BINARY(name) PINEON_EACH(name, (Several a, Several b), a.part[n], b.part[n])
#define PINEON_TERNARY(name) PINEON_EACH(name, (Several a, Several b, Several c), a.part[n], b.part[n], c.part[n])
  // clang-format off
  PINEON_UNARY(abs) PINEON_UNARY(reciprocal) PINEON_UNARY(low_bits_as_exponent)
  PINEON_BINARY(add) PINEON_BINARY(sub) PINEON_BINARY(mul) PINEON_BINARY(min) PINEON_BINARY(max)
  PINEON_TERNARY(fma) PINEON_TERNARY(fms)
#undef PINEON_EACH
#undef PINEON_UNARY
#undef PINEON_BINARY
#undef PINEON_TERNARY

  V part[N];
  // clang-format on
};

// A multiply-add overwrites its addend. Loading that afresh leaves the vector pipes free, and copying it would not.
template <class V>
PINEON_INLINE V fresh(const V& constant) {
#if defined(PINEON_SCHEDULED)
  V v;
  asm volatile("ldr %q0, %1" : "=w"(v) : "m"(constant));
  return v;
#else
  return constant;
#endif
}

// The highest power's term comes first.
template <size_t kCount, int N>
PINEON_INLINE Several<F32x4, N> horner(Several<F32x4, N> x, const F32x4 (&terms)[kCount]) {
  Several<F32x4, N> sum = terms[0];
  unroll<kCount - 1>([&](auto k) PINEON_INLINE_LAMBDA {
    PINEON_UNROLLED for (int n = 0; n < N; ++n) sum.part[n] = fma(fresh(terms[k + 1]), sum.part[n], x.part[n]);
  });
  return sum;
}

constexpr F32x4 term(float value) { return F32x4{value, value, value, value}; }

}  // namespace
}  // namespace pineon::PINEON_TARGET
