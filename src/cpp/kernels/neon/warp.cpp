// A line at any angle through a frame, 8 pixels at a time. One pass works out their places. The next loads 8 bytes at
// each, which hold its left and its right sample in any format, and picks those out by a table look-up.
#include <span>

#include "kernels/neon/yuv_converter.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr Index kGroup = WarpKernel::kGroup, kGroupsAtOnce = 32, kLoadBytes = 8;

struct Places {
  uint32_t offsets[2][2][kGroup];  // of the left samples, by grid and then by upper or lower row
  uint8x8_t to_right[2];           // by grid: the bytes from there to the right ones
  uint8x8_t lower_share, is_seen;
  int16x8_t tilt;
};

PINEON_INLINE uint16x8_t narrowed(uint32x4_t low, uint32x4_t high) {
  return vuzpq_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high)).val[0];
}

// With kIsInterior, every place is known to have samples on both sides.
template <bool kIsInterior>
struct Axis {
  uint16x8_t first, second;  // the samples on each side
  uint16x8_t held;           // whose low bytes are the second's share, in 256ths
  uint32x4_t is_inside[2];

  PINEON_INLINE Axis(float32x4_t low, float32x4_t high, int32_t size) {
    const uint32x4_t end = vreinterpretq_u32_f32(vdupq_n_f32(256.f * size)), last = vdupq_n_u32(256 * (size - 1));
    uint32x4_t halves[2];
    unroll<2>([&](auto n) PINEON_INLINE_LAMBDA {
      is_inside[n] = vcltq_u32(vreinterpretq_u32_f32(n ? high : low), end);  // a negative number's bits are greater
      halves[n] = vcvtq_u32_f32((n ? high : low) - 127.5f);                  // which saturates
      if (!kIsInterior) halves[n] = vminq_u32(halves[n], last);
    });
    first = vcombine_u16(vshrn_n_u32(halves[0], 8), vshrn_n_u32(halves[1], 8)), held = narrowed(halves[0], halves[1]);
    second = vaddq_u16(first, vdupq_n_u16(1));
    if (!kIsInterior) second = vminq_u16(second, vdupq_n_u16(size - 1));
  }
};

// Raises `furthest` to the greatest offset.
template <int kGrid, bool kIsInterior>
PINEON_INLINE void place_in(const WarpSource::Grid& grid, const Axis<kIsInterior>& x, const Axis<kIsInterior>& y,
                            Places& to, uint32x4_t& furthest) {
  const auto column = [](uint16x8_t n) { return kGrid ? vshrq_n_u16(n, 1) : n; };
  const auto row = [&](uint16x8_t n) { return kGrid ? vshlq_u16(n, vdupq_n_s16(-grid.row_shift)) : n; };
  const uint16x8_t left = column(x.first), rows[] = {row(y.first), row(y.second)};
  unroll<2>([&](auto half) PINEON_INLINE_LAMBDA {
    const auto part = [&](uint16x8_t all) { return half ? vget_high_u16(all) : vget_low_u16(all); };
    const uint32x4_t across = vmull_n_u16(part(left), grid.step);
    const uint32x4_t upper = vmlal_n_u16(across, part(rows[0]), grid.row_stride);
    const uint32x4_t lower =
        kGrid || !kIsInterior ? vmlal_n_u16(across, part(rows[1]), grid.row_stride) : upper + grid.row_stride;
    vst1q_u32(to.offsets[kGrid][0] + 4 * half, upper);
    vst1q_u32(to.offsets[kGrid][1] + 4 * half, lower);
    furthest = vmaxq_u32(furthest, lower);
  });
  to.to_right[kGrid] = vdup_n_u8(grid.step);
  if (kGrid || !kIsInterior) to.to_right[kGrid] &= vmovn_u16(vcgtq_u16(column(x.second), left));
}

// So it needs no division, and its places only rise or only fall.
bool is_flat(const WarpLine& line) { return line.start[2] == 256 && line.step[2] == 0; }

bool is_interior(const WarpSource& source, const WarpLine& line, Range pixels) {
  const auto is_between_samples = [&](int axis, int32_t size) {
    const auto holds = [&](float pixel) {
      const float at = line.start[axis] + pixel * line.step[axis];
      return at >= 128 && at < 256.f * (size - 1);
    };
    return holds(pixels.begin) && holds(pixels.end - 1);
  };
  return is_flat(line) && pixels.begin >= line.begin && std::min(pixels.end, line.pixels) <= line.end &&
         is_between_samples(0, source.width) && is_between_samples(1, source.height);
}

// False if a load at one of the places would pass the frame's end.
template <bool kIsYuv, bool kIsInterior>
[[gnu::noinline]] bool find_places(const WarpSource& given, const WarpLine& given_line, Index first,
                                   std::span<Places> groups) {
  const WarpSource source = given;  // copies, which no store can change
  const WarpLine line = given_line;
  const bool divides = !kIsInterior && !is_flat(line);
  const float32x4_t lanes = {0, 1, 2, 3};
  float32x4_t pixels[2] = {lanes + float(first), lanes + float(first + 4)};
  uint32x4_t furthest[2] = {};
  for (Places& to : groups) {
    const auto along = [&](int axis, int half) { return line.start[axis] + pixels[half] * line.step[axis]; };
    float32x4_t at[2][2];
    unroll<2>([&](auto half) PINEON_INLINE_LAMBDA {
      at[0][half] = along(0, half), at[1][half] = along(1, half);
      if (!divides) return;
      const float32x4_t scale = 256.f / along(2, half);
      at[0][half] *= scale, at[1][half] *= scale;
    });
    const Axis<kIsInterior> x(at[0][0], at[0][1], source.width), y(at[1][0], at[1][1], source.height);
    place_in<0>(source.grids[0], x, y, to, furthest[0]);
    if (kIsYuv) place_in<1>(source.grids[1], x, y, to, furthest[1]);
    const auto is_seen = [&](int half) {
      const uint32x4_t has_sample = (x.is_inside[half] & y.is_inside[half]) | vdupq_n_u32(-source.repeats_edges);
      return has_sample & vcgeq_f32(pixels[half], vdupq_n_f32(line.begin)) &
             vcltq_f32(pixels[half], vdupq_n_f32(line.end));
    };
    to.is_seen = kIsInterior ? vdup_n_u8(0xFF) : vmovn_u16(narrowed(is_seen(0), is_seen(1)));
    to.lower_share = vmovn_u16(y.held);
    const uint16x8_t tilt = veorq_u16(vshlq_n_u16(x.held, 8), vdupq_n_u16(0x8000));
    to.tilt = vmaxq_s16(vreinterpretq_s16_u16(tilt), vdupq_n_s16(WarpKernel::kLeastTilt));
    pixels[0] += float(kGroup), pixels[1] += float(kGroup);
  }
  for (int n = 0; n < 3; ++n) {
    const uint32x4_t own = furthest[kIsYuv && n];
    if (std::max({own[0], own[1], own[2], own[3]}) + int64_t{kLoadBytes} > source.end - source.components[n])
      return false;
  }
  return true;
}

// Of the 8 bytes at each offset.
PINEON_INLINE uint8x16_t picked(const uint8_t* base, const uint32_t* offsets, uint8x16_t lanes) {
  const auto word = [&](int n) { return vld1_u8(base + offsets[n]); };
#if defined(__aarch64__)
  // GCC would put a table of four registers together on the stack.
  const uint8x16_t pairs[] = {vcombine_u8(word(0), word(1)), vcombine_u8(word(2), word(3)),
                              vcombine_u8(word(4), word(5)), vcombine_u8(word(6), word(7))};
  register uint8x16_t a asm("v28") = pairs[0], b asm("v29") = pairs[1], c asm("v30") = pairs[2],
                        d asm("v31") = pairs[3];
  uint8x16_t samples;
  asm("tbl %0.16b, {v28.16b - v31.16b}, %1.16b" : "=w"(samples) : "w"(lanes), "w"(a), "w"(b), "w"(c), "w"(d));
  return samples;
#else
  const uint8x8x4_t low{{word(0), word(1), word(2), word(3)}}, high{{word(4), word(5), word(6), word(7)}};
  const auto half = [&](uint8x8_t own) { return vtbx4_u8(vtbl4_u8(low, own), high, vsub_u8(own, vdup_n_u8(32))); };
  return vcombine_u8(half(vget_low_u8(lanes)), half(vget_high_u8(lanes)));
#endif
}

// The same samples, byte by byte, for the frame's last few.
[[gnu::noinline]] uint8x16_t picked_singly(const uint8_t* base, const uint32_t* offsets, uint8x8_t to_right) {
  uint8_t samples[2 * kGroup];
  for (int n = 0; n < kGroup; ++n) samples[n] = base[offsets[n]], samples[kGroup + n] = base[offsets[n] + to_right[n]];
  return vld1q_u8(samples);
}

// The left samples are the vectors' low halves, and the right ones the high.
template <bool kIsYuv>
PINEON_INLINE Yuv samples_of(const WarpSource& source, const Places& at, int row, bool loads_words) {
  const uint8x8_t starts = vcreate_u8(0x3830282018100800);
  uint8x16_t samples[3];
  unroll<3>([&](auto n) PINEON_INLINE_LAMBDA {
    constexpr int grid = kIsYuv && n;
    const uint32_t* offsets = at.offsets[grid][row];
    samples[n] = loads_words ? picked(source.components[n], offsets, vcombine_u8(starts, starts + at.to_right[grid]))
                             : picked_singly(source.components[n], offsets, at.to_right[grid]);
  });
  return {samples[0], samples[1], samples[2]};
}

template <bool kIsYuv, bool kLoadsWords>
[[gnu::noinline]] void blend(const WarpSource& given, std::span<const Places> groups, uint8_t* out) {
  const WarpSource source = given;
  const Converter converter(source.matrix);
  const auto colours = [&]<bool kRight>(const Yuv& p) PINEON_INLINE_LAMBDA {
    const auto half = [](uint8x16_t both) { return kRight ? vget_high_u8(both) : vget_low_u8(both); };
    return kIsYuv ? converter.rgb<kRight>({vmaxq_u8(p.y, converter.black), p.u, p.v})
                  : uint8x8x3_t{{half(p.y), half(p.u), half(p.v)}};
  };
  for (const Places& at : groups) {
    const Yuv above = samples_of<kIsYuv>(source, at, 0, kLoadsWords),
              below = samples_of<kIsYuv>(source, at, 1, kLoadsWords);
    uint16x8_t sides[2][3];
    unroll<2>([&](auto side) PINEON_INLINE_LAMBDA {
      const uint8x8x3_t upper = colours.template operator()<side>(above),
                        lower = colours.template operator()<side>(below);
      unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
        const uint16x8_t from_upper = vmlsl_u8(vshll_n_u8(upper.val[c], 8), upper.val[c], at.lower_share);
        sides[side][c] = vmlal_u8(from_upper, lower.val[c], at.lower_share);
      });
    });
    uint8x8_t colour[3];
    unroll<3>([&](auto c) PINEON_INLINE_LAMBDA {
      colour[c] = vbsl_u8(at.is_seen, second_step(sides[0][c], sides[1][c], at.tilt), vdup_n_u8(source.fill[c]));
    });
    if (kIsYuv && source.bgr) {
      vst3_u8(out, (uint8x8x3_t{{colour[2], colour[1], colour[0]}}));
    } else {
      vst3_u8(out, (uint8x8x3_t{{colour[0], colour[1], colour[2]}}));
    }
    out += 3 * kGroup;
  }
}

template <bool kIsYuv>
void warp_with(const WarpSource& source, const WarpLine& line, uint8_t* out) {
  Places places[kGroupsAtOnce];
  for (Index first = 0; first < line.pixels; first += kGroup * kGroupsAtOnce) {
    const std::span groups(places, std::min(kGroupsAtOnce, ceil_div(line.pixels - first, kGroup)));
    const bool is_inside = is_interior(source, line, {first, first + kGroup * std::ssize(groups)});
    const bool loads_words =
        (is_inside ? find_places<kIsYuv, true> : find_places<kIsYuv, false>)(source, line, first, groups);
    (loads_words ? blend<kIsYuv, true> : blend<kIsYuv, false>)(source, groups, out + 3 * first);
  }
}

void warp(const WarpSource& source, const WarpLine& line, uint8_t* out) {
  (source.is_yuv ? warp_with<true> : warp_with<false>)(source, line, out);
}

constexpr WarpKernel kRows[] = {{{WarpKernel::kFamily, "8", kIsa, DType::u8}, UINT16_MAX, warp}};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
