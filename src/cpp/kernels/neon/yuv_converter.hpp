// YUV to RGB, 8 pixels at a time, from either half of 16.
#pragma once
#include "kernels/neon/bilinear_steps.hpp"
#include "pineon/kernels/image.hpp"

namespace pineon::PINEON_TARGET {
namespace {

struct Yuv {
  uint8x16_t y, u, v;
};

struct Converter {
  uint8x16_t black, luma, red_v, green_u, green_v, blue_u;
  uint16x8_t red_bias, green_bias, blue_debt;

  explicit Converter(YuvMatrix m)
      : black(vdupq_n_u8(m.black)),
        luma(vdupq_n_u8(m.luma)),
        red_v(vdupq_n_u8(m.red_v)),
        green_u(vdupq_n_u8(m.green_u)),
        green_v(vdupq_n_u8(m.green_v)),
        blue_u(vdupq_n_u8(m.blue_u)),
        red_bias(vdupq_n_u16(m.red_bias())),
        green_bias(vdupq_n_u16(m.green_bias())),
        blue_debt(vdupq_n_u16(-m.blue_bias())) {}

  // Red and green fit int16. Blue does not, so it stays unsigned and takes its bias last.
  template <bool kHigh>
  PINEON_INLINE uint8x8x3_t rgb(const Yuv& p) const {
    const uint16x8_t l = vshrq_n_u16(product<kHigh>(p.y, luma), 1);
    const uint16x8_t red = plus_product<kHigh>(vaddq_u16(l, red_bias), p.v, red_v);
    const uint16x8_t green =
        less_product<kHigh>(less_product<kHigh>(vaddq_u16(l, green_bias), p.u, green_u), p.v, green_v);
    const uint16x8_t blue = vqsubq_u16(plus_product<kHigh>(l, p.u, blue_u), blue_debt);
    return {{vqrshrun_n_s16(vreinterpretq_s16_u16(red), 6), vqrshrun_n_s16(vreinterpretq_s16_u16(green), 6),
             vqrshrn_n_u16(blue, 6)}};
  }
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
