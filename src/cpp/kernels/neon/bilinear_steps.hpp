// The two steps of 8-bit bilinear sampling; see Shares.
#pragma once
#include "kernels/gather.hpp"

namespace pineon::PINEON_TARGET {
namespace {

struct FirstStep {
  uint8x16_t first, second;

  explicit FirstStep(Shares shares) : first(vdupq_n_u8(shares.first)), second(vdupq_n_u8(shares.second)) {}

  PINEON_INLINE uint16x8_t operator()(uint8x8_t a, uint8x8_t b) const {
    return vmlal_u8(vmull_u8(a, vget_low_u8(first)), b, vget_low_u8(second));
  }
  PINEON_INLINE uint16x8_t low(uint8x16_t a, uint8x16_t b) const { return (*this)(vget_low_u8(a), vget_low_u8(b)); }
  PINEON_INLINE uint16x8_t high(uint8x16_t a, uint8x16_t b) const {
#if defined(__aarch64__)
    return vmlal_high_u8(vmull_high_u8(a, first), b, second);
#else
    return (*this)(vget_high_u8(a), vget_high_u8(b));
#endif
  }
};

PINEON_INLINE uint8x8_t second_step(uint16x8_t a, uint16x8_t b, int16x8_t tilt) {
  const int16x8_t lean = vqrdmulhq_s16(vreinterpretq_s16_u16(vhsubq_u16(b, a)), tilt);
  return vraddhn_u16(vhaddq_u16(a, b), vreinterpretq_u16_s16(lean));
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
