#include "kernels/bytes/dynamic_gemm.hpp"

namespace pineon::PINEON_TARGET {
namespace {

struct Plain {
  static constexpr int kRows = 2;

  template <int kCount>
  static void accumulate(I32x4 (&sums)[kCount][kDynamicChannels], const int8_t* const* x, const int8_t* weights,
                         Index steps) {
    using I16x8 = int16_t __attribute__((vector_size(16)));
    const auto bytes = [](const int8_t* from) {
      I16x8 pairs;
      std::memcpy(&pairs, from, sizeof pairs);
      return std::pair(pairs << 8 >> 8, pairs >> 8);
    };
    const auto add_halves = [](I16x8 products) { return (I32x4(products) << 16 >> 16) + (I32x4(products) >> 16); };
    for (Index step = 0; step < steps; ++step) {
      PINEON_UNROLLED for (int c = 0; c < kDynamicChannels; ++c) {
        const auto [w0, w1] = bytes(weights + step * kStepBytes + c * kDynamicStep);
        PINEON_UNROLLED for (int n = 0; n < kCount; ++n) {
          const auto [x0, x1] = bytes(x[n] + step * kDynamicStep);
          sums[n][c] += add_halves(x0 * w0) + add_halves(x1 * w1);
        }
      }
    }
  }
};

constexpr DynamicGemmKernel kRows[] = {dynamic_row<Plain>("plain", 3)};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
