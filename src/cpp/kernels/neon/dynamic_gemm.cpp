// Without the dot product: two products in 16 bits, and then a pairwise accumulation, which has a pipe of its own.
#include "kernels/bytes/dynamic_gemm.hpp"

#include "kernels/bytes/neon.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <bool kPairs>
struct Widening {
#if defined(__aarch64__)
  static constexpr int kRows = 4;
#else
  static constexpr int kRows = 2;
#endif

  template <int kCount>
  PINEON_INLINE static void accumulate(I32x4 (&sums)[kCount][kDynamicChannels], const int8_t* (&x)[kCount],
                                       const int8_t* weights, Index steps) {
    const int8_t* const end = weights + steps * kStepBytes;
    Index k = 0;
    do {
      int8x16_t in[kCount];
      int16x8_t products[kDynamicChannels][kCount];
      PINEON_UNROLLED for (int n = 0; n < kCount; ++n) in[n] = vld1q_s8(x[n] + k);
      // Each channel's accumulations go between the multiplies of the next.
      PINEON_UNROLLED for (int c = 0; c <= kDynamicChannels; ++c) {
        const bool more = c < kDynamicChannels;
        const int8x16_t w = vld1q_s8(weights + (more ? c : 0) * kDynamicStep);
        PINEON_UNROLLED for (int n = 0; n < kCount; ++n) {
          if (more) products[c][n] = here(vmull_s8(vget_low_s8(in[n]), vget_low_s8(w)));
          if (c > 0) sums[n][c - 1] = here(vpadalq_s16(sums[n][c - 1], products[c - 1][n]));
        }
        PINEON_UNROLLED for (int n = 0; more && n < kCount; ++n) {
          if (!kPairs) sums[n][c] = vpadalq_s16(sums[n][c], products[c][n]);
          products[c][n] = here(kPairs ? PINEON_ONTO_UPPER(vmlal, s8, products[c][n], in[n], w)
                                       : PINEON_ON_UPPER(vmull, s8, in[n], w));
        }
      }
      prefetch<1536>(weights);
      k += kDynamicStep;
    } while ((weights += kStepBytes) != end);
  }
};

constexpr DynamicGemmKernel kRows[] = {dynamic_row<Widening<true>>("paired", 6, true),
                                       dynamic_row<Widening<false>>("single", 4.5f)};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
