// GEMM tiles of 2 vectors by 8 pixels, or by 4 where there are only 16 registers. A panel is the bias, and then the
// weights in (tap, depth) order. Every tile size adds in that order, so they all give the same bits.
#include "pineon/kernels/gemm.hpp"

#include "kernels/float/gemm_pipeline.hpp"
#include "kernels/float/packing.hpp"
#include "kernels/simd/across.hpp"

namespace pineon::PINEON_TARGET {
namespace {

#if defined(PINEON_SCHEDULED)
constexpr int kPixels = 8;
#else
constexpr int kPixels = 4;
#endif
constexpr int kChannels = 2 * kLanes, kCallPixels = 32;

Index panel_bytes(Index taps, Index depth) { return (1 + taps * depth) * kChannels * sizeof(Float); }

template <class Source>
void pack_from(const Filter& filter, Range channels, Float* to) {
  to = pack_bias<kChannels>(filter, channels, to);
  for (size_t tap = 0; tap < filter.taps.size(); ++tap) {
    const Source* from = static_cast<const Source*>(filter.weights) + filter.at(channels.begin, tap, 0);
    Index k = 0;
    if constexpr (std::is_same_v<Source, float> && kFloat == DType::f32) {
      const bool by_blocks = filter.depth_stride == 1 && channels.size() == kChannels;
      for (const Index stride = filter.channel_stride; by_blocks && k + 4 <= filter.depth; k += 4, to += 4 * kChannels)
        unroll<2>([&](auto half) PINEON_INLINE_LAMBDA {
          F32x4 block[4];
          PINEON_UNROLLED for (int n = 0; n < 4; ++n) block[n] = load(from + k + (4 * half + n) * stride);
          transpose(block);
          PINEON_UNROLLED for (int n = 0; n < 4; ++n)
              store(reinterpret_cast<float*>(to) + n * kChannels + 4 * half, block[n]);
        });
    }
    for (; k < filter.depth; ++k)
      to = pack_channels<kChannels>(from + k * filter.depth_stride, filter.channel_stride, channels.size(), to);
  }
}

void pack(const Filter& filter, Range channels, std::byte* panel) {
  (filter.dtype == kFloat ? pack_from<Float> : pack_from<float>)(filter, channels, reinterpret_cast<Float*>(panel));
}

void unpack(const std::byte* panel, Index lane, Index, Range wanted, std::byte* to) {
  const Float* from = reinterpret_cast<const Float*>(panel) + kChannels + lane;
  for (Index k = wanted.begin; k < wanted.end; ++k)
    reinterpret_cast<float*>(to)[k - wanted.begin] = from[k * kChannels];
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

// A clamp costs as much as a step of the depth, so a bound that is infinite is skipped.
struct Clamp {
  explicit Clamp(const OutputRange& range)
      : range(&range), has_low(range.low > -__builtin_inff()), has_high(range.high < __builtin_inff()) {}
  const OutputRange* range;
  bool has_low, has_high;
};

template <int Pixels, int Vectors>
PINEON_INLINE void finish(Vec (&sums)[Pixels][Vectors], std::byte* const* outputs, const std::byte* const* residuals,
                          const Clamp& clamp, Index channel, Index count) {
  const auto each = [&](auto visit) PINEON_INLINE_LAMBDA {
    PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) {
      PINEON_UNROLLED for (int v = 0; v < Vectors; ++v) visit(sums[n][v], n, v);
    }
  };
  const auto lanes = [&](int v) PINEON_INLINE_LAMBDA { return v + 1 < Vectors ? kLanes : count - v * kLanes; };
  if (residuals)
    each([&](Vec& sum, int n, int v) PINEON_INLINE_LAMBDA {
      sum = add(sum, load_part(reinterpret_cast<const Float*>(residuals[n]) + channel + v * kLanes, lanes(v)));
    });
  Float* out[Pixels];
  pin(outputs);
  PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) out[n] = reinterpret_cast<Float*>(outputs[n]);
  if (clamp.has_low)
    each([bound = splat(clamp.range->low)](Vec& sum, int, int) PINEON_INLINE_LAMBDA { sum = max(sum, bound); });
  if (clamp.has_high)
    each([bound = splat(clamp.range->high)](Vec& sum, int, int) PINEON_INLINE_LAMBDA { sum = min(sum, bound); });
  each([&](Vec& sum, int n, int v) PINEON_INLINE_LAMBDA { store_part(out[n] + channel + v * kLanes, sum, lanes(v)); });
}

// The panels for `channels`. Only a Ragged tile may have fewer channels than its vectors hold.
template <int Pixels, int Vectors, bool Ragged, class Steps>
PINEON_INLINE void tile(const GemmCall& call, const Clamp& clamp, Index pixel, Range channels) {
  const Index taps = call.taps, steps = size_t(call.depth) / kLanes, rest = size_t(call.depth) % kLanes;
  const Float* weights = reinterpret_cast<const Float*>(call.panels) + channels.begin * (1 + taps * call.depth);
  for (Index channel = channels.begin; channel < channels.end; channel += kChannels) {
    Vec sums[Pixels][Vectors];
    PINEON_UNROLLED for (int v = 0; v < Vectors; ++v) {
      const Vec bias = load(weights + v * kLanes);
      PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) sums[n][v] = bias;
    }
    weights += kChannels;
    const std::byte* const* inputs = call.inputs + pixel;
    for (Index tap = 0; tap < taps; ++tap, inputs += kCallPixels) {
      const Float* in[Pixels];
      PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) in[n] = reinterpret_cast<const Float*>(inputs[n]);
      if (steps) Steps::run(sums, in, weights, steps);
      for (Index k = 0; k < rest; ++k, weights += kChannels) {
        Vec x[Pixels];
        PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) x[n] = load_first_lane(in[n] + k);
        PINEON_UNROLLED for (int v = 0; v < Vectors; ++v) {
          const Vec w = load(weights + v * kLanes);
          PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) sums[n][v] = fma_lane<0>(sums[n][v], w, x[n]);
        }
      }
    }
    finish(sums, call.outputs + pixel, call.residuals ? call.residuals + pixel : nullptr, clamp, channel,
           Ragged ? channels.end - channel : Vectors * kLanes);
  }
}

template <int Pixels, int Vectors, bool Ragged, class Steps = PlainSteps>
[[gnu::noinline]] void tiles(const GemmCall& call, Range pixels, Range channels) {
  const Clamp clamp(*call.range);
  for (Index pixel = pixels.begin; pixel < pixels.end; pixel += Pixels)
    tile<Pixels, Vectors, Ragged, Steps>(call, clamp, pixel, channels);
}

// One pixel has too few sums in a panel to keep the multipliers busy, so it takes two. Gives the channels that are
// left.
[[gnu::noinline]] Range panel_pairs(const GemmCall& call, Index pixel, Range channels) {
  const Clamp clamp(*call.range);
  const Index panel = (1 + call.taps * call.depth) * kChannels;
  for (; channels.size() >= 2 * kChannels; channels.begin += 2 * kChannels) {
    const Float* weights[2] = {reinterpret_cast<const Float*>(call.panels) + channels.begin / kChannels * panel};
    weights[1] = weights[0] + panel;
    Vec sums[1][4];
    PINEON_UNROLLED for (int v = 0; v < 4; ++v) sums[0][v] = load(weights[v / 2] + v % 2 * kLanes);
    const auto steps = [&]<int kCount>(Vec x) PINEON_INLINE_LAMBDA {
      unroll<4 * kCount>([&](auto n) PINEON_INLINE_LAMBDA {
        constexpr int k = n / 4, v = n % 4;
        sums[0][v] = fma_lane<k>(sums[0][v], load(weights[v / 2] + (1 + k) * kChannels + v % 2 * kLanes), x);
      });
      unroll<kCount / 2 * 2>([&](auto n) PINEON_INLINE_LAMBDA { prefetch<640 + n / 2 * 64>(weights[n % 2]); });
      weights[0] += kCount * kChannels, weights[1] += kCount * kChannels;
      pin(weights[0]), pin(weights[1]);
    };
    for (Index tap = 0; tap < call.taps; ++tap) {
      const auto* in = reinterpret_cast<const Float*>(call.inputs[tap * kCallPixels + pixel]);
      Index k = 0;
      for (; k + kLanes <= call.depth; k += kLanes) steps.template operator()<kLanes>(load(in + k));
      for (; k < call.depth; ++k) steps.template operator()<1>(load_first_lane(in + k));
    }
    finish(sums, call.outputs + pixel, call.residuals ? call.residuals + pixel : nullptr, clamp, channels.begin,
           4 * kLanes);
  }
  return channels;
}

#if defined(PINEON_SCHEDULED)
template <bool InOrder, Lookahead Ahead>
using Pipeline = std::conditional_t<InOrder, InOrderPipeline<Ahead>, GemmPipeline<Ahead>>;
#endif

template <bool InOrder>
void whole_panels(const GemmCall& call, Range channels) {
  Range pixels{0, call.pixels};
#if defined(PINEON_SCHEDULED)
  constexpr Index kShortInputBytes = 1024, kShortTapBytes = 64, kLongestTail = InOrder ? 4 : 6;
  pixels.begin = size_t(call.pixels + 7 - kLongestTail) / 8 * 8;
  if (pixels.begin && call.depth * Index{sizeof(Float)} <= (call.taps > 1 ? kShortTapBytes : kShortInputBytes)) {
    tiles<8, 2, false, Pipeline<InOrder, Lookahead::next_tile>>(call, {0, pixels.begin}, channels);
  } else if (pixels.begin) {
    tiles<8, 2, false, Pipeline<InOrder, Lookahead::same_pixels>>(call, {0, pixels.begin}, channels);
  }
  if (pixels.size() > 4) return tiles<6, 2, false>(call, pixels, channels);
#endif
  if (pixels.size() > 2) return tiles<4, 2, false>(call, pixels, channels);
  if (pixels.size() > 1) return tiles<2, 2, false>(call, pixels, channels);
  if (pixels.size() > 0) tiles<1, 2, false>(call, pixels, panel_pairs(call, pixels.begin, channels));
}

template <bool InOrder>
void run(const GemmCall& call) {
  const Index whole = size_t(call.channels) / kChannels * kChannels;
  if (whole) whole_panels<InOrder>(call, {0, whole});
  const Range pixels{0, call.pixels}, rest{whole, call.channels};
  if (rest.size() > kLanes) {
    tiles<kPixels, 2, true>(call, pixels, rest);
  } else if (rest.size() == kLanes) {
    tiles<kPixels, 1, false>(call, pixels, rest);
  } else if (!rest.empty()) {
    tiles<kPixels, 1, true>(call, pixels, rest);
  }
}

template <bool InOrder>
constexpr GemmKernel row(float vectors_per_cycle) {
  return {{GemmKernel::kFamily, "indirect", kIsa, kFloat, InOrder},
          kCallPixels,
          kChannels,
          vectors_per_cycle * kLanes,
          panel_bytes,
          pack,
          unpack,
          run<InOrder>,
          nullptr,
          true};
}

constexpr GemmKernel kRows[] = {
    row<false>(0.9f),
#if defined(PINEON_SCHEDULED) && defined(PINEON_TARGET_NEON)
    row<true>(0.72f),
#endif
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
