#include "kernels/bytes/dynamic_gemm.hpp"

namespace pineon::PINEON_TARGET {
namespace {

struct Dot {
  static constexpr int kRows = 4;

  template <int kCount>
  PINEON_INLINE static void accumulate(I32x4 (&sums)[kCount][kDynamicChannels], const int8_t* (&x)[kCount],
                                       const int8_t* weights, Index steps) {
    const int8_t* const end = weights + steps * kStepBytes;
    Index k = 0;
    do {
      int8x16_t in[kCount];
      PINEON_UNROLLED for (int n = 0; n < kCount; ++n) in[n] = vld1q_s8(x[n] + k);
      PINEON_UNROLLED for (int c = 0; c < kDynamicChannels; ++c) {
        const int8x16_t w = vld1q_s8(weights + c * kDynamicStep);
        PINEON_UNROLLED for (int n = 0; n < kCount; ++n) sums[n][c] = vdotq_s32(sums[n][c], w, in[n]);
      }
      prefetch<2048>(weights);
      k += kDynamicStep;
    } while ((weights += kStepBytes) != end);
  }
};

constexpr DynamicGemmKernel kRows[] = {dynamic_row<Dot>("dot", 27)};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
