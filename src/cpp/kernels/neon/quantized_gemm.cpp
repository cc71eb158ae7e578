// 8-bit GEMM without the dot product, for ARMv8.0.
//
// A tile is 2 pixels by 8 channels, with a register of four partial sums for each output: 16 in all. A step takes 16
// of the depth. A depth of 8 over a multiple of 16 begins with a half step.
#include "kernels/bytes/finishers.hpp"
#include "kernels/bytes/patches.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 8, kStep = 16, kStepBytes = kChannels * kStep;
using Head = PanelHead<kChannels>;

#if defined(__aarch64__)
struct Partials {
  int32x4_t of[2][kChannels];
};

// Where a step's operands are.
struct Operands {
  const int8_t *x[2], *weights;
};

// Two of the last tile's stages go with each channel of a tile's first step.
template <int kChannel, int kHalf, class Finisher>
void spread(Finisher& finisher) {
  finisher.template stage<2 * kChannel + kHalf>();
}

struct NoFinisher {
  template <int>
  void stage() const {}
};

// Winograd's inner product: x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1. The Cortex-A72 multiplies on only one
// of its two vector pipes; this halves the multiplies and gives the other pipe the additions, which also widen. The
// last two terms belong to the pixel and to the channel. Nothing overflows, whatever the weights.
// Registers: 16 sums, 2 inputs, 2 weights and 6 factors.
struct Crossed {
  static constexpr bool kCrossed = true;
  static constexpr int kGrain = 8;

  void begin(const Operands& at) {
    unrolled<2>([&]<int p> { x[p] = vld1q_s8(at.x[p]); });
    weights = vld1q_s8(at.weights);
  }

  template <bool kFirst, class Finisher>
  void step(Partials& sums, const Operands& at, const Operands& following, Finisher& finisher) {
    int16x8_t low[2], high[2];
    // Each channel's multiplies go between the additions of the next.
    unrolled<kChannels + 1>([&]<int n> {
      [[maybe_unused]] const int8x16_t own = weights;
      if constexpr (n < kChannels)
        weights = here(vld1q_s8(n + 1 < kChannels ? at.weights + (n + 1) * kStep : following.weights));
      unrolled<2>([&]<int p> {
        [[maybe_unused]] int16x8_t a, b;
        if constexpr (n > 0) a = low[p], b = high[p];
        if constexpr (n < kChannels) low[p] = here(vaddl_s8(vget_low_s8(x[p]), vget_low_s8(own)));
        if constexpr (n > 0)
          sums.of[p][n - 1] =
              here(kFirst ? vmull_s16(vget_low_s16(a), vget_low_s16(b)) : add_low_products(sums.of[p][n - 1], a, b));
        if constexpr (n < kChannels) high[p] = here(vaddl_high_s8(x[p], own));
        if constexpr (n + 1 == kChannels) x[p] = here(vld1q_s8(following.x[p]));
        if constexpr (n > 0) sums.of[p][n - 1] = here(add_high_products(sums.of[p][n - 1], a, b));
        spread<n, p>(finisher);
      });
    });
  }

  int8x16_t x[2], weights;
};

// For the in-order Cortex-A53: products are summed in 16 bits, then accumulated pairwise, which takes two cycles.
// Two products always fit. Four do when their weights' magnitudes total under 256, as trained weights' mostly do, so
// steps go in twos, and a flag marks each channel that must accumulate halfway: 96 + 20 cycles for two steps, against
// 64 + 11 for one. A vector load cannot issue beside a multiply, so half of each operand comes through an integer
// register, whose load can, and its insert shares a cycle with the load of the other half.
struct Paired {
  static constexpr bool kCrossed = false;
  static constexpr int kGrain = 16;

  // Registers: v0-v3 and v12-v15 inputs, v4-v7 weights, v8-v11 products. Loads run ahead, and accumulates a channel
  // behind. `flags` has a byte for each of the first `doubles` pairs of steps.
  static Partials tile(Operands at, Index steps, Index doubles, const int8_t* flags) {
    int32x4_t a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7;
    const int8_t *x0 = at.x[0], *x1 = at.x[1], *weights = at.weights;
    // clang-format off
#define PINEON_BEGIN(low, p0, p1, next) \
    "smull v" #p0 ".8h, v0.8b, v" #low ".8b\n ldr x9, [%[w], #" #next " + 8]\n" \
    "smull v" #p1 ".8h, v2.8b, v" #low ".8b\n"
#define PINEON_ACCUMULATE(n, p0, p1, also0, also1) \
    "sadalp %[a" #n "].4s, v" #p0 ".8h\n" also0 "sadalp %[b" #n "].4s, v" #p1 ".8h\n" also1
#define PINEON_LOAD(low, high, from, rest) "ldr d" #low ", " from "\n ins v" #high ".d[1], " #rest "\n"
#define PINEON_END(p, x, high) "smlal2 v" #p ".8h, v" #x ".16b, v" #high ".16b\n"
#define PINEON_EVEN(before, next, also0, also1) \
    PINEON_BEGIN(4, 8, 9, next) PINEON_ACCUMULATE(before, 10, 11, also0, also1) \
    PINEON_LOAD(6, 7, "[%[w], #" #next "]", x9) PINEON_END(8, 1, 5) PINEON_END(9, 3, 5)
#define PINEON_ODD(before, next, also0, also1) \
    PINEON_BEGIN(6, 10, 11, next) PINEON_ACCUMULATE(before, 8, 9, also0, also1) \
    PINEON_LOAD(4, 5, "[%[w], #" #next "]", x9) PINEON_END(10, 1, 7) PINEON_END(11, 3, 7)
#define PINEON_FIRST_OF_TWO(n, before, p0, p1, q0, q1, also0, also1) \
    PINEON_BEGIN(4, p0, p1, 128 + 16 * n) PINEON_ACCUMULATE(before, q0, q1, also0, also1) \
    PINEON_LOAD(6, 7, "[%[w], #128 + 16 * " #n "]", x9) PINEON_END(p0, 1, 5) "tbnz w13, #" #n ", 2" #n "f\n" \
    PINEON_END(p1, 3, 5) "3" #n ":\n"
#define PINEON_SECOND_OF_TWO(p0, p1, next, also) \
    "ldr x9, [%[w], #" #next " + 8]\n smlal v" #p0 ".8h, v12.8b, v6.8b\n" also "smlal v" #p1 ".8h, v14.8b, v6.8b\n" \
    PINEON_LOAD(4, 5, "[%[w], #" #next "]", x9) PINEON_END(p0, 13, 7) PINEON_END(p1, 15, 7)
#define PINEON_TWO(n, before, p0, p1, q0, q1, also0, also1) \
    PINEON_FIRST_OF_TWO(n, before, p0, p1, q0, q1, also0, also1) PINEON_SECOND_OF_TWO(p0, p1, 16 + 16 * n, "")
#define PINEON_HALFWAY(n, p0, p1) \
    "2" #n ":\n" PINEON_END(p1, 3, 5) PINEON_ACCUMULATE(n, p0, p1, "", "") \
    "movi v" #p0 ".2d, #0\n movi v" #p1 ".2d, #0\n b 3" #n "b\n"
#define PINEON_SUMS(n) [a##n] "=&w"(a##n), [b##n] "=&w"(b##n)
#define PINEON_CLEAR(n) "movi %[a" #n "].2d, #0\n movi %[b" #n "].2d, #0\n"
    asm volatile(
        "ldr x9, [%[w], #8]\n" PINEON_CLEAR(0) "ldr x10, [%[x0], #8]\n" PINEON_CLEAR(1)
        "ldr x11, [%[x1], #8]\n" PINEON_CLEAR(2) PINEON_CLEAR(3) PINEON_CLEAR(4) PINEON_CLEAR(5)
        PINEON_LOAD(4, 5, "[%[w]]", x9) PINEON_LOAD(0, 1, "[%[x0]]", x10) PINEON_LOAD(2, 3, "[%[x1]]", x11)
        PINEON_CLEAR(6) PINEON_CLEAR(7) "movi v10.2d, #0\n movi v11.2d, #0\n"
        "cbz %[doubles], 1f\n ldrb w13, [%[flags]], #1\n"
        "4:\n"
        PINEON_FIRST_OF_TWO(0, 7, 8, 9, 10, 11, "ldr x10, [%[x0], #24]\n", "ldr x11, [%[x1], #24]\n")
        PINEON_LOAD(12, 13, "[%[x0], #16]", x10) PINEON_LOAD(14, 15, "[%[x1], #16]", x11)
        PINEON_SECOND_OF_TWO(8, 9, 16, "")
        PINEON_TWO(1, 0, 10, 11, 8, 9, "subs %[steps], %[steps], #2\n", "cset x12, ne\n")
        PINEON_TWO(2, 1, 8, 9, 10, 11, "prfm pldl1keep, [%[x0], #128]\n", "prfm pldl1keep, [%[x1], #128]\n")
        PINEON_TWO(3, 2, 10, 11, 8, 9, "prfm pldl1keep, [%[w], #512]\n", "prfm pldl1keep, [%[w], #576]\n")
        PINEON_TWO(4, 3, 8, 9, 10, 11, "prfm pldl1keep, [%[w], #640]\n", "prfm pldl1keep, [%[w], #704]\n")
        PINEON_TWO(5, 4, 10, 11, 8, 9, "add %[x0], %[x0], x12, lsl #5\n", "add %[x1], %[x1], x12, lsl #5\n")
        PINEON_TWO(6, 5, 8, 9, 10, 11, "subs %[doubles], %[doubles], #1\n", "")
        PINEON_FIRST_OF_TWO(7, 6, 10, 11, 8, 9, "ldr x10, [%[x0], #8]\n", "ldr x11, [%[x1], #8]\n")
        PINEON_LOAD(0, 1, "[%[x0]]", x10) PINEON_LOAD(2, 3, "[%[x1]]", x11)
        PINEON_SECOND_OF_TWO(10, 11, 256, "ldrb w13, [%[flags]], #1\n")
        "add %[w], %[w], #256\n b.ne 4b\n cbnz %[steps], 1f\n b 5f\n"
        PINEON_HALFWAY(0, 8, 9) PINEON_HALFWAY(1, 10, 11) PINEON_HALFWAY(2, 8, 9) PINEON_HALFWAY(3, 10, 11)
        PINEON_HALFWAY(4, 8, 9) PINEON_HALFWAY(5, 10, 11) PINEON_HALFWAY(6, 8, 9) PINEON_HALFWAY(7, 10, 11)
        "1:\n"
        // The last step loads its own inputs again, since what follows them may not be read.
        PINEON_EVEN(7, 16, "subs %[steps], %[steps], #1\n", "cset x12, ne\n")
        PINEON_ODD(0, 32, "prfm pldl1keep, [%[x0], #128]\n", "prfm pldl1keep, [%[x1], #128]\n")
        PINEON_EVEN(1, 48, "add %[x0], %[x0], x12, lsl #4\n", "add %[x1], %[x1], x12, lsl #4\n")
        PINEON_ODD(2, 64, "prfm pldl1keep, [%[w], #512]\n", "prfm pldl1keep, [%[w], #576]\n")
        PINEON_EVEN(3, 80, "", "")
        PINEON_ODD(4, 96, "", "")
        PINEON_EVEN(5, 112, "ldr x10, [%[x0], #8]\n", "ldr x11, [%[x1], #8]\n")
        PINEON_BEGIN(6, 10, 11, 128) PINEON_ACCUMULATE(6, 8, 9, "add %[w], %[w], #128\n", "")
        PINEON_LOAD(4, 5, "[%[w]]", x9)
        PINEON_END(10, 1, 7) PINEON_LOAD(0, 1, "[%[x0]]", x10)
        "ldr d2, [%[x1]]\n" PINEON_END(11, 3, 7) "ins v3.d[1], x11\n"
        "b.ne 1b\n 5:\n"
        PINEON_ACCUMULATE(7, 10, 11, "", "")
        : PINEON_SUMS(0), PINEON_SUMS(1), PINEON_SUMS(2), PINEON_SUMS(3), PINEON_SUMS(4), PINEON_SUMS(5),
          PINEON_SUMS(6), PINEON_SUMS(7), [doubles] "+r"(doubles), [flags] "+r"(flags),
          [x0] "+r"(x0), [x1] "+r"(x1), [w] "+r"(weights), [steps] "+r"(steps)
        :
        : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
          "x9", "x10", "x11", "x12", "x13", "cc", "memory");
    // clang-format on
    return {{{a0, a1, a2, a3, a4, a5, a6, a7}, {b0, b1, b2, b3, b4, b5, b6, b7}}};
  }
};

template <class Finisher>
void half_step(Partials& sums, const int8_t* x0, const int8_t* x1, const int8_t* weights, Finisher& finisher) {
  const int8x8_t x[2] = {vld1_s8(x0), vld1_s8(x1)};
  int8x8_t next = here(vld1_s8(weights));
  int16x8_t products[2];
  unrolled<kChannels + 1>([&]<int n> {
    [[maybe_unused]] const int8x8_t own = next;
    if constexpr (n + 1 < kChannels) next = here(vld1_s8(weights + 8 * (n + 1)));
    unrolled<2>([&]<int p> {
      if constexpr (n > 0) sums.of[p][n - 1] = here(vpaddlq_s16(products[p]));
      if constexpr (n < kChannels) products[p] = here(vmull_s8(x[p], own));
    });
    spread<n, 0>(finisher);
    spread<n, 1>(finisher);
  });
}

inline Sums reduce(const Partials& sums) {
  int32x4_t pairs[8];
  unrolled<8>([&]<int n> { pairs[n] = here(vpaddq_s32(sums.of[n % 2][n / 2 * 2], sums.of[n % 2][n / 2 * 2 + 1])); });
  return {here(vpaddq_s32(pairs[0], pairs[2])), here(vpaddq_s32(pairs[4], pairs[6])),
          here(vpaddq_s32(pairs[1], pairs[3])), here(vpaddq_s32(pairs[5], pairs[7]))};
}

// What each pixel's sums hold too much: the weights' zero point times its total, and the crossed form's own products.
template <bool kCrossed, bool kTotals>
void find_excess(const Patches& patches, Index pixels, Index length, int zero, int32x4_t* excess) {
  const Index half = length % kStep;
  for (Index pixel = 0; pixel < pixels; pixel += 4) {
    int32x4_t products[4] = {}, totals[4] = {};
    if (kTotals && half) unrolled<4>([&]<int p> { totals[p] = vpaddlq_s16(vmovl_s8(vld1_s8(patches[pixel + p]))); });
    for (Index k = half; k < length; k += kStep) {
      unrolled<4>([&]<int p> {
        const int8x8_t low = vld1_s8(patches[pixel + p] + k), high = vld1_s8(patches[pixel + p] + k + 8);
        if constexpr (kCrossed) products[p] = vpadalq_s16(products[p], vmull_s8(low, high));
        if constexpr (kTotals) totals[p] = vpadalq_s16(totals[p], vaddl_s8(low, high));
      });
    }
    const auto across = [](const int32x4_t* v) { return vpaddq_s32(vpaddq_s32(v[0], v[1]), vpaddq_s32(v[2], v[3])); };
    int32x4_t four = kCrossed ? across(products) : vdupq_n_s32(0);
    if constexpr (kTotals) four = vmlaq_n_s32(four, across(totals), zero);
    unrolled<4>([&]<int p> { excess[pixel + p] = vdupq_laneq_s32(four, p); });
  }
}

template <class Method>
Index panel_bytes(Index taps, Index depth) {
  const Index length = padded_depth<Method::kGrain>(taps, depth);
  return sizeof(Head) + kChannels * length + (Method::kCrossed ? 0 : round_up(length / (2 * kStep) + 1, 16));
}

template <class Method, class T>
void pack(const Filter& filter, Range channels, std::byte* panel) {
  const Index length = padded_depth<Method::kGrain>(filter.taps.size(), filter.depth), half = length % kStep;
  Index flagged = 0;
  // Without a zero point, the paired form needs no totals.
  const bool centered = !Method::kCrossed && signed_zero(filter, 0) != 0 && centered_weights_fit(filter, channels);
  const auto place = [&](Head& head, Index lane, int8_t* weights) {
    if (centered) {
      for (Index k = 0; k < filter.depth * std::ssize(filter.taps); ++k) weights[k] -= head.weight_zero[lane];
      head.has_weight_zeros = false;
    }
    for (Index n = 0; !Method::kCrossed && n < length / (2 * kStep); ++n) {
      const auto magnitudes = [&](Index k) { return vreinterpretq_u8_s8(vabsq_s8(vld1q_s8(weights + k * kStep))); };
      const uint8x16_t first = magnitudes(2 * n), second = magnitudes(2 * n + 1);
      if (vmaxvq_u16(vaddl_u8(vget_low_u8(first), vget_low_u8(second)) + vaddl_high_u8(first, second)) < 256) continue;
      head.weights<uint8_t>()[length * kChannels + n] |= 1 << lane;
      head.single_steps =
          ++flagged * 4 > length / (2 * kStep) * kChannels;  // the detours would cost more than is saved
    }
    if (half) vst1_s8(head.weights() + lane * half, vld1_s8(weights));
    int32x4_t own_products = vdupq_n_s32(0);
    for (Index k = half; k < length; k += kStep) {
      const int8x8_t low = vld1_s8(weights + k), high = vld1_s8(weights + k + 8);
      vst1q_s8(head.weights() + k * kChannels + lane * kStep,
               Method::kCrossed ? vcombine_s8(high, low) : vcombine_s8(low, high));
      if constexpr (Method::kCrossed) own_products = vpadalq_s16(own_products, vmull_s8(low, high));
    }
    head.bias[lane] = static_cast<int32_t>(int64_t{head.bias[lane]} - vaddvq_s32(own_products));
  };
  pack_panel<kChannels>(filter, channels, kSignFlip<T>, panel, panel_bytes<Method>(filter.taps.size(), filter.depth),
                        place);
}

// All the pixels by one panel. `excess` is null if there is none.
template <class Method, class T, bool kPlain, bool kHalfStep>
[[gnu::flatten, gnu::noinline]] void sweep(const GemmCall& call, const std::byte* const* runs, const Head& head,
                                           Range channels, Index length, const int32x4_t* excess) {
  const Index half = kHalfStep ? kStep / 2 : 0, pixels = call.pixels,
              offset = channels.begin * (kPlain ? 1 : head.output_size());
  const int8_t *const start = head.weights() + half * kChannels, *const end = head.weights() + length * kChannels;
  std::byte* const* outputs = call.outputs;
  const auto tile_at = [&](Index pixel) {
    const auto run = [&](Index n) { return reinterpret_cast<const int8_t*>(runs[n]) + half; };
    return Operands{{run(pixel), run(pixel + 1)}, start};
  };
  std::byte spare[kChannels];
  auto finisher = finisher_for<T, kPlain>(head, channels.size(), *call.range, spare);
  NextPanel<Method::kCrossed ? 16 : 64> next_panel(end, sizeof head + length * kChannels);

  [[maybe_unused]] Method method;
  [[maybe_unused]] Operands at = tile_at(0);
  if constexpr (Method::kCrossed) method.begin(at);
  for (Index pixel = 0; pixel < pixels; pixel += 2) {
    Partials sums;
    if constexpr (Method::kCrossed) {
      const Operands next_tile = tile_at(std::min(pixel + 2, (pixels - 1) & -2));
      const auto step = [&]<bool kFirst>(auto& stages) {
        Operands next = {{at.x[0] + kStep, at.x[1] + kStep}, at.weights + kStepBytes};
        const bool more = next.weights != end;
        if (!more) next = next_tile;
        if constexpr (!kFirst) unrolled<2>([&]<int p> { __builtin_prefetch(at.x[p] + 2 * kCacheLine); });
        next_panel.advance();
        method.template step<kFirst>(sums, at, next, stages);
        at = next;
        return more;
      };
      bool more = true;
      if constexpr (kHalfStep) {
        half_step(sums, at.x[0] - half, at.x[1] - half, head.weights(), finisher);
      } else {
        more = step.template operator()<true>(finisher);
      }
      for (NoFinisher none; more;) more = step.template operator()<false>(none);
    } else {
      finisher.drain();
      for (Index k = 0; k < length; k += 8 * kStep) next_panel.advance();
      sums = Method::tile(tile_at(pixel), length / kStep, head.single_steps ? 0 : length / (2 * kStep), end);
    }

    Sums tile = reduce(sums);
    const Sums bias = bias_of_two_pixels(head);
    unrolled<4>([&]<int n> { tile.part[n] = vaddq_s32(tile.part[n], bias.part[n]); });
    if (Method::kCrossed || excess)
      unrolled<4>([&]<int n> { tile.part[n] = vsubq_s32(tile.part[n], excess[pixel + n / 2]); });
    finisher.take(tile, outputs[pixel] + offset, outputs[pixel + 1] + offset);
  }
  finisher.drain();
}

template <class Method, class T>
[[gnu::flatten]] void gemm(const GemmCall& call) {
  const Index length = padded_depth<Method::kGrain>(call.taps, call.depth);
  const Patches patches(call, length, T{});
  const ByteRange range = byte_range(*call.range);
  const int zero = reinterpret_cast<const Head*>(call.panels)->weight_zero[0];
  int32x4_t excess[kPatches];
  bool have_excess = false;
  const auto panel = [&](const Head& head, Index first, Index count) {
    const bool has_excess = Method::kCrossed || head.has_weight_zeros;
    if (has_excess && !std::exchange(have_excess, true)) {
      if (zero) {
        find_excess<Method::kCrossed, true>(patches, call.pixels, length, zero, excess);
      } else {
        find_excess<Method::kCrossed, false>(patches, call.pixels, length, zero, excess);
      }
    }
    const bool plain = is_plain(head, count, range);
    auto run = plain ? sweep<Method, T, true, false> : sweep<Method, T, false, false>;
    if constexpr (Method::kCrossed) {
      if (length % kStep) run = plain ? sweep<Method, T, true, true> : sweep<Method, T, false, true>;
    }
    run(call, patches.runs(), head, {first, first + count}, length, has_excess ? excess : nullptr);
  };
  for_panels<kChannels>(call.panels, panel_bytes<Method>(call.taps, call.depth), call.channels, panel);
}

template <class Method>
bool suits(const Filter& filter, Index channels) {
  if (!Method::kCrossed && is_small(filter, channels)) return false;
  return zeros_are(filter, channels, signed_zero(filter, 0)) &&
         (Method::kCrossed || pairs_fit_16_bits(filter, channels));
}

template <class Method, class T>
constexpr GemmKernel row(const char* variant, Core core, float multiply_adds_per_cycle) {
  return {{GemmKernel::kFamily, variant, Isa::neon, kByteType<T>, core},
          kPatches,
          kChannels,
          multiply_adds_per_cycle,
          panel_bytes<Method>,
          pack<Method, T>,
          gemm<Method, T>,
          patch_scratch_bytes<Method::kGrain>,
          suits<Method>};
}

#endif

// For weights whose zero point differs between channels, and for 32-bit Arm: int16 weights, and 8 sums at a time.
using Wide = WideWeights<kChannels>;

inline void add_four_channels(const int8_t* x0, const int8_t* x1, const int16_t* weights, Index length, int32x4_t& sum0,
                              int32x4_t& sum1) {
  int32x4_t sums[2][4] = {};
  for (Index k = 0; k < length; k += 8) {
    const int16x8_t x[2] = {vmovl_s8(vld1_s8(x0 + k)), vmovl_s8(vld1_s8(x1 + k))};
    unrolled<4>([&]<int n> {
      const int16x8_t w = vld1q_s16(weights + n * length + k);
      unrolled<2>([&]<int p> { sums[p][n] = add_high_products(add_low_products(sums[p][n], x[p], w), x[p], w); });
    });
  }
  const auto across = [](const int32x4_t* v) {
    const auto pair = [&](int n) { return vadd_s32(vget_low_s32(v[n]), vget_high_s32(v[n])); };
    return vcombine_s32(vpadd_s32(pair(0), pair(1)), vpadd_s32(pair(2), pair(3)));
  };
  sum0 = vaddq_s32(sum0, across(sums[0]));
  sum1 = vaddq_s32(sum1, across(sums[1]));
}

template <class T>
[[gnu::flatten]] void wide_gemm(const GemmCall& call) {
  const Index length = padded_depth<16>(call.taps, call.depth);
  const Patches patches(call, length, T{});
  const auto panel = [&](const Head& head, Index first, Index count) {
    const GeneralFinisher<T> finisher{head, count, byte_range(*call.range)};
    for (Index pixel = 0; pixel < call.pixels; pixel += 2) {
      Sums tile = bias_of_two_pixels(head);
      unrolled<2>([&]<int n> {
        add_four_channels(patches[pixel], patches[pixel + 1], head.weights<int16_t>() + 4 * n * length, length,
                          tile.part[n], tile.part[2 + n]);
      });
      const Index offset = first * head.output_size();
      finisher.take(tile, call.outputs[pixel] + offset, call.outputs[pixel + 1] + offset);
    }
  };
  for_panels<kChannels>(call.panels, Wide::panel_bytes(call.taps, call.depth), call.channels, panel);
}

template <class T>
constexpr GemmKernel kWide = {{GemmKernel::kFamily, "wide", Isa::neon, kByteType<T>},
                              kPatches,
                              kChannels,
                              3,
                              Wide::panel_bytes,
                              Wide::pack<T>,
                              wide_gemm<T>,
                              patch_scratch_bytes<16>};

constexpr GemmKernel kRows[] = {
#if defined(__aarch64__)
    row<Paired, int8_t>("paired", Core::cortex_a53, 3.1f),
    row<Paired, uint8_t>("paired", Core::cortex_a53, 3.0f),
    row<Crossed, int8_t>("crossed", Core::any, 6.5f),
    row<Crossed, uint8_t>("crossed", Core::any, 6.3f),
#endif
    kWide<int8_t>,
    kWide<uint8_t>,
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
