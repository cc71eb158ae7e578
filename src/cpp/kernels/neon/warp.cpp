// A line at any angle through a frame, 8 pixels at a time. Their places are worked out in vectors, and their samples
// are then loaded lane by lane: the left taps into the low halves of six vectors, and the right ones into the high.
#include "kernels/neon/yuv_converter.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// The byte offsets of 8 pixels' taps: by upper or lower row, and then by lane.
using Offsets = uint32_t[2][16];

struct Axis {
  uint32x4_t first, second;  // the samples on each side
  uint16x4_t share;          // of the second, in 256ths
  uint32x4_t is_inside;

  PINEON_INLINE Axis(float32x4_t at, int32_t size) {
    is_inside = vandq_u32(vcgeq_f32(at, vdupq_n_f32(0)), vcltq_f32(at, vdupq_n_f32(256.f * size)));
    const uint32x4_t centred = vcvtq_u32_f32(vsubq_f32(at, vdupq_n_f32(127.5f)));  // which saturates
    const uint32x4_t last = vdupq_n_u32(size - 1), held = vminq_u32(centred, vshlq_n_u32(last, 8));
    first = vshrq_n_u32(held, 8), second = vminq_u32(vaddq_u32(first, vdupq_n_u32(1)), last);
    share = vmovn_u32(held);
  }
};

template <bool kIsChroma>
PINEON_INLINE void find_taps(const WarpSource::Grid& grid, const Axis& x, const Axis& y, int lane, Offsets& offsets) {
  const auto column = [&](uint32x4_t n) { return vmulq_n_u32(kIsChroma ? vshrq_n_u32(n, 1) : n, grid.step); };
  const auto row = [&](uint32x4_t n) {
    return vmulq_n_u32(kIsChroma ? vshlq_u32(n, vdupq_n_s32(-grid.row_shift)) : n, grid.row_stride);
  };
  const uint32x4_t left = column(x.first), right = column(x.second), rows[] = {row(y.first), row(y.second)};
  unroll<2>([&](auto n) PINEON_INLINE_LAMBDA {
    vst1q_u32(offsets[n] + lane, vaddq_u32(rows[n], left)), vst1q_u32(offsets[n] + 8 + lane, vaddq_u32(rows[n], right));
  });
}

PINEON_INLINE Yuv samples_at(const WarpSource& source, const uint32_t* first, const uint32_t* others) {
  Yuv p{};
  unroll<16>([&](auto lane) PINEON_INLINE_LAMBDA {
    p.y = vld1q_lane_u8(source.components[0] + first[lane], p.y, lane);
    p.u = vld1q_lane_u8(source.components[1] + others[lane], p.u, lane);
    p.v = vld1q_lane_u8(source.components[2] + others[lane], p.v, lane);
  });
  return p;
}

template <bool kIsYuv>
void warp_with(const WarpSource& given, const WarpLine& line, uint8_t* out) {
  const WarpSource source = given;
  const Converter converter(source.matrix);
  const auto colours = [&]<bool kRight>(const Yuv& p) PINEON_INLINE_LAMBDA {
    const auto half = [](uint8x16_t both) { return kRight ? vget_high_u8(both) : vget_low_u8(both); };
    return kIsYuv ? converter.rgb<kRight>({vmaxq_u8(p.y, converter.black), p.u, p.v})
                  : uint8x8x3_t{{half(p.y), half(p.u), half(p.v)}};
  };
  float32x4_t pixel = {0, 1, 2, 3};
  for (Index first = 0; first < line.pixels; first += WarpKernel::kGroup, out += 3 * WarpKernel::kGroup) {
    Offsets offsets[2];
    uint16x4_t across[2], down[2], is_seen[2];
    unroll<2>([&](auto half) PINEON_INLINE_LAMBDA {
      const auto along = [&](int n) { return vaddq_f32(vdupq_n_f32(line.start[n]), vmulq_n_f32(pixel, line.step[n])); };
      const float32x4_t scale = vdupq_n_f32(256) / along(2);
      const Axis x(vmulq_f32(along(0), scale), source.width), y(vmulq_f32(along(1), scale), source.height);
      find_taps<false>(source.grids[0], x, y, 4 * half, offsets[0]);
      if (kIsYuv) find_taps<true>(source.grids[1], x, y, 4 * half, offsets[1]);
      const uint32x4_t is_picture =
          vandq_u32(vcgeq_f32(pixel, vdupq_n_f32(line.begin)), vcltq_f32(pixel, vdupq_n_f32(line.end)));
      const uint32x4_t has_sample = vorrq_u32(vandq_u32(x.is_inside, y.is_inside), vdupq_n_u32(-source.repeats_edges));
      is_seen[half] = vmovn_u32(vandq_u32(has_sample, is_picture));
      across[half] = x.share, down[half] = y.share;
      pixel = vaddq_f32(pixel, vdupq_n_f32(4));
    });
    asm("" : "+m"(offsets));  // loading them again is quicker than moving each out of its lane
    const Yuv above = samples_at(source, offsets[0][0], offsets[kIsYuv][0]);
    const Yuv below = samples_at(source, offsets[0][1], offsets[kIsYuv][1]);
    const uint8x8_t lower_share = vmovn_u16(vcombine_u16(down[0], down[1]));
    uint16x8_t sides[2][3];
    unroll<2>([&](auto side) PINEON_INLINE_LAMBDA {
      const uint8x8x3_t upper = colours.template operator()<side>(above),
                        lower = colours.template operator()<side>(below);
      unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
        const uint16x8_t from_upper = vmlsl_u8(vshll_n_u8(upper.val[c], 8), upper.val[c], lower_share);
        sides[side][c] = vmlal_u8(from_upper, lower.val[c], lower_share);
      });
    });
    const uint16x8_t right_share = vshlq_n_u16(vcombine_u16(across[0], across[1]), 8);
    const int16x8_t tilt = vmaxq_s16(vreinterpretq_s16_u16(veorq_u16(right_share, vdupq_n_u16(0x8000))),
                                     vdupq_n_s16(WarpKernel::kLeastTilt));
    const uint8x8_t mask = vmovn_u16(vcombine_u16(is_seen[0], is_seen[1]));
    uint8x8x3_t rgb;
    unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
      rgb.val[c] = vbsl_u8(mask, second_step(sides[0][c], sides[1][c], tilt), vdup_n_u8(source.fill[c]));
    });
    if (kIsYuv && source.bgr) std::swap(rgb.val[0], rgb.val[2]);
    vst3_u8(out, rgb);
  }
}

void warp(const WarpSource& source, const WarpLine& line, uint8_t* out) {
  (source.is_yuv ? warp_with<true> : warp_with<false>)(source, line, out);
}

constexpr WarpKernel kRows[] = {{{WarpKernel::kFamily, "8", kIsa, DType::u8}, warp}};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
