// The inner loop of the full AArch64 GEMM tile: 8 pixels by 2 vectors, in 16 accumulators, 8 input and 6 weight
// registers. A step is one vector of each pixel's inputs, and each load is issued well before its use.
// Each `run` leaves `in` and `weights` after what it used.
#pragma once
#include "kernels/simd/scheduled.hpp"

#if defined(PINEON_SCHEDULED)
namespace pineon::PINEON_TARGET {
namespace {

// Short inputs are fetched a tile ahead. Long ones do not stay in the first-level cache, and are fetched along each
// pixel, which in a window also leads on to the next tap.
enum class Lookahead { next_tile, same_pixels };

template <Lookahead Ahead>
class InputFetcher {
 public:
  PINEON_INLINE void begin(const Float* last_pixel) {
    if constexpr (Ahead == Lookahead::next_tile) asm volatile("mov %0, %1" : "=r"(next_tile_) : "r"(last_pixel));
  }

  // Once in each step for each pixel.
  template <int N>
  PINEON_INLINE void fetch(const Float* pixel) {
    if constexpr (Ahead == Lookahead::same_pixels) {
      prefetch<128>(pixel);
    } else if constexpr (N == 0 || N == 2) {
      prefetch<48 + 32 * N>(next_tile_);
    } else if constexpr (N == 4) {
      asm volatile("add %0, %0, 128" : "+r"(next_tile_));
    }
  }

 private:
  const Float* next_tile_;
};

constexpr int kWeightVectors = 2 * kLanes;

PINEON_INLINE void next_weights(const Float*& weights) {
  asm volatile("add %0, %0, %1" : "+r"(weights) : "i"(16 * kWeightVectors));
}

template <Lookahead Ahead>
class GemmPipeline {
 public:
  static constexpr bool kLoadsBias = true;

  PINEON_INLINE static void run(Vec (&sums)[8][2], const Float* (&in)[8], const Float*& weights, Index steps) {
    GemmPipeline p;
    load_here<0>(p.w_[0], weights);
    load_and_step(p.x_[0], in[0]);
    load_here<16>(p.w_[1], weights);
    unroll<7>([&](auto n) PINEON_INLINE_LAMBDA { load_and_step(p.x_[n + 1], in[n + 1]); });
    p.fetcher_.begin(in[7]);
    for (; steps > 1; --steps) p.step<false>(sums, in, weights);
    p.step<true>(sums, in, weights);
  }

 private:
  // The weight vector that is loaded while lane k meets pixel n, or 0.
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
        fma_lane_here<k>(sums[n][0], w_[2 * k], x_[n]);
        if constexpr (k == 0 && n % 2 == 0 && n < kLanes) prefetch<768 + 32 * n>(weights);
        if constexpr (k == 1) fetcher_.template fetch<n>(in[n]);
        fma_lane_here<k>(sums[n][1], w_[2 * k + 1], x_[n]);
        if constexpr (k == kLanes - 1 && !Last) {
          load_and_step(x_[n], in[n]);
        } else if constexpr (due && (!Last || due < kWeightVectors)) {
          load_here<16 * due>(w_[due], weights);
        }
      });
    });
    if constexpr (!Last) w_[0] = w_[kWeightVectors], w_[1] = w_[kWeightVectors + 1];
    next_weights(weights);
  }

  Vec x_[8], w_[kWeightVectors + 2];
  InputFetcher<Ahead> fetcher_;
};

// For the Cortex-A53, where a vector load can issue neither beside a multiply-add nor four cycles after one. So the
// loads come in a run, one in every fourth cycle, and a step's 64 multiply-adds take 82 cycles. Each such cycle loads
// the low half of one vector, and inserts the high half of the one before. The loop turns between two runs, which is
// in the middle of a step.
template <Lookahead Ahead>
class InOrderPipeline {
 public:
  static constexpr bool kLoadsBias = false;

  PINEON_INLINE static void run(Vec (&sums)[8][2], const Float* (&in)[8], const Float*& weights, Index steps) {
    InOrderPipeline p;
    load_here<0>(p.v_[kW], weights);
    load_here<16>(p.v_[kW + 1], weights);
    unroll<kInputsBeforeStep>([&](auto n) PINEON_INLINE_LAMBDA { load_and_step(p.v_[n], in[n]); });
    p.stretch<Part::first, kStep, kStep + kStep / 2>(sums, in, weights);
    for (; steps > 1; --steps) p.stretch<Part::middle, kStep / 2, kStep + kStep / 2>(sums, in, weights);
    p.stretch<Part::last, kStep / 2, kStep>(sums, in, weights);
    next_weights(weights);
  }

 private:
  enum class Part { first, middle, last };
  static constexpr int kStep = 64, kW = 8, kInputsBeforeStep = 5;
  // The vectors of a run, inputs and then from kW weights, and the multiply-add before which it begins.
  static constexpr int kRun[] = {kW + 6, kW + 7, kW, kW + 1, 0, 1, 2, 3, 4, 5, 6, 7, kW + 2, kW + 3, kW + 4, kW + 5};
  static constexpr int kRunBegins = 38, kLoads = std::size(kRun), kLoadsOfOwnStep = 2, kLoadsBeforeStep = 9;

  static constexpr bool loads(Part part, int n) {
    return n >= (part == Part::first ? kLoadsBeforeStep : 0) && n < (part == Part::last ? kLoadsOfOwnStep : kLoads);
  }

  template <Part kPart, int kBegin, int kEnd>
  PINEON_INLINE void stretch(Vec (&sums)[8][2], const Float* (&in)[8], const Float*& weights) {
    unroll<kEnd - kBegin>([&](auto turn) PINEON_INLINE_LAMBDA {
      constexpr int at = kBegin + turn, k = at % kStep / 16, pixel = at % 16 / 2;
      constexpr int load = (at - kRunBegins + 6) / 3 - 2, phase = (at - kRunBegins + 6) % 3;
      if constexpr (phase == 0 && load == -1) asm volatile("nop\n nop\n nop");  // the first load's idle cycle
      if constexpr (phase == 0 && loads(kPart, load)) low_half<kPart, load>(in, weights);
      if constexpr (phase == 0 && loads(kPart, load - 1)) insert_high_half(v_[kRun[load - 1]], halves_[load - 1]);
      fma_lane_here<k>(sums[pixel][at % 2], v_[kW + 2 * k + at % 2], v_[pixel]);
      if constexpr (phase == 0 && loads(kPart, load + 1)) high_half<kPart, load + 1>(in, weights);
      // All else goes beside the multiply-adds between two runs.
      constexpr int spare = at - (kRunBegins + 3 * kLoads) - 1;
      if constexpr (spare == -1 && kPart == Part::first) fetcher_.begin(in[7]);
      if constexpr (spare == -1 && kPart == Part::middle) next_weights(weights);
      if constexpr (spare >= 0 && spare < 8) fetcher_.template fetch<spare>(in[spare]);
      if constexpr (at == kStep / 2 || at == kStep / 2 + 1) prefetch<512 + 64 * (at % 2)>(weights);
      if constexpr (kPart == Part::first && at == kStep) high_half<kPart, kLoadsBeforeStep>(in, weights);
    });
  }

  template <Part kPart, int kLoad>
  static constexpr int kWeightBytes =
      16 * (kRun[kLoad] - kW + (kPart == Part::middle && kLoad >= kLoadsOfOwnStep ? kWeightVectors : 0));

  template <Part kPart, int kLoad>
  PINEON_INLINE void high_half(const Float* (&in)[8], const Float* weights) {
    if constexpr (kRun[kLoad] < kW) {
      load_high_half<0>(halves_[kLoad], in[kRun[kLoad]]);
    } else {
      load_high_half<kWeightBytes<kPart, kLoad>>(halves_[kLoad], weights);
    }
  }

  template <Part kPart, int kLoad>
  PINEON_INLINE void low_half(const Float* (&in)[8], const Float* weights) {
    if constexpr (kRun[kLoad] < kW) {
      load_low_half_and_step(v_[kRun[kLoad]], in[kRun[kLoad]]);
    } else {
      load_low_half<kWeightBytes<kPart, kLoad>>(v_[kRun[kLoad]], weights);
    }
  }

  Vec v_[kW + 8];
  uint64_t halves_[kLoads];
  InputFetcher<Ahead> fetcher_;
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
