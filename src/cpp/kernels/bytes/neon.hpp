// What the 8-bit NEON kernels share. Sixteen bytes travel as int8x16_t; a template's T says what they mean.
#pragma once
#include <arm_neon.h>

#include <utility>

#include "kernels/bytes/panel.hpp"

// Kernels are `gnu::flatten`, which inlines all of this. GCC 12 stops flattening at an `always_inline` function.
namespace pineon::PINEON_TARGET {
namespace {

inline int8x16_t load_bytes(const void* from) { return vld1q_s8(static_cast<const int8_t*>(from)); }
inline void store_bytes(void* to, int8x16_t v) { vst1q_s8(static_cast<int8_t*>(to), v); }
inline int8x16_t same_bytes(int value) { return vdupq_n_s8(static_cast<int8_t>(value)); }

// The first min(count, 16) bytes; the other lanes are 0.
inline int8x16_t load_bytes(const void* from, Index count) {
  if (count >= 16) [[likely]]
    return load_bytes(from);
  if (count == 8) return vcombine_s8(vld1_s8(static_cast<const int8_t*>(from)), vdup_n_s8(0));
  int8_t lanes[16] = {};
  copy_few(lanes, from, count);
  return vld1q_s8(lanes);
}

inline void store_bytes(void* to, int8x16_t v, Index count) {
  if (count >= 16) [[likely]]
    return store_bytes(to, v);
  if (count == 8) return vst1_s8(static_cast<int8_t*>(to), vget_low_s8(v));
  int8_t lanes[16];
  vst1q_s8(lanes, v);
  copy_few(to, lanes, count);
}

// Keeps an operation where the source has it among others so marked, for loops that are scheduled by hand.
template <class V>
V here(V value) {
  asm volatile("" : : "w"(value));
  return value;
}

// Calls `body.operator()<n>()` for n = 0 to kCount - 1.
template <int kCount, class Body>
void unrolled(Body&& body) {
  [&]<int... n>(std::integer_sequence<int, n...>) {
    (body.template operator()<n>(), ...);
  }(std::make_integer_sequence<int, kCount>());
}

// Asks for the memory after a panel, kBytes at a time, so that the next panel arrives while this one is in use.
template <int kBytes>
class NextPanel {
 public:
  NextPanel(const int8_t* panel_end, Index bytes) : at_(panel_end - 1), end_(at_ + bytes) {
#if defined(__aarch64__)
    // pisim sees a prefetch only once a load has gone through the same register.
    asm volatile("ldrb wzr, [%0]" : "+r"(at_));
#endif
  }

  void advance() {
    if (at_ >= end_) return;
#if defined(__aarch64__)
    asm volatile("prfm pldl1keep, [%0, #64]\n\tadd %0, %0, %1" : "+r"(at_) : "I"(kBytes));
#endif
  }

 private:
  const int8_t *at_, *end_;
};

// Asks for some bytes at once, of which the first may be read. An in-order core would wait for each line in turn.
inline void fetch(const std::byte* from, Index bytes) {
  NextPanel<kCacheLine> lines(reinterpret_cast<const int8_t*>(from) + 1, bytes);
  for (; bytes > 0; bytes -= kCacheLine) lines.advance();
}

// Sixteen values in order.
struct Halves {
  int16x8_t low, high;
};
struct Sums {
  int32x4_t part[4];
};

// AArch64 works on the upper half of a register directly, but GCC finds that only when told.
#if defined(__aarch64__)
#define PINEON_ON_UPPER(name, type, a, b) name##_high_##type(a, b)
#define PINEON_ONTO_UPPER(name, type, sum, a, b) name##_high_##type(sum, a, b)
#else
#define PINEON_ON_UPPER(name, type, a, b) name##_##type(vget_high_##type(a), vget_high_##type(b))
#define PINEON_ONTO_UPPER(name, type, sum, a, b) name##_##type(sum, vget_high_##type(a), vget_high_##type(b))
#endif

inline int32x4_t add_low_products(int32x4_t sum, int16x8_t a, int16x8_t b) {
  return vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b));
}
inline int32x4_t add_high_products(int32x4_t sum, int16x8_t a, int16x8_t b) {
  return PINEON_ONTO_UPPER(vmlal, s16, sum, a, b);
}

inline int32x4_t add_upper(int32x4_t sum, int16x8_t v) {
#if defined(__aarch64__)
  return vaddw_high_s16(sum, v);
#else
  return vaddw_s16(sum, vget_high_s16(v));
#endif
}

template <class T>
Halves difference(int8x16_t a, int8x16_t b) {
  if constexpr (std::is_signed_v<T>)
    return {vsubl_s8(vget_low_s8(a), vget_low_s8(b)), PINEON_ON_UPPER(vsubl, s8, a, b)};
  const uint8x16_t x = vreinterpretq_u8_s8(a), y = vreinterpretq_u8_s8(b);
  return {vreinterpretq_s16_u16(vsubl_u8(vget_low_u8(x), vget_low_u8(y))),
          vreinterpretq_s16_u16(PINEON_ON_UPPER(vsubl, u8, x, y))};
}

inline Sums widen(Halves v) {
  return {vmovl_s16(vget_low_s16(v.low)), vmovl_s16(vget_high_s16(v.low)), vmovl_s16(vget_low_s16(v.high)),
          vmovl_s16(vget_high_s16(v.high))};
}

inline Sums multiply(Halves a, Halves b) {
  return {vmull_s16(vget_low_s16(a.low), vget_low_s16(b.low)), PINEON_ON_UPPER(vmull, s16, a.low, b.low),
          vmull_s16(vget_low_s16(a.high), vget_low_s16(b.high)), PINEON_ON_UPPER(vmull, s16, a.high, b.high)};
}

inline Sums multiply_add(Sums s, Halves a, Halves b) {
  return {add_low_products(s.part[0], a.low, b.low), add_high_products(s.part[1], a.low, b.low),
          add_low_products(s.part[2], a.high, b.high), add_high_products(s.part[3], a.high, b.high)};
}

inline Halves saturate(Sums s) {
  return {vcombine_s16(vqmovn_s32(s.part[0]), vqmovn_s32(s.part[1])),
          vcombine_s16(vqmovn_s32(s.part[2]), vqmovn_s32(s.part[3]))};
}

template <class T>
int8x16_t saturate(Halves v) {
  if constexpr (std::is_signed_v<T>) return vcombine_s8(vqmovn_s16(v.low), vqmovn_s16(v.high));
  return vreinterpretq_s8_u8(vcombine_u8(vqmovun_s16(v.low), vqmovun_s16(v.high)));
}

// The first half of the requantisation formula, with one factor for all lanes.
inline Sums rescale(Sums s, Rescale by) {
  if (by.shift) [[unlikely]]
    unrolled<4>([&]<int n> { s.part[n] = vqshlq_s32(s.part[n], vdupq_n_s32(by.shift)); });
  unrolled<4>([&]<int n> { s.part[n] = vqrdmulhq_n_s32(s.part[n], by.multiplier); });
  return s;
}

// The second half: adds the zero point and clamps.
template <class T>
class Narrower {
 public:
  explicit Narrower(ByteRange range)
      : zero_(vdupq_n_s16(static_cast<int16_t>(range.zero))),
        low_(same_bytes(range.low)),
        high_(same_bytes(range.high)) {}

  int8x16_t unclamped(Halves steps) const {
    return saturate<T>({vqaddq_s16(steps.low, zero_), vqaddq_s16(steps.high, zero_)});
  }
  int8x16_t clamped(int8x16_t v) const {
    if constexpr (std::is_signed_v<T>) return vminq_s8(vmaxq_s8(v, low_), high_);
    const uint8x16_t raised = vmaxq_u8(vreinterpretq_u8_s8(v), vreinterpretq_u8_s8(low_));
    return vreinterpretq_s8_u8(vminq_u8(raised, vreinterpretq_u8_s8(high_)));
  }
  int8x16_t operator()(Halves steps) const { return clamped(unclamped(steps)); }
  int8x16_t operator()(Sums steps) const { return (*this)(saturate(steps)); }

 private:
  int16x8_t zero_;
  int8x16_t low_, high_;
};

// Whether a panel's outputs need no more than a multiply, the zero point and saturation.
template <int kChannels>
bool is_plain(const PanelHead<kChannels>& head, Index count, ByteRange range) {
  return count == kChannels && !head.raw && !head.shifts && range.high - range.low == 255;
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
