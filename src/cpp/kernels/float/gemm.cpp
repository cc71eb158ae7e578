// GEMM tiles of 2 vectors by 8 pixels, or by 4 where there are only 16 registers. A panel is the bias, and then the
// weights in (tap, depth) order. Every tile size adds in that order, so they all give the same bits.
#include "pineon/kernels/gemm.hpp"

#include "kernels/float/gemm_ending.hpp"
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
constexpr int kChannels = 2 * kLanes, kCallPixels = 64;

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
  static constexpr bool kLoadsBias = kFloat == DType::f16;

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

// The first `count` of the depth, which are fewer than a vector. Where more follow, a whole one may be read.
template <int Pixels, int Vectors>
PINEON_INLINE void partial_step(Vec (&sums)[Pixels][Vectors], const Float* (&in)[Pixels], const Float*& weights,
                                Index count, bool more_follow) {
  Vec x[Pixels];
  const auto add_lane = [&](auto k) PINEON_INLINE_LAMBDA {
    PINEON_UNROLLED for (int v = 0; v < Vectors; ++v) {
      const Vec w = load(weights + v * kLanes);
      PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) sums[n][v] = fma_lane<k>(sums[n][v], w, x[n]);
    }
    weights += kChannels;
  };
  if (more_follow) {
    PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) x[n] = load(in[n]), in[n] += count;
    unroll<kLanes - 1>([&](auto k) PINEON_INLINE_LAMBDA {
      if (k == 0 || k < count) add_lane(k);
    });
    return;
  }
  for (Index k = 0; k < count; ++k) {
    PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) x[n] = load_first_lane(in[n] + k);
    add_lane(std::integral_constant<int, 0>());
  }
}

// Loading the bias for each pixel leaves the vector pipes free, and copying it would not.
template <class Steps, int Pixels, int Vectors>
PINEON_INLINE void start_sums(Vec (&sums)[Pixels][Vectors], const Float* bias) {
  PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) {
    if constexpr (Steps::kLoadsBias) pin(bias);
    PINEON_UNROLLED for (int v = 0; v < Vectors; ++v) sums[n][v] = load(bias + v * kLanes);
  }
}

// Of each panel for `channels`, the first `Vectors`.
template <int Pixels, int Vectors, class Steps = PlainSteps>
[[gnu::noinline]] void tiles(const GemmCall& call, const Ending& ending, Range pixels, Range channels) {
  const Index taps = call.taps, steps = size_t(call.depth) / kLanes, rest = size_t(call.depth) % kLanes;
  const Float* panels = reinterpret_cast<const Float*>(call.panels) + channels.begin * (1 + taps * call.depth);
  for (Index pixel = pixels.begin; pixel < pixels.end; pixel += Pixels) {
    const Float* weights = panels;
    for (Index channel = channels.begin; channel < channels.end; channel += kChannels) {
      Vec sums[Pixels][Vectors];
      start_sums<Steps>(sums, weights);
      weights += kChannels;
      const std::byte* const* inputs = call.inputs + pixel;
      for (Index tap = 0; tap < taps; ++tap, inputs += kCallPixels) {
        const Float* in[Pixels];
        PINEON_UNROLLED for (int n = 0; n < Pixels; ++n) in[n] = reinterpret_cast<const Float*>(inputs[n]);
        if (rest) partial_step(sums, in, weights, rest, steps);
        if (steps) Steps::run(sums, in, weights, steps);
      }
      ending.finish(sums, call.outputs + pixel, call.residuals ? call.residuals + pixel : nullptr, channel,
                    call.slopes);
    }
  }
}

// One pixel has too few sums in a panel to keep the multipliers busy, so it takes two. Gives the channels that are
// left.
[[gnu::noinline]] Range panel_pairs(const GemmCall& call, const Ending& ending, Index pixel, Range channels) {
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
    ending.finish(sums, call.outputs + pixel, call.residuals ? call.residuals + pixel : nullptr, channels.begin,
                  call.slopes);
  }
  return channels;
}

#if defined(PINEON_SCHEDULED)
template <bool InOrder, Lookahead Ahead>
using Pipeline = std::conditional_t<InOrder, InOrderPipeline<Ahead>, GemmPipeline<Ahead>>;
#endif

template <bool InOrder>
void whole_panels(const GemmCall& call, const Ending& ending, Range channels) {
  Range pixels{0, call.pixels};
#if defined(PINEON_SCHEDULED)
  constexpr Index kShortInputBytes = 1024, kShortTapBytes = 64, kLongestTail = InOrder ? 4 : 6;
  pixels.begin = size_t(call.pixels + 7 - kLongestTail) / 8 * 8;
  if (pixels.begin && call.depth * Index{sizeof(Float)} <= (call.taps > 1 ? kShortTapBytes : kShortInputBytes)) {
    tiles<8, 2, Pipeline<InOrder, Lookahead::next_tile>>(call, ending, {0, pixels.begin}, channels);
  } else if (pixels.begin) {
    tiles<8, 2, Pipeline<InOrder, Lookahead::same_pixels>>(call, ending, {0, pixels.begin}, channels);
  }
  if (pixels.size() > 4) return tiles<6, 2>(call, ending, pixels, channels);
#endif
  if (pixels.size() > 2) return tiles<4, 2>(call, ending, pixels, channels);
  if (pixels.size() > 1) return tiles<2, 2>(call, ending, pixels, channels);
  if (pixels.size() > 0) tiles<1, 2>(call, ending, pixels, panel_pairs(call, ending, pixels.begin, channels));
}

// A panel's width for each pixel of a call, in place of pixels that have fewer channels.
struct Staged {
  explicit Staged(Index count) {
    for (Index first = 0; first < count; first += kPixelGroup)
      PINEON_UNROLLED for (Index n = 0; n < kPixelGroup; ++n) pixels[first + n] = bytes[first + n];
  }

  alignas(Vec) std::byte bytes[kCallPixels][2 * sizeof(Vec)];
  std::byte* pixels[kCallPixels];
};

// Up to two vectors' bytes of each pixel, as two pieces that may overlap.
PINEON_INLINE void copy_pixels(std::byte* const* to, Index to_offset, const std::byte* const* from, Index from_offset,
                               Index pixels, Index bytes) {
  const auto by_pieces = [&]<Index kPiece>() PINEON_INLINE_LAMBDA {
    for (Index n = 0; n < pixels; ++n) {
      const std::byte* source = from[n] + from_offset;
      std::byte* target = to[n] + to_offset;
      std::memcpy(target, source, kPiece), std::memcpy(target + bytes - kPiece, source + bytes - kPiece, kPiece);
    }
  };
  if (bytes >= 16) return by_pieces.template operator()<16>();
  if (bytes >= 8) return by_pieces.template operator()<8>();
  if (bytes >= 4) return by_pieces.template operator()<4>();
  by_pieces.template operator()<2>();
}

// One panel that its outputs or its residuals do not fill. `added` of its channels have a residual.
template <bool InOrder>
[[gnu::noinline]] void edge_panel(const GemmCall& call, const Ending& ending, Range channels, Index added) {
  const Index pixels = round_up(call.pixels, kPixelGroup), offset = channels.begin * sizeof(Float);
  const Index width = round_up(channels.size(), kLanes);
  Staged staged(pixels);
  GemmCall panel = call;
  panel.panels += offset * (1 + call.taps * call.depth);
  panel.outputs = staged.pixels, panel.residuals = added > 0 ? staged.pixels : nullptr;
  if (panel.slopes) panel.slopes += channels.begin;
  if (added > 0) {
    std::memset(staged.bytes, 0, pixels * sizeof staged.bytes[0]);
    copy_pixels(staged.pixels, 0, call.residuals, offset, call.pixels, added * sizeof(Float));
  }
  if (width == kChannels) {
    whole_panels<InOrder>(panel, ending, {0, kChannels});
  } else {
    tiles<kPixels, 1>(panel, ending, {0, call.pixels}, {0, kLanes});
  }
  copy_pixels(call.outputs, offset, staged.pixels, 0, call.pixels, channels.size() * sizeof(Float));
}

// Channels that all have a residual, or all have none.
template <bool InOrder>
PINEON_INLINE void alike_channels(const GemmCall& call, const Ending& ending, Range channels) {
  const Range rest{Index(size_t(channels.end) / kChannels * kChannels), channels.end};
  if (channels.begin < rest.begin) whole_panels<InOrder>(call, ending, {channels.begin, rest.begin});
  if (rest.size() == kLanes) return tiles<kPixels, 1>(call, ending, {0, call.pixels}, rest);
  if (!rest.empty()) edge_panel<InOrder>(call, ending, rest, call.residuals ? rest.size() : 0);
}

template <bool InOrder>
void run(const GemmCall& call) {
  const Ending ending(call);
  if (!call.channels_without_residual) return alike_channels<InOrder>(call, ending, {0, call.channels});
  const Index added = call.channels - call.channels_without_residual;
  const Range mixed{added - added % kChannels, std::min(round_up(added, kChannels), call.channels)};
  if (mixed.begin) whole_panels<InOrder>(call, ending, {0, mixed.begin});
  if (!mixed.empty()) edge_panel<InOrder>(call, ending, mixed, added - mixed.begin);
  GemmCall plain = call;
  plain.residuals = nullptr;
  if (mixed.end < call.channels) alike_channels<InOrder>(plain, ending, {mixed.end, call.channels});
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
