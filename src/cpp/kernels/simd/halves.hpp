// Eight float16 values to float32 vectors. Every Arm core with fused multiply-adds converts them.
#pragma once

#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

PINEON_INLINE void load_halves(const void* from, F32x4 (&to)[2]) {
#if defined(PINEON_TARGET_SCALAR)
  using U16x4 = uint16_t __attribute__((vector_size(8)));
  PINEON_UNROLLED for (int n = 0; n < 2; ++n) {
    U16x4 halves;
    std::memcpy(&halves, static_cast<const std::byte*>(from) + 8 * n, 8);
    const I32x4 bits = __builtin_convertvector(halves, I32x4), size = bits & 0x7FFF;
    const I32x4 normal = (size << 13) + (112 << 23) + ((size >= 0x7C00) & (112 << 23));
    const I32x4 small = I32x4(__builtin_convertvector(size, F32x4) * 0x1p-24f);
    to[n] = F32x4(U32x4(size < 0x400 ? small : normal) | U32x4(bits & 0x8000) << 16);
  }
#elif defined(__aarch64__)
  const float16x8_t halves = vreinterpretq_f16_u8(vld1q_u8(static_cast<const uint8_t*>(from)));
  to[0] = vcvt_f32_f16(vget_low_f16(halves)), to[1] = vcvt_high_f32_f16(halves);
#else
  PINEON_UNROLLED for (int n = 0; n < 2; ++n) asm("vcvt.f32.f16 %q0, %P1" : "=w"(to[n]) :
                                                  "w"(vld1_u8(static_cast<const uint8_t*>(from) + 8 * n)));
#endif
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
