// The inner loop of the full AArch64 GEMM tile: 8 pixels by 2 vectors, in 16 accumulators, 8 input and 6 weight
// registers. A step is one vector of each pixel's inputs, and each load is issued well before its use.
#pragma once
#include "kernels/simd/scheduled.hpp"

#if defined(PINEON_SCHEDULED)
namespace pineon::PINEON_TARGET {
namespace {

// Short inputs are fetched a tile ahead. Long ones do not stay in the first-level cache, and are fetched along each
// pixel, which in a window also leads on to the next tap.
enum class Lookahead { next_tile, same_pixels };

template <bool InOrder, Lookahead Ahead>
class GemmPipeline {
 public:
  // Leaves `in` and `weights` after what it used. Reads one step's first weights beyond that.
  PINEON_INLINE static void run(Vec (&sums)[8][2], const Float* (&in)[8], const Float*& weights, Index steps) {
    GemmPipeline p;
    load_here<0>(p.w_[0], weights);
    load_and_step(p.x_[0], in[0]);
    load_here<16>(p.w_[1], weights);
    unroll<6>([&](auto n) PINEON_INLINE_LAMBDA { load_and_step(p.x_[n + 1], in[n + 1]); });
    if constexpr (InOrder) {
      load_high_half<0>(p.half_, in[7]);
      load_low_half_and_step(p.x_[7], in[7]);
    } else {
      load_and_step(p.x_[7], in[7]);
    }
    if constexpr (Ahead == Lookahead::next_tile) asm volatile("mov %0, %1" : "=r"(p.next_tile_) : "r"(in[7]));
    for (; steps > 1; --steps) p.step<false>(sums, in, weights);
    p.step<true>(sums, in, weights);
  }

 private:
  static constexpr int kWeightVectors = 2 * kLanes, kWeightsAhead = InOrder ? 512 : 768;

  // The weight vector that is loaded while lane k meets pixel n, or 0. An in-order core has a vector whole only at
  // the next load, so each comes a load early.
  static constexpr int weight_due(int k, int n) {
    if (k == kLanes - 1) return 0;
    if (n == 1) return k == 0 ? 2 : 2 * k + 3;
    if (n == 3) return k == 0 ? 3 : 2 * k + 4;
    if (n == 5) return k == 0 ? 4 : k == kLanes - 2 ? kWeightVectors + 1 : 0;
    return 0;
  }

  template <bool Last>
  PINEON_INLINE void step(Vec (&sums)[8][2], const Float* (&in)[8], const Float*& weights) {
    unroll<kLanes>([&](auto k) PINEON_INLINE_LAMBDA {
      unroll<8>([&](auto n) PINEON_INLINE_LAMBDA {
        constexpr int due = weight_due(k, n);
        constexpr bool loads_input = k == kLanes - 1 && !Last, loads_weight = due && (!Last || due < kWeightVectors);
        fma_lane_here<k>(sums[n][0], w_[2 * k], x_[n]);
        if constexpr (k < kLanes - 1) look_ahead<k, n>(in[n], weights);
        fma_lane_here<k>(sums[n][1], w_[2 * k + 1], x_[n]);
        if constexpr (InOrder) {
          uint64_t half = 0;
          if constexpr (loads_input) {
            load_high_half<0>(half, in[n]);
            load_low_half_and_step(x_[n], in[n]);
            insert_high_half(n == 0 ? w_[kWeightVectors + 1] : x_[n ? n - 1 : 0], std::exchange(half_, half));
          } else if constexpr (loads_weight || due == kWeightVectors) {
            if constexpr (loads_weight) load_high_half<16 * due>(half, weights);
            if constexpr (loads_weight) load_low_half<16 * due>(w_[due], weights);
            insert_high_half(due == 2 ? x_[7] : w_[due - 1], std::exchange(half_, half));
          }
        } else if constexpr (loads_input) {
          load_and_step(x_[n], in[n]);
        } else if constexpr (loads_weight) {
          load_here<16 * due>(w_[due], weights);
        }
      });
    });
    if constexpr (!Last) w_[0] = w_[kWeightVectors], w_[1] = w_[kWeightVectors + 1];
    asm volatile("add %0, %0, %1" : "+r"(weights) : "i"(16 * kWeightVectors));
  }

  template <int K, int N>
  PINEON_INLINE void look_ahead(const Float* pixel, const Float* weights) {
    if constexpr (K == 0 && N % 2 == 0 && N < kLanes) prefetch<kWeightsAhead + 32 * N>(weights);
    if constexpr (K == 1 && Ahead == Lookahead::same_pixels) prefetch<128>(pixel);
    if constexpr (K == 1 && Ahead == Lookahead::next_tile) {
      if constexpr (N == 0 || N == 2) prefetch<48 + 32 * N>(next_tile_);
      if constexpr (N == 4) asm volatile("add %0, %0, 128" : "+r"(next_tile_));
    }
  }

  Vec x_[8], w_[kWeightVectors + 2];
  uint64_t half_;
  const Float* next_tile_;
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
