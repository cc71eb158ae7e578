// Sixteen values as float32, from and to the types that images are stored in.
#pragma once
#include <bit>
#include <limits>

#include "kernels/simd/simd.hpp"

namespace pineon::PINEON_TARGET {
namespace {

struct Block {
  static constexpr Index kSize = 16;
  F32x4 part[4];
};

// Bytes are loaded this much too high: one placed in a float of this size needs no conversion.
constexpr float kByteOffset = 32768;

struct HalfBits {
  uint16_t bits;
};

PINEON_INLINE void store_block(float* to, const Block& block) {
  unroll<4>([&](auto n) PINEON_INLINE_LAMBDA { store(to + 4 * n, block.part[n]); });
}

// Adding it rounds a small float to the nearest integer, ties to even, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23f;

template <class T>
PINEON_INLINE F32x4 rounded_in_low_bits(F32x4 v) {
  return add(clamp(v, splat32(std::numeric_limits<T>::min()), splat32(std::numeric_limits<T>::max())),
             splat32(kRounder));
}

#if defined(PINEON_TARGET_SCALAR)
template <class T>
PINEON_INLINE Block load_offset_bytes(const T* from) {
  Block block;
  unroll<4>([&](auto n) PINEON_INLINE_LAMBDA {
    const I32x4 values = {from[4 * n], from[4 * n + 1], from[4 * n + 2], from[4 * n + 3]};
    block.part[n] = __builtin_convertvector(values, F32x4) + kByteOffset;
  });
  return block;
}

template <class T>
  requires(sizeof(T) == 1)
PINEON_INLINE void store_block(T* to, const Block& block) {
  unroll<4>([&](auto n) PINEON_INLINE_LAMBDA {
    const I32x4 bits = I32x4(rounded_in_low_bits<T>(block.part[n]));
    unroll<4>([&](auto lane) PINEON_INLINE_LAMBDA { to[4 * n + lane] = static_cast<T>(bits[lane()]); });
  });
}
#else
template <class T>
PINEON_INLINE Block load_offset_bytes(const T* from) {
  uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(from));
  if constexpr (std::is_signed_v<T>) bytes = veorq_u8(bytes, vdupq_n_u8(128));
  const uint8x16x2_t shifted = vzipq_u8(vdupq_n_u8(0), bytes);
  const uint16x8_t exponent = vdupq_n_u16(std::bit_cast<uint32_t>(kByteOffset) >> 16);
  Block block;
  unroll<2>([&](auto half) PINEON_INLINE_LAMBDA {
    const uint16x8x2_t floats = vzipq_u16(vreinterpretq_u16_u8(shifted.val[half]), exponent);
    unroll<2>([&](auto n) PINEON_INLINE_LAMBDA {
      const F32x4 v = vreinterpretq_f32_u16(floats.val[n]);
      block.part[2 * half + n] = std::is_signed_v<T> ? sub(v, splat32(128)) : v;
    });
  });
  return block;
}

template <class T>
  requires(sizeof(T) == 1)
PINEON_INLINE void store_block(T* to, const Block& block) {
  const auto eight = [&](int n) PINEON_INLINE_LAMBDA {
#if defined(__aarch64__)
    const int16x8_t v = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(block.part[n])), vcvtnq_s32_f32(block.part[n + 1]));
    return std::is_signed_v<T> ? vreinterpret_u8_s8(vqmovn_s16(v)) : vqmovun_s16(v);
#else
    return vmovn_u16(vcombine_u16(vmovn_u32(vreinterpretq_u32_f32(rounded_in_low_bits<T>(block.part[n]))),
                                  vmovn_u32(vreinterpretq_u32_f32(rounded_in_low_bits<T>(block.part[n + 1])))));
#endif
  };
  vst1q_u8(reinterpret_cast<uint8_t*>(to), vcombine_u8(eight(0), eight(2)));
}
#endif

#if defined(__aarch64__) && !defined(PINEON_TARGET_SCALAR)
PINEON_INLINE void store_block(HalfBits* to, const Block& block) {
  unroll<2>([&](auto n) PINEON_INLINE_LAMBDA {
    const float16x8_t halves = vcvt_high_f16_f32(vcvt_f16_f32(block.part[2 * n]), block.part[2 * n + 1]);
    vst1q_u16(reinterpret_cast<uint16_t*>(to) + 8 * n, vreinterpretq_u16_f16(halves));
  });
}
#else
// For anything but NaN.
inline HalfBits half_bits(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value), size = bits & 0x7FFFFFFF;
  uint32_t half = 0x7C00;
  if (size < std::bit_cast<uint32_t>(0x1p-14f)) {  // subnormal: the adder rounds to steps of 2^-24
    half = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5f) & 0x7FF;
  } else if (size < std::bit_cast<uint32_t>(65536.0f)) {
    half = (size - ((127 - 15) << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
  }
  return {static_cast<uint16_t>(half | (bits >> 31 << 15))};
}

PINEON_INLINE void store_block(HalfBits* to, const Block& block) {
  for (int n = 0; n < Block::kSize; ++n) to[n] = half_bits(block.part[n / 4][n % 4]);
}
#endif

}  // namespace
}  // namespace pineon::PINEON_TARGET
