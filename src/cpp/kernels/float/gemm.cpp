// GEMM tiles of 2 vectors by 8 pixels, or by 4 where there are only 16 registers. A panel is the bias, and then the
// weights in (tap, depth) order. Every tile size adds in that order, so they all give the same bits.
#include "pineon/kernels/gemm.hpp"

#include "kernels/float/gemm_pipeline.hpp"
#include "kernels/float/packing.hpp"

namespace pineon::PINEON_TARGET {
namespace {

#if defined(PINEON_SCHEDULED)
constexpr int kPixels = 8;
#else
constexpr int kPixels = 4;
#endif
constexpr int kChannels = 2 * kLanes;

Index panel_bytes(Index taps, Index depth) { return (1 + taps * depth) * kChannels * sizeof(Float); }

template <class Source>
void pack_from(const Filter& filter, Range channels, Float* to) {
  to = pack_bias<kChannels>(filter, channels, to);
  for (size_t tap = 0; tap < filter.taps.size(); ++tap) {
    const Source* from = static_cast<const Source*>(filter.weights) + filter.at(channels.begin, tap, 0);
    for (Index k = 0; k < filter.depth; ++k)
      to = pack_channels<kChannels>(from + k * filter.depth_stride, filter.channel_stride, channels.size(), to);
  }
}

void pack(const Filter& filter, Range channels, std::byte* panel) {
  (filter.dtype == kFloat ? pack_from<Float> : pack_from<float>)(filter, channels, reinterpret_cast<Float*>(panel));
}

// Leaves `in` and `weights` after what it used.
struct PlainSteps {
  template <int Pixels, int Vectors>
  PINEON_INLINE static void run(Vec (&sums)[Pixels][Vectors], const Float* (&in)[Pixels], const Float*& weights,
                                Index steps) {
    do {
      Vec x[Pixels];
      unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { x[n] = load(in[n]), in[n] += kLanes; });
      unroll<kLanes>([&](auto k) PINEON_INLINE_LAMBDA {
        unroll<Vectors>([&](auto v) PINEON_INLINE_LAMBDA {
          const Vec w = load(weights + k * kChannels + v * kLanes);
          unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { sums[n][v] = fma_lane<k>(sums[n][v], w, x[n]); });
        });
      });
      unroll<kLanes / 2>([&](auto line) PINEON_INLINE_LAMBDA { prefetch<768 + 64 * line>(weights); });
      weights += kLanes * kChannels;
      pin(weights);
    } while (--steps);
  }
};

PINEON_INLINE Vec load_first_lane(const Float* from) {
#if defined(PINEON_SCHEDULED)
  Vec v;
  asm(".if %2 == 4\n ldr %s0, %1\n.else\n ldr %h0, %1\n.endif" : "=w"(v) : "m"(*from), "i"(sizeof(Float)));
  return v;
#else
  return load_splat(from);
#endif
}

template <int Pixels, int Vectors>
PINEON_INLINE void finish(Vec (&sums)[Pixels][Vectors], const GemmCall& call, Index channel, Index count) {
  const auto each = [&](auto visit) PINEON_INLINE_LAMBDA {
    unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA {
      unroll<Vectors>([&](auto v) PINEON_INLINE_LAMBDA { visit(sums[n][v], n, v); });
    });
  };
  const auto lanes = [&](int v) PINEON_INLINE_LAMBDA { return v + 1 < Vectors ? kLanes : count - v * kLanes; };
  if (const std::byte* const* residuals = call.residuals)
    each([&](Vec& sum, int n, int v) PINEON_INLINE_LAMBDA {
      sum = add(sum, load_part(reinterpret_cast<const Float*>(residuals[n]) + channel + v * kLanes, lanes(v)));
    });
  if (const float low = call.range->low; low > -__builtin_inff())
    each([bound = splat(low)](Vec& sum, int, int) PINEON_INLINE_LAMBDA { sum = max(sum, bound); });
  if (const float high = call.range->high; high < __builtin_inff())
    each([bound = splat(high)](Vec& sum, int, int) PINEON_INLINE_LAMBDA { sum = min(sum, bound); });
  Float* out[Pixels];
  unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { out[n] = reinterpret_cast<Float*>(call.outputs[n]); });
  each([&](Vec& sum, int n, int v) PINEON_INLINE_LAMBDA { store_part(out[n] + channel + v * kLanes, sum, lanes(v)); });
}

// The panels for `channels`. Only a Ragged tile may have fewer channels than its vectors hold.
template <int Pixels, int Vectors, bool Ragged, class Steps = PlainSteps>
void tile(const GemmCall& call, Range channels) {
  const Index taps = call.taps, steps = size_t(call.depth) / kLanes, rest = size_t(call.depth) % kLanes;
  const Float* weights = reinterpret_cast<const Float*>(call.panels) + channels.begin * (1 + taps * call.depth);
  for (Index channel = channels.begin; channel < channels.end; channel += kChannels) {
    Vec sums[Pixels][Vectors];
    unroll<Vectors>([&](auto v) PINEON_INLINE_LAMBDA {
      const Vec bias = load(weights + v * kLanes);
      unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { sums[n][v] = bias; });
    });
    weights += kChannels;
    for (const std::byte *const *inputs = call.inputs, *const *end = inputs + taps * kPixels; inputs != end;
         inputs += kPixels) {
      const Float* in[Pixels];
      unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { in[n] = reinterpret_cast<const Float*>(inputs[n]); });
      if (steps) Steps::run(sums, in, weights, steps);
      for (Index k = 0; k < rest; ++k, weights += kChannels) {
        Vec x[Pixels];
        unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { x[n] = load_first_lane(in[n] + k); });
        unroll<Vectors>([&](auto v) PINEON_INLINE_LAMBDA {
          const Vec w = load(weights + v * kLanes);
          unroll<Pixels>([&](auto n) PINEON_INLINE_LAMBDA { sums[n][v] = fma_lane<0>(sums[n][v], w, x[n]); });
        });
      }
    }
    finish(sums, call, channel, Ragged ? channels.end - channel : Vectors * kLanes);
  }
}

template <bool InOrder>
void whole_panels(const GemmCall& call, Range channels) {
  if (call.pixels <= 1) return tile<1, 2, false>(call, channels);
  if (call.pixels <= 2) return tile<2, 2, false>(call, channels);
#if defined(PINEON_SCHEDULED)
  constexpr Index kShortInputBytes = 1024;
  if (call.pixels > 4 && call.pixels <= 6 && !InOrder) return tile<6, 2, false>(call, channels);
  if (call.pixels > 4 && call.depth * Index{sizeof(Float)} <= kShortInputBytes)
    return tile<8, 2, false, GemmPipeline<InOrder, Lookahead::next_tile>>(call, channels);
  if (call.pixels > 4) return tile<8, 2, false, GemmPipeline<InOrder, Lookahead::same_pixels>>(call, channels);
#endif
  tile<4, 2, false>(call, channels);
}

template <bool InOrder>
void run(const GemmCall& call) {
  const Index whole = size_t(call.channels) / kChannels * kChannels;
  if (whole) whole_panels<InOrder>(call, {0, whole});
  const Range rest{whole, call.channels};
  if (rest.size() > kLanes) {
    tile<kPixels, 2, true>(call, rest);
  } else if (rest.size() == kLanes) {
    tile<kPixels, 1, false>(call, rest);
  } else if (!rest.empty()) {
    tile<kPixels, 1, true>(call, rest);
  }
}

template <bool InOrder>
constexpr GemmKernel row(Core core, float vectors_per_cycle) {
  return {{GemmKernel::kFamily, "indirect", kIsa, kFloat, core},
          kPixels,
          kChannels,
          vectors_per_cycle * kLanes,
          panel_bytes,
          pack,
          run<InOrder>};
}

constexpr GemmKernel kRows[] = {
    row<false>(Core::any, kFloat == DType::f16 ? 1.8f : 0.9f),
#if defined(PINEON_SCHEDULED) && defined(PINEON_TARGET_NEON)
    row<true>(Core::cortex_a53, 0.7f),
    row<false>(Core::cortex_a76, 1.8f),
#endif
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
