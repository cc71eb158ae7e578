// Requantisation of a tile of 2 pixels by 8 channels, whose sums are in that order. `take` is told where the 8 go.
//
// It is a chain of some 30 cycles, longer than a Cortex-A72 can look ahead, so a kernel hands a tile over with `take`
// and spreads its `stage`s among the next tile's multiplies.
#pragma once
#include "kernels/bytes/neon.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kStages = 14;

inline Sums bias_of_two_pixels(const PanelHead<8>& head) {
  const int32x4_t low = vld1q_s32(head.bias), high = vld1q_s32(head.bias + 4);
  return {low, high, low, high};
}

// For a panel that `is_plain`.
template <class T>
class PlainFinisher {
 public:
  // The stages that run before the first `take` write 8 bytes at `spare`.
  PlainFinisher(const PanelHead<8>& head, int32_t zero, int8_t* spare)
      : multipliers_{vld1q_s32(head.multiplier), vld1q_s32(head.multiplier + 4)},
        zero_(vdupq_n_s16(static_cast<int16_t>(zero))),
        to_{spare, spare} {}

  void take(Sums sums, std::byte* pixel0, std::byte* pixel1) {
    sums_ = sums;
    to_[0] = reinterpret_cast<int8_t*>(pixel0);
    to_[1] = reinterpret_cast<int8_t*>(pixel1);
  }

  template <int kStage>
  void stage() {
    constexpr int p = kStage % 2;
    if constexpr (kStage < 4) {
      int32x4_t& part = sums_.part[2 * p + kStage / 2];
      part = here(vqrdmulhq_s32(part, multipliers_[kStage / 2]));
    } else if constexpr (kStage < 6) {
      quarters_[p] = here(vqmovn_s32(sums_.part[2 * p]));
    } else if constexpr (kStage < 8) {
      steps_[p] = here(vcombine_s16(quarters_[p], vqmovn_s32(sums_.part[2 * p + 1])));
    } else if constexpr (kStage < 10) {
      steps_[p] = here(vqaddq_s16(steps_[p], zero_));
    } else if constexpr (kStage < 12) {
      bytes_[p] = here(std::is_signed_v<T> ? vqmovn_s16(steps_[p]) : vreinterpret_s8_u8(vqmovun_s16(steps_[p])));
    } else if constexpr (kStage < kStages) {
      vst1_s8(to_[p], bytes_[p]);
    }
  }

  void drain() {
    unrolled<kStages>([&]<int n> { stage<n>(); });
  }

 private:
  int32x4_t multipliers_[2];
  int16x8_t zero_;
  int8_t* to_[2];
  Sums sums_ = {};
  int16x4_t quarters_[2];
  int16x8_t steps_[2];
  int8x8_t bytes_[2];
};

// For any panel: it does everything in `take`.
template <class T>
struct GeneralFinisher {
  const PanelHead<8>& head;
  Index count;
  ByteRange range;

  void take(Sums s, std::byte* pixel0, std::byte* pixel1) const {
    if (head.raw) {
      for (int n = 0; n < 2; ++n) {
        const Index lanes = std::min<Index>(count - 4 * n, 4), at = 16 * n;
        if (lanes <= 0) break;
        store_bytes(pixel0 + at, vreinterpretq_s8_s32(n ? s.part[1] : s.part[0]), lanes * 4);
        store_bytes(pixel1 + at, vreinterpretq_s8_s32(n ? s.part[3] : s.part[2]), lanes * 4);
      }
      return;
    }
    if (head.shifts) {
      const int16x8_t shifts = vmovl_s8(vld1_s8(head.shift));
      const Sums by = widen({shifts, shifts});
      unrolled<4>([&]<int n> { s.part[n] = vqshlq_s32(s.part[n], by.part[n]); });
    }
    unrolled<4>([&]<int n> { s.part[n] = vqrdmulhq_s32(s.part[n], vld1q_s32(head.multiplier + n % 2 * 4)); });
    const int8x16_t bytes = Narrower<T>(range)(s);
    store_bytes(pixel0, bytes, count);
    store_bytes(pixel1, vextq_s8(bytes, bytes, 8), count);
  }
  template <int>
  void stage() const {}
  void drain() const {}
};

template <class T, bool kPlain>
auto finisher_for(const PanelHead<8>& head, Index count, const OutputRange& range, std::byte* spare) {
  if constexpr (kPlain) {
    return PlainFinisher<T>(head, range.output_zero, reinterpret_cast<int8_t*>(spare));
  } else {
    return GeneralFinisher<T>{head, count, byte_range(range)};
  }
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
