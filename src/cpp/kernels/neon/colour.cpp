// YUV sampling, 8 pixels of four taps each at a time, and conversions of RGB pixels.
#include "kernels/neon/yuv_converter.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// With `kMean` the four taps weigh the same, and sums give the bits of the two steps with no multiplies.
template <int kLuma, int kChroma, bool kMean = false>
void sample_yuv_with(const YuvSampling& sampling, YuvRow top, YuvRow bottom, Shares shares, const Upcoming& upcoming,
                     uint8_t* out) {
  const YuvSampling job = sampling;
  const Converter converter(job.matrix);
  const FirstStep step(shares);
  uint8_t last[24];
  Lookahead lookahead(upcoming);
  for (Index entry = 0, left = job.pixels; left > 0; ++entry, left -= 8) {
    const auto taps_of = [&](const YuvRow& row) PINEON_INLINE_LAMBDA {
      return Yuv{vmaxq_u8(gathered<uint8x16_t, kLuma>(job.luma, entry, row.y), converter.black),
                 gathered<uint8x16_t, kChroma>(job.chroma, entry, row.u),
                 gathered<uint8x16_t, kChroma>(job.chroma, entry, row.v)};
    };
    lookahead.step();
    const Yuv above = taps_of(top), below = taps_of(bottom);
    uint16x8_t sides[2][3];
    unroll<2>([&](auto side) PINEON_INLINE_LAMBDA {
      const uint8x8x3_t upper = converter.rgb<side>(above), lower = converter.rgb<side>(below);
      unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
        sides[side][c] = kMean ? vaddl_u8(upper.val[c], lower.val[c]) : step(upper.val[c], lower.val[c]);
      });
    });
    const int16x8_t tilt = vld1q_s16(job.tilts + 8 * entry);
    uint8x8_t colour[3];
    unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
      colour[c] =
          kMean ? vrshrn_n_u16(vaddq_u16(sides[0][c], sides[1][c]), 2) : second_step(sides[0][c], sides[1][c], tilt);
    });
    uint8_t* to = left < 8 ? last : out + 24 * entry;
    if (job.bgr) {
      vst3_u8(to, (uint8x8x3_t{{colour[2], colour[1], colour[0]}}));
    } else {
      vst3_u8(to, (uint8x8x3_t{{colour[0], colour[1], colour[2]}}));
    }
  }
  if (const Index rest = job.pixels % 8) std::memcpy(out + 3 * (job.pixels - rest), last, 3 * rest);
}

void sample_yuv(const YuvSampling& job, const YuvRow& top, const YuvRow& bottom, Shares shares,
                const Upcoming& upcoming, uint8_t* out) {
  auto* sample = sample_yuv_with<0, 0>;
#if defined(PINEON_WIDE_LOOKUPS)
  unroll<std::size(YuvKernel::kRegisters)>([&](auto n) {
    constexpr auto& pair = YuvKernel::kRegisters[n];
    if (job.luma.registers != pair[0] || job.chroma.registers != pair[1]) return;
    sample = job.halfway && shares.first == shares.second ? sample_yuv_with<pair[0], pair[1], true>
                                                          : sample_yuv_with<pair[0], pair[1]>;
  });
#endif
  sample(job, top, bottom, shares, upcoming, out);
}

// `convert` makes `kPlanes` vectors of 8 pixels. A short row goes through padded copies.
template <int kPlanes, class Convert>
PINEON_INLINE void for_eights(const uint8_t* in, Index pixels, uint8_t* out, Convert convert) {
  if (pixels < 8) {
    uint8_t padded[24] = {};
    std::memcpy(padded, in, 3 * pixels);
    const uint8x8x3_t planes = convert(vld3_u8(padded));
    for (int plane = 0; plane < kPlanes; ++plane) std::memcpy(out + plane * pixels, &planes.val[plane], pixels);
    return;
  }
  for (Index next = 0; next < pixels; next += 8) {
    const Index at = std::min(next, pixels - 8);
    const uint8x8x3_t planes = convert(vld3_u8(in + 3 * at));
    unroll<kPlanes>([&](auto plane) PINEON_INLINE_LAMBDA { vst1_u8(out + plane * pixels + at, planes.val[plane]); });
  }
}

void split(const uint8_t* in, Index pixels, uint8_t* out) {
  for_eights<3>(in, pixels, out, [](uint8x8x3_t rgb) PINEON_INLINE_LAMBDA { return rgb; });
}

void grey(const uint8_t* in, Index pixels, uint8_t* out) {
  for_eights<1>(in, pixels, out, [](uint8x8x3_t rgb) PINEON_INLINE_LAMBDA {
    uint32x4_t low = vdupq_n_u32(0), high = low;
    unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
      const uint16x8_t wide = vmovl_u8(rgb.val[c]);
      low = vmlal_n_u16(low, vget_low_u16(wide), PixelsKernel::kGreyWeights[c]);
      high = vmlal_n_u16(high, vget_high_u16(wide), PixelsKernel::kGreyWeights[c]);
    });
    rgb.val[0] = vmovn_u16(vcombine_u16(vrshrn_n_u32(low, 16), vrshrn_n_u32(high, 16)));
    return rgb;
  });
}

constexpr YuvKernel kYuv[] = {{{YuvKernel::kFamily, "8", kIsa, DType::u8}, sample_yuv}};
constexpr PixelsKernel kPixels[] = {
    {{PixelsKernel::kFamily, "split", kIsa, DType::u8}, split},
    {{PixelsKernel::kFamily, "grey", kIsa, DType::u8}, grey},
};
PINEON_KERNELS(kYuv);
PINEON_KERNELS(kPixels);

}  // namespace
}  // namespace pineon::PINEON_TARGET
