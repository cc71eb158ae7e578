// Single AArch64 instructions that stay in the order written, with the registers still left to the compiler.
#pragma once
#include "kernels/simd/simd.hpp"

#if defined(__aarch64__) && !defined(PINEON_TARGET_SCALAR)
#define PINEON_SCHEDULED 1
#endif

// For loops over registers that need no constant expression: far quicker to compile than `unroll`.
#define PINEON_UNROLLED _Pragma("GCC unroll 16")

namespace pineon::PINEON_TARGET {
namespace {

template <int Bytes>
PINEON_INLINE void prefetch([[maybe_unused]] const void* pointer) {
#if defined(PINEON_SCHEDULED)
  asm volatile("prfm pldl1keep, [%0, %1]" : : "r"(pointer), "i"(Bytes));
#elif defined(PINEON_TARGET_NEON)
  __builtin_prefetch(static_cast<const char*>(pointer) + Bytes);
#endif
}

// Keeps a pointer in a register of its own, where the compiler would rebuild it from others at each use.
template <class T>
PINEON_INLINE void pin([[maybe_unused]] T& pointer) {
#if defined(PINEON_SCHEDULED)
  asm volatile("" : "+r"(pointer));
#endif
}

// Keeps what made a value in its place among others so marked.
PINEON_INLINE void keep_here([[maybe_unused]] Vec v) {
#if defined(PINEON_SCHEDULED)
  asm volatile("" : : "w"(v));
#endif
}

// By value, since GCC may leave in memory a whole object of which assembly is given a part.
PINEON_INLINE Vec fma_here(Vec sum, Vec a, Vec b) {
#if !defined(PINEON_SCHEDULED)
  sum = fma(sum, a, b);
#elif defined(PINEON_TARGET_NEON_FP16)
  asm volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
#else
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
#endif
  return sum;
}

#if defined(PINEON_SCHEDULED)
template <int Lane>
PINEON_INLINE void fma_lane_here(Vec& sum, Vec a, Vec b) {
#if defined(PINEON_TARGET_NEON_FP16)
  asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(a), "x"(b), "i"(Lane));
#else
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(a), "w"(b), "i"(Lane));
#endif
}

// These loads do not tell the compiler what they read: use them only on memory that the function does not write.
template <int Bytes>
PINEON_INLINE void load_here(Vec& v, const Float* from) {
  asm volatile("ldr %q0, [%1, %2]" : "=w"(v) : "r"(from), "i"(Bytes));
}
PINEON_INLINE void load_and_step(Vec& v, const Float*& from) {
  asm volatile("ldr %q0, [%1], 16" : "=w"(v), "+r"(from));
}

// A Cortex-A53 takes two cycles over a 128-bit load, and multiplies in neither. It can load the high half into an
// integer register beside a multiply-add, and the low half beside the insertion of the previous vector's high half.
template <int Bytes>
PINEON_INLINE void load_high_half(uint64_t& half, const Float* from) {
  asm volatile("ldr %0, [%1, %2]" : "=r"(half) : "r"(from), "i"(Bytes + 8));
}
template <int Bytes>
PINEON_INLINE void load_low_half(Vec& v, const Float* from) {
  asm volatile("ldr %d0, [%1, %2]" : "=w"(v) : "r"(from), "i"(Bytes));
}
PINEON_INLINE void load_low_half_and_step(Vec& v, const Float*& from) {
  asm volatile("ldr %d0, [%1], 16" : "=w"(v), "+r"(from));
}
PINEON_INLINE void insert_high_half(Vec& v, uint64_t half) { asm volatile("ins %0.d[1], %1" : "+w"(v) : "r"(half)); }
#endif

}  // namespace
}  // namespace pineon::PINEON_TARGET
