// Requantisation of 16 channels of one pixel, for cores that look far enough ahead to hide it themselves.
#pragma once
#include "kernels/bytes/neon.hpp"

namespace pineon::PINEON_TARGET {
namespace {

inline Sums load_sums(const int32_t* from) {
  return {vld1q_s32(from), vld1q_s32(from + 4), vld1q_s32(from + 8), vld1q_s32(from + 12)};
}

inline Sums widen_bytes(const int8_t* from) { return widen(difference<int8_t>(vld1q_s8(from), same_bytes(0))); }

// What a panel's outputs need, from the least to the most. All but the last are for whole vectors of 8 or 16 channels.
enum class Finish { plain, clamped, general };

inline Finish finish_of(const PanelHead<16>& head, Index count, ByteRange range) {
  if (count % 8 || head.raw || head.shifts || !head.fits_16_bits) return Finish::general;
  return range.high - range.low == 255 ? Finish::plain : Finish::clamped;
}

// What each call needs of its `OutputRange`.
struct OutputBytes : ByteRange {
  explicit OutputBytes(const OutputRange& range) : ByteRange(byte_range(range)), zeros(vdupq_n_s32(zero)) {}
  int32x4_t zeros;
};

template <class T, Finish kFinish>
class Finisher {
 public:
  Finisher(const PanelHead<16>& head, Index count, const OutputBytes& range)
      : head_(head), count_(count), zeros_(range.zeros), multipliers_(load_sums(head.multiplier)), narrow_(range) {}

  // With kParts = 2, only the first 8 channels count.
  template <int kParts = 4>
  void store(Sums s, std::byte* to) const {
    if constexpr (kFinish == Finish::general) {
      if (head_.raw) [[unlikely]] {
        unrolled<kParts>([&]<int n> {
          if (count_ > 4 * n) store_bytes(to + 16 * n, vreinterpretq_s8_s32(s.part[n]), (count_ - 4 * n) * 4);
        });
        return;
      }
      if (head_.shifts) [[unlikely]] {
        const Sums by = widen_bytes(head_.shift);
        unrolled<kParts>([&]<int n> { s.part[n] = vqshlq_s32(s.part[n], by.part[n]); });
      }
    }
    unrolled<kParts>([&]<int n> { s.part[n] = scaled<n>(s.part[n]); });
    if constexpr (kParts == 2) s.part[2] = s.part[0], s.part[3] = s.part[1];
    if constexpr (kFinish == Finish::general) return store_bytes(to, narrow_(s), count_);
    const Halves steps{low_halves(s, 0), low_halves(s, 2)};
    store_bytes(to, narrowed(steps), 4 * kParts);
  }

  // The same for several pixels, a stage at a time, so that none waits for its own last result.
  template <int kParts, int kCount>
  void store_together(Sums (&s)[kCount], std::byte* const* to, Index offset) const {
    Halves steps[kCount];
    int8x16_t bytes[kCount];
    unrolled<kCount + 2>([&]<int p> {
      if constexpr (p < kCount) unrolled<kParts>([&]<int n> { s[p].part[n] = here(scaled<n>(s[p].part[n])); });
      if constexpr (p > 0 && p <= kCount)
        steps[p - 1] = {here(low_halves(s[p - 1], 0)), here(low_halves(s[p - 1], kParts - 2))};
      if constexpr (p > 1) bytes[p - 2] = here(narrowed(steps[p - 2]));
    });
    unrolled<kCount>([&]<int p> { store_bytes(to[p] + offset, bytes[p], 4 * kParts); });
  }

  // The same in two halves: four channels of each pixel at a time, and then the rest.
  template <int kPart, int kCount>
  void scale_part(Sums (&s)[kCount]) const {
    unrolled<kCount>([&]<int p> { s[p].part[kPart] = here(scaled<kPart>(s[p].part[kPart])); });
  }
  template <int kParts, int kCount>
  void store_scaled(const Sums (&s)[kCount], std::byte* const* to, Index offset) const {
    unrolled<kCount>([&]<int p> {
      store_bytes(to[p] + offset, narrowed({low_halves(s[p], 0), low_halves(s[p], kParts - 2)}), 4 * kParts);
    });
  }

 private:
  // From ARMv8.1 on the multiply can add the zero point, which is loaded each time to leave the vector pipes free.
#if defined(__ARM_FEATURE_QRDMX)
  static constexpr bool kScalingAddsZero = kFinish != Finish::general;
#else
  static constexpr bool kScalingAddsZero = false;
#endif

  template <int kPart>
  int32x4_t scaled(int32x4_t sums) const {
    if constexpr (kScalingAddsZero) {
      int32x4_t y;
      asm("ldr %q0, %1\n sqrdmlah %0.4s, %2.4s, %3.4s"
          : "=&w"(y)
          : "m"(zeros_), "w"(sums), "w"(multipliers_.part[kPart]));
      return y;
    }
    return vqrdmulhq_s32(sums, multipliers_.part[kPart]);
  }

  // Picking them takes either pipe, and half the instructions of saturating.
  static int16x8_t low_halves(const Sums& s, int n) {
    return vuzp1q_s16(vreinterpretq_s16_s32(s.part[n]), vreinterpretq_s16_s32(s.part[n + 1]));
  }

  int8x16_t narrowed(Halves steps) const {
    const int8x16_t bytes = kScalingAddsZero ? saturate<T>(steps) : narrow_.unclamped(steps);
    return kFinish == Finish::plain ? bytes : narrow_.clamped(bytes);
  }

  const PanelHead<16>& head_;
  Index count_;
  const int32x4_t& zeros_;
  Sums multipliers_;
  Narrower<T> narrow_;
};

template <class T, class Work>
void with_finisher(const PanelHead<16>& head, Index count, const OutputBytes& range, Work work) {
  if (count == 16 && finish_of(head, count, range) == Finish::plain) [[likely]] {
    work(Finisher<T, Finish::plain>(head, count, range));
  } else {
    work(Finisher<T, Finish::general>(head, count, range));
  }
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
