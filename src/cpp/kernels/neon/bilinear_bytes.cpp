// 8-bit bilinear sampling. The multiplier is the limit on every core: a step of 8 bytes holds it for two cycles.
#include "kernels/neon/bilinear_steps.hpp"

namespace pineon::PINEON_TARGET {
namespace {

void sample_lanes(const Gather& table, const int16_t* tilts, RowPair rows, Index bytes, uint8_t* out) {
  const Gather gather = table;
  const FirstStep step(rows.shares);
  with_registers(gather.registers, [&](auto registers) PINEON_INLINE_LAMBDA {
    const auto sample = [&](Index entry) PINEON_INLINE_LAMBDA {
      const auto top = gathered<uint8x16_t, registers>(gather, entry, rows.top);
      const auto bottom = gathered<uint8x16_t, registers>(gather, entry, rows.bottom);
      return second_step(step.half<false>(top, bottom), step.half<true>(top, bottom), vld1q_s16(tilts + 8 * entry));
    };
    const Index whole = bytes / 8;
    Lookahead lookahead(*rows.upcoming);
    for (Index entry = 0; entry < whole; ++entry) {
      lookahead.step();
      vst1_u8(out + 8 * entry, sample(entry));
    }
    if (bytes % 8 == 0) return;
    uint64_t last = vget_lane_u64(vreinterpret_u64_u8(sample(whole)), 0);
    for (Index at = 8 * whole; at < bytes; ++at, last >>= 8) out[at] = static_cast<uint8_t>(last);
  });
}

// The low or the high halves of two vectors, joined.
template <int kHigh>
PINEON_INLINE uint16x8_t halves(uint16x8_t a, uint16x8_t b) {
#if defined(__aarch64__)
  const uint64x2_t first = vreinterpretq_u64_u16(a), second = vreinterpretq_u64_u16(b);
  return vreinterpretq_u16_u64(kHigh ? vzip2q_u64(first, second) : vzip1q_u64(first, second));
#else
  return kHigh ? vcombine_u16(vget_high_u16(a), vget_high_u16(b)) : vcombine_u16(vget_low_u16(a), vget_low_u16(b));
#endif
}

// One load of 8 bytes holds both taps of a pixel, so the first step is one multiply and one multiply-add for it. Three
// groups of four pixels are in flight, because a Cortex-A72 cannot look far enough ahead to overlap them by itself.
template <int kInBytes>
void sample_pixels_of(const BilinearPixels& job, RowPair rows, uint8_t* out) {
  const FirstStep step(rows.shares);
  const uint8x16_t order = vld1q_u8(job.order);
  const uint32_t* offsets = job.offsets;
  const int16_t* tilts = job.tilts;
  uint16x8_t taps[4];
  Lean leans[2];
  const auto load_group = [&]() PINEON_INLINE_LAMBDA {
    uint8x8_t above[4], below[4];
    unroll<4>([&](auto n) PINEON_INLINE_LAMBDA {
      above[n] = vld1_u8(rows.top + offsets[n]), below[n] = vld1_u8(rows.bottom + offsets[n]);
    });
    unroll<4>([&](auto n) PINEON_INLINE_LAMBDA { taps[n] = step.in_place(above[n], below[n]); });
    offsets += 4;
  };
  const auto lean_group = [&]() PINEON_INLINE_LAMBDA {
    unroll<2>([&](auto n) PINEON_INLINE_LAMBDA {
      const uint16x8_t a = taps[2 * n], b = taps[2 * n + 1];
      const uint16x8_t right = kInBytes == 4 ? halves<1>(a, b) : halves<0>(vextq_u16(a, a, 3), vextq_u16(b, b, 3));
      leans[n] = Lean(halves<0>(a, b), right, vld1q_s16(tilts + 8 * n));
    });
    tilts += 16;
  };
  const auto four_pixels = [&]() PINEON_INLINE_LAMBDA {
    const uint8x8x2_t four = {{leans[0].rounded(), leans[1].rounded()}};
#if defined(__aarch64__)
    return vqtbl1q_u8(vcombine_u8(four.val[0], four.val[1]), order);
#else
    return vcombine_u8(vtbl2_u8(four, vget_low_u8(order)), vtbl2_u8(four, vget_high_u8(order)));
#endif
  };
  const auto store_exactly = [&](uint8_t* to, uint8x16_t pixels) PINEON_INLINE_LAMBDA {
    job.out_bytes == 4 ? std::memcpy(to, &pixels, 16) : std::memcpy(to, &pixels, 12);
  };
  const Index out_step = 4 * job.out_bytes;
  uint8_t* const last = out + (job.pixels - 4) * job.out_bytes;
  Lookahead lookahead(*rows.upcoming);
  load_group(), lean_group(), load_group();
  // A whole vector is stored while what it runs over is still in the row.
  for (const uint8_t* end = job.out_bytes == 4 ? last : last - 3; out < end; out += out_step) {
    lookahead.step();
    vst1q_u8(out, four_pixels());
    lean_group(), load_group();
  }
  if (out < last) {
    store_exactly(out, four_pixels());
    lean_group();
  }
  store_exactly(last, four_pixels());
}

void sample_pixels(const BilinearPixels& job, RowPair rows, uint8_t* out) {
  (job.in_bytes == 4 ? sample_pixels_of<4> : sample_pixels_of<3>)(job, rows, out);
}

template <bool kSigned>
void across(const int32_t* columns, const Shares* shares, Index pixels, Index channels, const uint8_t* row,
            Index stride, uint16_t* out) {
  const auto eight = [](const uint8_t* from) PINEON_INLINE_LAMBDA {
    return kSigned ? veor_u8(vld1_u8(from), vdup_n_u8(128)) : vld1_u8(from);
  };
  for (Index x = 0; x < pixels; ++x, out += channels) {
    const uint8_t *left = row + columns[2 * x] * stride, *right = row + columns[2 * x + 1] * stride;
    const FirstStep step(shares[x]);
    const Index last = channels - 8;
    for (Index at = 0; at < last; at += 8) vst1q_u16(out + at, step(eight(left + at), eight(right + at)));
    vst1q_u16(out + last, step(eight(left + last), eight(right + last)));
  }
}

template <bool kSigned>
void across_lanes(const Gather& table, const uint8_t* shares, Index entries, const uint8_t* row, uint16_t* out) {
  const Gather gather = table;
  with_registers(gather.registers, [&](auto registers) PINEON_INLINE_LAMBDA {
    for (Index entry = 0; entry < entries; ++entry) {
      uint8x16_t taps = gathered<uint8x16_t, registers>(gather, entry, row);
      if (kSigned) taps = veorq_u8(taps, vdupq_n_u8(128));
      const uint8x16_t weights = vld1q_u8(shares + entry * Gather::kBytes);
      vst1q_u16(out + 8 * entry, plus_product<true>(product<false>(taps, weights), taps, weights));
    }
  });
}

template <bool kSigned>
void down(const uint16_t* top, const uint16_t* bottom, int16_t tilt, Index pixels, Index channels, uint8_t* out,
          Index stride) {
  const int16x8_t tilts = vdupq_n_s16(tilt);
  const auto eight = [&](Index at) PINEON_INLINE_LAMBDA {
    return second_step(vld1q_u16(top + at), vld1q_u16(bottom + at), tilts);
  };
  for (Index x = 0; x < pixels; ++x, top += channels, bottom += channels, out += stride) {
    Index at = 0;
    for (; at + 32 <= channels; at += 32) {
      unroll<2>([&](auto n) PINEON_INLINE_LAMBDA {
        const uint8x16_t bytes = vcombine_u8(eight(at + 16 * n), eight(at + 16 * n + 8));
        vst1q_u8(out + at + 16 * n, kSigned ? veorq_u8(bytes, vdupq_n_u8(128)) : bytes);
      });
    }
    if (channels < 8) {  // the 16-bit rows are padded to whole vectors
      const uint8x8_t bytes = kSigned ? veor_u8(eight(0), vdup_n_u8(128)) : eight(0);
      std::memcpy(out, &bytes, channels);
      continue;
    }
    for (; at < channels; at += 8) {
      const Index start = std::min(at, channels - 8);
      vst1_u8(out + start, kSigned ? veor_u8(eight(start), vdup_n_u8(128)) : eight(start));
    }
  }
}

constexpr BilinearLanesKernel kLanesRows[] = {{{BilinearLanesKernel::kFamily, "8", kIsa, DType::u8}, sample_lanes}};
constexpr BilinearPixelsKernel kPixels[] = {{{BilinearPixelsKernel::kFamily, "4", kIsa, DType::u8}, sample_pixels}};
constexpr BilinearPassesKernel kPasses[] = {
    {{BilinearPassesKernel::kFamily, "32", kIsa, DType::u8}, across<false>, across_lanes<false>, down<false>},
    {{BilinearPassesKernel::kFamily, "32", kIsa, DType::i8}, across<true>, across_lanes<true>, down<true>},
};
PINEON_KERNELS(kLanesRows);
PINEON_KERNELS(kPixels);
PINEON_KERNELS(kPasses);

}  // namespace
}  // namespace pineon::PINEON_TARGET
