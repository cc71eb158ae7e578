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
      return second_step(step.low(top, bottom), step.high(top, bottom), vld1q_s16(tilts + 8 * entry));
    };
    const Index whole = bytes / 8;
    for (Index entry = 0; entry < whole; ++entry) vst1_u8(out + 8 * entry, sample(entry));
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

// One load of 8 bytes holds both taps of a pixel, so the first step is one multiply and one multiply-add for it.
template <int kInBytes>
void sample_pixels_of(const BilinearPixels& job, RowPair rows, uint8_t* out) {
  const FirstStep step(rows.shares);
  const uint8x16_t order = vld1q_u8(job.order);
  const uint32_t* offsets = job.offsets;
  const int16_t* tilts = job.tilts;
  const auto two_pixels = [&](int n) PINEON_INLINE_LAMBDA {
    const uint16x8_t a = step(vld1_u8(rows.top + offsets[n]), vld1_u8(rows.bottom + offsets[n]));
    const uint16x8_t b = step(vld1_u8(rows.top + offsets[n + 1]), vld1_u8(rows.bottom + offsets[n + 1]));
    const uint16x8_t left = halves<0>(a, b);
    const uint16x8_t right = kInBytes == 4 ? halves<1>(a, b) : halves<0>(vextq_u16(a, a, 3), vextq_u16(b, b, 3));
    return second_step(left, right, vld1q_s16(tilts + 4 * n));
  };
  const Index out_step = 4 * job.out_bytes;
  for (const uint32_t* end = offsets + job.pixels; offsets < end; offsets += 4, tilts += 16, out += out_step) {
    const uint8x8x2_t four = {{two_pixels(0), two_pixels(2)}};
#if defined(__aarch64__)
    vst1q_u8(out, vqtbl1q_u8(vcombine_u8(four.val[0], four.val[1]), order));
#else
    vst1q_u8(out, vcombine_u8(vtbl2_u8(four, vget_low_u8(order)), vtbl2_u8(four, vget_high_u8(order))));
#endif
  }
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
    for (; at < channels; at += 8) {
      const Index start = std::min(at, channels - 8);
      vst1_u8(out + start, kSigned ? veor_u8(eight(start), vdup_n_u8(128)) : eight(start));
    }
  }
}

constexpr BilinearLanesKernel kLanesRows[] = {{{BilinearLanesKernel::kFamily, "8", kIsa, DType::u8}, sample_lanes}};
constexpr BilinearPixelsKernel kPixels[] = {{{BilinearPixelsKernel::kFamily, "4", kIsa, DType::u8}, sample_pixels}};
constexpr BilinearChannelsKernel kChannels[] = {
    {{BilinearChannelsKernel::kFamily, "32", kIsa, DType::u8}, across<false>, down<false>},
    {{BilinearChannelsKernel::kFamily, "32", kIsa, DType::i8}, across<true>, down<true>},
};
PINEON_KERNELS(kLanesRows);
PINEON_KERNELS(kPixels);
PINEON_KERNELS(kChannels);

}  // namespace
}  // namespace pineon::PINEON_TARGET
