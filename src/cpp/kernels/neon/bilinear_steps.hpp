// The two steps of 8-bit bilinear sampling; see Shares.
#pragma once
#include "kernels/gather.hpp"
#include "pineon/memory.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// Prefetches two cache lines at each step, so that the requests are spread over the arithmetic.
class Lookahead {
 public:
  // A true load from each span starts all their page walks and first misses together.
  explicit Lookahead(const Upcoming& upcoming) : next_(upcoming.spans), last_(upcoming.spans + upcoming.count) {
    for (const Upcoming::Span* span = next_; span < last_; ++span) touch(span->begin);
  }

  PINEON_INLINE void step() {
    if (at_ >= end_) {
      if (next_ == last_) return;
      at_ = reinterpret_cast<uintptr_t>(next_->begin), end_ = reinterpret_cast<uintptr_t>(next_->end);
      touch(reinterpret_cast<const uint8_t*>(at_));
      ++next_;
    }
    __builtin_prefetch(reinterpret_cast<const void*>(at_ + kCacheLine));
    __builtin_prefetch(reinterpret_cast<const void*>(at_ + 2 * kCacheLine));
    at_ += 2 * kCacheLine;
  }

 private:
  PINEON_INLINE static void touch(const uint8_t* byte) {
    [[maybe_unused]] const uint8_t value = *static_cast<const volatile uint8_t*>(byte);
  }

  const Upcoming::Span *next_, *last_;
  uintptr_t at_ = 0, end_ = 0;  // not pointers, since they run a little past the span
};

// Widening products of the low or the high halves.
template <bool kHigh>
PINEON_INLINE uint16x8_t product(uint8x16_t a, uint8x16_t b) {
#if defined(__aarch64__)
  if (kHigh) return vmull_high_u8(a, b);
#endif
  return kHigh ? vmull_u8(vget_high_u8(a), vget_high_u8(b)) : vmull_u8(vget_low_u8(a), vget_low_u8(b));
}

template <bool kHigh>
PINEON_INLINE uint16x8_t plus_product(uint16x8_t sum, uint8x16_t a, uint8x16_t b) {
#if defined(__aarch64__)
  if (kHigh) return vmlal_high_u8(sum, a, b);
#endif
  return kHigh ? vmlal_u8(sum, vget_high_u8(a), vget_high_u8(b)) : vmlal_u8(sum, vget_low_u8(a), vget_low_u8(b));
}

template <bool kHigh>
PINEON_INLINE uint16x8_t less_product(uint16x8_t sum, uint8x16_t a, uint8x16_t b) {
#if defined(__aarch64__)
  if (kHigh) return vmlsl_high_u8(sum, a, b);
#endif
  return kHigh ? vmlsl_u8(sum, vget_high_u8(a), vget_high_u8(b)) : vmlsl_u8(sum, vget_low_u8(a), vget_low_u8(b));
}

struct FirstStep {
  uint8x16_t first, second;

  explicit FirstStep(Shares shares) : first(vdupq_n_u8(shares.first)), second(vdupq_n_u8(shares.second)) {}

  PINEON_INLINE uint16x8_t operator()(uint8x8_t a, uint8x8_t b) const {
    return vmlal_u8(vmull_u8(a, vget_low_u8(first)), b, vget_low_u8(second));
  }
  // For a result that is carried round a loop, where GCC would build it in one register and move it to another.
  PINEON_INLINE uint16x8_t in_place(uint8x8_t a, uint8x8_t b) const {
#if defined(__aarch64__)
    uint16x8_t sum;
    asm("umull %0.8h, %1.8b, %3.8b\n\tumlal %0.8h, %2.8b, %4.8b"
        : "=&w"(sum)
        : "w"(a), "w"(b), "w"(first), "w"(second));
    return sum;
#else
    return (*this)(a, b);
#endif
  }
  template <bool kHigh>
  PINEON_INLINE uint16x8_t half(uint8x16_t a, uint8x16_t b) const {
    return plus_product<kHigh>(product<kHigh>(a, first), b, second);
  }
};

// The second step, but for its last addition.
struct Lean {
  uint16x8_t middle;
  int16x8_t offset;

  Lean() = default;
  PINEON_INLINE Lean(uint16x8_t a, uint16x8_t b, int16x8_t tilt)
      : middle(vhaddq_u16(a, b)), offset(vqrdmulhq_s16(vreinterpretq_s16_u16(vhsubq_u16(b, a)), tilt)) {}

  PINEON_INLINE uint8x8_t rounded() const { return vraddhn_u16(middle, vreinterpretq_u16_s16(offset)); }
};

PINEON_INLINE uint8x8_t second_step(uint16x8_t a, uint16x8_t b, int16x8_t tilt) { return Lean(a, b, tilt).rounded(); }

}  // namespace
}  // namespace pineon::PINEON_TARGET
