// Requantisation of 16 channels of one pixel, for cores that look far enough ahead to hide it themselves.
#pragma once
#include "kernels/bytes/neon.hpp"

namespace pineon::PINEON_TARGET {
namespace {

inline Sums load_sums(const int32_t* from) {
  return {vld1q_s32(from), vld1q_s32(from + 4), vld1q_s32(from + 8), vld1q_s32(from + 12)};
}

inline Sums widen_bytes(const int8_t* from) { return widen(difference<int8_t>(vld1q_s8(from), same_bytes(0))); }

// kPlain is for a panel that `is_plain`.
template <class T, bool kPlain>
class Finisher {
 public:
  Finisher(const PanelHead<16>& head, Index count, ByteRange range)
      : head_(head), count_(count), multipliers_(load_sums(head.multiplier)), narrow_(range) {}

  // With kParts = 2, only the first 8 channels count.
  template <int kParts = 4>
  void store(Sums s, std::byte* to) const {
    if (!kPlain && head_.raw) [[unlikely]] {
      unrolled<kParts>([&]<int n> {
        if (count_ > 4 * n) store_bytes(to + 16 * n, vreinterpretq_s8_s32(s.part[n]), (count_ - 4 * n) * 4);
      });
      return;
    }
    if (!kPlain && head_.shifts) [[unlikely]] {
      const Sums by = widen_bytes(head_.shift);
      unrolled<kParts>([&]<int n> { s.part[n] = vqshlq_s32(s.part[n], by.part[n]); });
    }
    unrolled<kParts>([&]<int n> { s.part[n] = vqrdmulhq_s32(s.part[n], multipliers_.part[n]); });
    if constexpr (kParts == 2) s.part[2] = s.part[0], s.part[3] = s.part[1];
    if constexpr (kPlain) {
      store_bytes(to, narrow_.unclamped(saturate(s)));
    } else {
      store_bytes(to, narrow_(s), count_);
    }
  }

 private:
  const PanelHead<16>& head_;
  Index count_;
  Sums multipliers_;
  Narrower<T> narrow_;
};

template <class T, class Work>
void with_finisher(const PanelHead<16>& head, Index count, ByteRange range, Work work) {
  if (is_plain(head, count, range)) [[likely]] {
    work(Finisher<T, true>(head, count, range));
  } else {
    work(Finisher<T, false>(head, count, range));
  }
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
