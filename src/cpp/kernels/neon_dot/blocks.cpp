// Block products with the dot product, for a Cortex-A76: 4 rows by 8 channels, in 64 `sdot` and 16 `fmla` a block.
// Registers: 8 totals, 8 sums, 4 inputs, 2 weights, and the scales.
#include "kernels/blocks/products.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <int kBits>
struct DotSums {
  using ForGroups = DotSums<8>;
  static constexpr int kLowBits = 8 - kBits, kRows = 4;
  static constexpr float kRate = 23;

  template <int kWords, int kCount, class Steps>
  PINEON_INLINE static void add(I32x4 (&sums)[kCount][2], const Steps& steps, const std::byte* x) {
    int8x16_t inputs[kCount];
    unroll<kWords>([&](auto word) PINEON_INLINE_LAMBDA {
      if (word % 4 == 0) {
        PINEON_UNROLLED for (int row = 0; row < kCount; ++row) inputs[row] =
            read<int8x16_t>(x + row * kBlockDepth + 4 * word);
      }
      PINEON_UNROLLED for (int half = 0; half < 2; ++half) {
        const auto weights = int8x16_t(steps.template get<word>(half));
        PINEON_UNROLLED for (int row = 0; row < kCount; ++row) sums[row][half] =
            vdotq_laneq_s32(sums[row][half], weights, inputs[row], word % 4);
      }
    });
  }
};

constexpr auto kRows = kBlockRows<RowOf<DotSums>>;
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
