// Block products without the dot product. `smlal` makes 8 products: a word of a row's steps by two channels' words.
//
// Steps of up to 6 bits sum a whole scale's worth in 16 bits, so a Cortex-A72 does little but multiply: 128 times for
// 4 rows by 8 channels. Operands are 64 bits wide, since it makes only three such results in a cycle.
// Registers: 8 totals, 16 sums, 4 weights, and the inputs. Steps of 8 bits, and 32-bit Arm, take fewer rows.
#include "kernels/blocks/products.hpp"

namespace pineon::PINEON_TARGET {
namespace {

#if defined(__aarch64__)
constexpr int kMostRows = 4;
PINEON_INLINE int16x8_t add_neighbours(int16x8_t a, int16x8_t b) { return vpaddq_s16(a, b); }
PINEON_INLINE int32x4_t add_neighbours(int32x4_t a, int32x4_t b) { return vpaddq_s32(a, b); }
#else
constexpr int kMostRows = 2;
PINEON_INLINE int16x8_t add_neighbours(int16x8_t a, int16x8_t b) {
  return vcombine_s16(vpadd_s16(vget_low_s16(a), vget_high_s16(a)), vpadd_s16(vget_low_s16(b), vget_high_s16(b)));
}
PINEON_INLINE int32x4_t add_neighbours(int32x4_t a, int32x4_t b) {
  return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)), vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
}
#endif

// One word of each pair of channels.
template <int kWord, class Steps>
PINEON_INLINE void load_pairs(const Steps& steps, int8x8_t (&pairs)[4]) {
  PINEON_UNROLLED for (int half = 0; half < 2; ++half) {
    if constexpr (std::is_same_v<Steps, StagedSteps>) {
      const auto* words = reinterpret_cast<const int8_t*>(steps.template at<kWord>(half));
      pairs[2 * half] = vld1_s8(words), pairs[2 * half + 1] = vld1_s8(words + 8);
    } else {
      const auto words = int8x16_t(steps.template get<kWord>(half));
      pairs[2 * half] = vget_low_s8(words), pairs[2 * half + 1] = vget_high_s8(words);
    }
  }
}

template <int kFirstWord, int kWords, int kCount, class Steps>
PINEON_INLINE void multiply(int16x8_t (&products)[kCount][4], const Steps& steps, const std::byte* x) {
  unroll<kWords>([&](auto n) PINEON_INLINE_LAMBDA {
    int8x8_t pairs[4];
    load_pairs<kFirstWord + n>(steps, pairs);
    PINEON_UNROLLED for (int row = 0; row < kCount; ++row) {
      const auto* word = reinterpret_cast<const int32_t*>(x + row * kBlockDepth) + kFirstWord + n;
      const int8x8_t inputs = vreinterpret_s8_s32(vld1_dup_s32(word));
      PINEON_UNROLLED for (int pair = 0; pair < 4; ++pair) products[row][pair] =
          n ? vmlal_s8(products[row][pair], pairs[pair], inputs) : vmull_s8(pairs[pair], inputs);
    }
  });
}

template <int kBits>
struct LongSums {
  using ForGroups = LongSums<kBits == 8 ? 8 : 4>;
  static constexpr int kLowBits = 0, kRows = kBits == 8 ? kMostRows / 2 : kMostRows;
  static constexpr float kRate = kBits == 8 ? 5 : 6;

  template <int kWords, int kCount, class Steps>
  PINEON_INLINE static void add(I32x4 (&sums)[kCount][2], const Steps& steps, const std::byte* x) {
    int16x8_t products[kCount][4];
    if constexpr (kBits < 8) {
      multiply<0, kWords>(products, steps, x);
      PINEON_UNROLLED for (int n = 0; n < 2 * kCount; ++n) {
        const int16x8_t* own = products[n / 2] + n % 2 * 2;
        sums[n / 2][n % 2] = vpadalq_s16(sums[n / 2][n % 2], add_neighbours(own[0], own[1]));
      }
    } else {
      int32x4_t wide[kCount][4];
      unroll<kWords / 2>([&](auto step) PINEON_INLINE_LAMBDA {
        multiply<2 * step, 2>(products, steps, x);
        PINEON_UNROLLED for (int n = 0; n < 4 * kCount; ++n) wide[n / 4][n % 4] =
            step ? vpadalq_s16(wide[n / 4][n % 4], products[n / 4][n % 4]) : vpaddlq_s16(products[n / 4][n % 4]);
      });
      PINEON_UNROLLED for (int n = 0; n < 2 * kCount; ++n) {
        const int32x4_t* own = wide[n / 2] + n % 2 * 2;
        sums[n / 2][n % 2] += add_neighbours(own[0], own[1]);
      }
    }
  }
};

constexpr auto kRows = kBlockRows<RowOf<LongSums>>;
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
