// What the 8-bit NEON kernels share. Sixteen bytes travel as int8x16_t; a template's T says what they mean.
#pragma once
#include <arm_neon.h>

#include <cstring>
#include <type_traits>

#include "pineon/kernels/requantize.hpp"

#define PINEON_ALWAYS_INLINE [[gnu::always_inline]] inline

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
constexpr DType kByteType = std::is_signed_v<T> ? DType::i8 : DType::u8;

PINEON_ALWAYS_INLINE int8x16_t load_bytes(const void* from) { return vld1q_s8(static_cast<const int8_t*>(from)); }
PINEON_ALWAYS_INLINE void store_bytes(void* to, int8x16_t v) { vst1q_s8(static_cast<int8_t*>(to), v); }
PINEON_ALWAYS_INLINE int8x16_t same_bytes(int value) { return vdupq_n_s8(static_cast<int8_t>(value)); }

// Copies 1 to 16 bytes without a call: two moves that may overlap.
PINEON_ALWAYS_INLINE void copy_few(void* to, const void* from, Index count) {
  const auto both_ends = [&]<Index kSize>() {
    std::memcpy(to, from, kSize);
    std::memcpy(static_cast<char*>(to) + count - kSize, static_cast<const char*>(from) + count - kSize, kSize);
  };
  if (count >= 8) return both_ends.operator()<8>();
  if (count >= 4) return both_ends.operator()<4>();
  if (count >= 2) return both_ends.operator()<2>();
  std::memcpy(to, from, 1);
}

// The first min(count, 16) bytes; the other lanes are 0.
PINEON_ALWAYS_INLINE int8x16_t load_bytes(const void* from, Index count) {
  if (count >= 16) [[likely]]
    return load_bytes(from);
  int8_t lanes[16] = {};
  copy_few(lanes, from, count);
  return vld1q_s8(lanes);
}

PINEON_ALWAYS_INLINE void store_bytes(void* to, int8x16_t v, Index count) {
  if (count >= 16) [[likely]]
    return store_bytes(to, v);
  int8_t lanes[16];
  vst1q_s8(lanes, v);
  copy_few(to, lanes, count);
}

// Sixteen values in order.
struct Halves {
  int16x8_t low, high;
};
struct Sums {
  int32x4_t part[4];
};

template <class T>
PINEON_ALWAYS_INLINE Halves difference(int8x16_t a, int8x16_t b) {
  if constexpr (std::is_signed_v<T>) {
    return {vsubl_s8(vget_low_s8(a), vget_low_s8(b)), vsubl_s8(vget_high_s8(a), vget_high_s8(b))};
  } else {
    const uint8x16_t x = vreinterpretq_u8_s8(a), y = vreinterpretq_u8_s8(b);
    return {vreinterpretq_s16_u16(vsubl_u8(vget_low_u8(x), vget_low_u8(y))),
            vreinterpretq_s16_u16(vsubl_u8(vget_high_u8(x), vget_high_u8(y)))};
  }
}

PINEON_ALWAYS_INLINE Sums widen(Halves v) {
  return {vmovl_s16(vget_low_s16(v.low)), vmovl_s16(vget_high_s16(v.low)), vmovl_s16(vget_low_s16(v.high)),
          vmovl_s16(vget_high_s16(v.high))};
}

PINEON_ALWAYS_INLINE Sums multiply(Halves a, Halves b) {
  return {vmull_s16(vget_low_s16(a.low), vget_low_s16(b.low)), vmull_s16(vget_high_s16(a.low), vget_high_s16(b.low)),
          vmull_s16(vget_low_s16(a.high), vget_low_s16(b.high)),
          vmull_s16(vget_high_s16(a.high), vget_high_s16(b.high))};
}

PINEON_ALWAYS_INLINE Sums multiply_add(Sums s, Halves a, Halves b) {
  return {vmlal_s16(s.part[0], vget_low_s16(a.low), vget_low_s16(b.low)),
          vmlal_s16(s.part[1], vget_high_s16(a.low), vget_high_s16(b.low)),
          vmlal_s16(s.part[2], vget_low_s16(a.high), vget_low_s16(b.high)),
          vmlal_s16(s.part[3], vget_high_s16(a.high), vget_high_s16(b.high))};
}

PINEON_ALWAYS_INLINE Halves saturate(Sums s) {
  return {vcombine_s16(vqmovn_s32(s.part[0]), vqmovn_s32(s.part[1])),
          vcombine_s16(vqmovn_s32(s.part[2]), vqmovn_s32(s.part[3]))};
}

template <class T>
PINEON_ALWAYS_INLINE int8x16_t saturate(Halves v) {
  if constexpr (std::is_signed_v<T>) return vcombine_s8(vqmovn_s16(v.low), vqmovn_s16(v.high));
  return vreinterpretq_s8_u8(vcombine_u8(vqmovun_s16(v.low), vqmovun_s16(v.high)));
}

// The first half of the requantisation formula, with one factor for all lanes.
PINEON_ALWAYS_INLINE Sums rescale(Sums s, Rescale by) {
  if (by.shift) [[unlikely]]
    for (int32x4_t& part : s.part) part = vqshlq_s32(part, vdupq_n_s32(by.shift));
  for (int32x4_t& part : s.part) part = vqrdmulhq_n_s32(part, by.multiplier);
  return s;
}

// The second half: adds the zero point and clamps.
template <class T>
class Narrower {
 public:
  PINEON_ALWAYS_INLINE explicit Narrower(OutputRange range)
      : zero_(vdupq_n_s16(static_cast<int16_t>(range.zero))), low_(same_bytes(range.low)), high_(same_bytes(range.high)) {}

  PINEON_ALWAYS_INLINE int8x16_t operator()(Halves steps) const {
    const int8x16_t v = saturate<T>({vqaddq_s16(steps.low, zero_), vqaddq_s16(steps.high, zero_)});
    if constexpr (std::is_signed_v<T>) return vminq_s8(vmaxq_s8(v, low_), high_);
    const uint8x16_t raised = vmaxq_u8(vreinterpretq_u8_s8(v), vreinterpretq_u8_s8(low_));
    return vreinterpretq_s8_u8(vminq_u8(raised, vreinterpretq_u8_s8(high_)));
  }
  PINEON_ALWAYS_INLINE int8x16_t operator()(Sums steps) const { return (*this)(saturate(steps)); }

 private:
  int16x8_t zero_;
  int8x16_t low_, high_;
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
