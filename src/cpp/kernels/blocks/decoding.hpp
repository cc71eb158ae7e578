// A panel's packed steps and scales, into vectors. Each half of its channels has a vector of its own.
#pragma once

#include <array>

#include "kernels/simd/halves.hpp"
#include "pineon/kernels/blocks.hpp"

namespace pineon::PINEON_TARGET {
namespace {

using U8x16 = uint8_t __attribute__((vector_size(16)));
using I8x16 = int8_t __attribute__((vector_size(16)));

template <class V>
PINEON_INLINE V read(const std::byte* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

// Times 2 to the power of `-kFractionBits`.
template <int kFractionBits = 0>
PINEON_INLINE F32x4 to_floats(I32x4 words) {
#if defined(PINEON_TARGET_SCALAR)
  return __builtin_convertvector(words, F32x4) * (1.0f / (1 << kFractionBits));
#else
  if constexpr (kFractionBits) return vcvtq_n_f32_s32(words, kFractionBits);
  return vcvtq_f32_s32(words);
#endif
}

// The value with this number, at the top of each byte, from planes that lie `kStride` apart.
template <int kBits, int kValue, Index kStride>
PINEON_INLINE U8x16 unpacked(const std::byte* planes) {
  U8x16 value{};
  unroll<fields_of(kBits).size()>([&](auto n) PINEON_INLINE_LAMBDA {
    constexpr Field field = fields_of(kBits)[n];
    if constexpr (field.value == kValue) {
      constexpr int kShift = field.value_bit - field.plane_bit;
      constexpr uint8_t kMask = ((1 << field.count) - 1) << field.value_bit;
      const U8x16 moved = read<U8x16>(planes + field.plane * kStride) << kShift;
      value |= kMask == uint8_t(0xFF << kShift) ? moved : moved & kMask;
    }
  });
  return value;
}

struct BlockScales {
  F32x4 scales[2][2], minimums[2];  // the first index of `scales` is the half of the block, where those differ
};

template <BlockFormat kFormat>
class Head {
 public:
  PINEON_INLINE explicit Head(const std::byte* head) : factors_(head + (kGrid == Grid::byte_factors ? 16 : 32)) {
    if constexpr (kGrid == Grid::single || kGrid == Grid::single_and_zero) {
      // Without its last two bits, a scale's product with 1.5 is exact, as the kernels for many rows need.
      PINEON_UNROLLED for (int half = 0; half < 2; ++half) scale_[half] = F32x4(read<U32x4>(head + 16 * half) & ~3u);
    } else {
      load_halves(head, scale_);
      if constexpr (kFormat.has_minimums()) load_halves(head + 16, minimum_);
    }
    if constexpr (kGrid == Grid::six_bit_factors) {
      unroll<8>([&](auto block) PINEON_INLINE_LAMBDA { six_bits_[block] = unpacked<6, block, 16>(factors_) >> 2; });
    }
  }

  PINEON_INLINE BlockScales of(Index block) const {
    BlockScales own{{{scale_[0], scale_[1]}}, {}};
    const F32x4 middle = splat32(1 << (kFormat.bits - 1));  // the step that is 0, counted from the lowest
    unroll<2>([&](auto half) PINEON_INLINE_LAMBDA {
      if constexpr (kGrid == Grid::half_and_minimum) {
        own.minimums[half] = fma(minimum_[half], scale_[half], middle);
      } else if constexpr (kGrid == Grid::single_and_zero) {
        own.minimums[half] = mul(scale_[half], sub(middle, unsigned_byte<half>(read<U8x16>(factors_))));
      } else if constexpr (kGrid == Grid::six_bit_factors) {
        own.scales[0][half] = mul(scale_[half], unsigned_byte<half>(six_bits_[block]));
        const F32x4 above_lowest = mul(own.scales[0][half], middle);
        own.minimums[half] = fms(above_lowest, minimum_[half], unsigned_byte<2 + half>(six_bits_[block]));
      } else if constexpr (kGrid == Grid::byte_factors) {
        const auto factors = read<U32x4>(factors_ + 16 * block);
        own.scales[0][half] = mul(scale_[half], signed_byte<half>(factors));
        own.scales[1][half] = mul(scale_[half], signed_byte<2 + half>(factors));
      }
    });
    return own;
  }

 private:
  static constexpr Grid kGrid = kFormat.grid;

  template <int kByte>
  PINEON_INLINE static F32x4 unsigned_byte(U8x16 bytes) {
    return kByte == 3 ? to_floats(I32x4(U32x4(bytes) >> 24))
                      : to_floats<8 * kByte>(I32x4(U32x4(bytes) & (0xFFu << 8 * kByte)));
  }

  template <int kByte>
  PINEON_INLINE static F32x4 signed_byte(U32x4 words) {
    return to_floats<24>(I32x4(words << (24 - 8 * kByte) & 0xFF000000));
  }

  const std::byte* factors_;
  F32x4 scale_[2], minimum_[2];
  U8x16 six_bits_[kGrid == Grid::six_bit_factors ? 8 : 1];
};

template <class V>
PINEON_INLINE void put(V v, std::byte*& to) {
  std::memcpy(to, &v, sizeof v), to += sizeof v;
}

// Sums that start from the bits of this number are floats already, and a conversion would take the slowest pipe.
// Staged beside each scale is what cancels that start, within the one rounding of a fused multiply-add.
constexpr float kStart = 0x1.8p23f;

// `unit` is the step that a staged byte of 1 stands for.
template <BlockFormat kFormat>
PINEON_INLINE void stage_scales(const BlockScales& own, float unit, std::byte*& to) {
  unroll<4 * kFormat.scales()>([&](auto n) PINEON_INLINE_LAMBDA {
    put(mul(own.scales[n / 4][n % 2], splat32(n % 4 < 2 ? unit : -kStart * unit)), to);
  });
  if (kFormat.has_minimums()) put(own.minimums[0], to), put(own.minimums[1], to);
}

// `Rows::row<format>(variant)` for every format.
template <class Rows>
constexpr std::array kBlockRows = {
    Rows::template row<BlockFormat{4, Grid::half}>("Q4_0"),
    Rows::template row<BlockFormat{4, Grid::half_and_minimum}>("Q4_1"),
    Rows::template row<BlockFormat{4, Grid::six_bit_factors}>("Q4_K"),
    Rows::template row<BlockFormat{5, Grid::half}>("Q5_0"),
    Rows::template row<BlockFormat{5, Grid::half_and_minimum}>("Q5_1"),
    Rows::template row<BlockFormat{5, Grid::six_bit_factors}>("Q5_K"),
    Rows::template row<BlockFormat{6, Grid::byte_factors}>("Q6_K"),
    Rows::template row<BlockFormat{8, Grid::half}>("Q8_0"),
    Rows::template row<BlockFormat{4, Grid::single}>("uint4"),
    Rows::template row<BlockFormat{4, Grid::single_and_zero}>("uint4 with zeros"),
    Rows::template row<BlockFormat{8, Grid::single}>("uint8"),
    Rows::template row<BlockFormat{8, Grid::single_and_zero}>("uint8 with zeros"),
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
