// The frame of an 8-bit GEMM whose tile is 4 pixels by 16 channels, with one sum for each output.
//
// A Method lays out a channel's weights (`place`), finds one again (`position`), adds up bytes (`add_bytes`), and is an
// object that walks along a panel and adds the products of the next 16 or 8 of the depth (`step`, or `step_one`
// for a lone pixel).
// uint8 inputs and weights are moved to int8. Where the weights do not fit without their zero point, that costs one
// total for each pixel.
#pragma once
#include "kernels/bytes/patches.hpp"
#include "kernels/bytes/sixteen.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 16, kPixels = 4;
using Head = PanelHead<kChannels>;
using TileSums = Sums[kPixels];
using TileInputs = const int8_t* [kPixels];

template <class Method>
Index panel_bytes(Index taps, Index depth) {
  const Index length = padded_depth<8>(taps, depth);
  return sizeof(Head) + kChannels * length + Method::trailing_bytes(length);
}

template <class Method, class T>
void pack(const Filter& filter, Range channels, std::byte* panel) {
  const Index taps = filter.taps.size();
  const bool centered = !zeros_are(filter, channels, 0) && centered_weights_fit(filter, channels);
  const auto place = [&](Head& head, Index lane, int8_t* weights) {
    for (Index k = 0; centered && k < taps * filter.depth; ++k) weights[k] -= head.weight_zero[lane];
    head.has_weight_zeros &= !centered;
    Method::place(head, lane, weights, padded_depth<8>(taps, filter.depth));
  };
  pack_panel<kChannels>(filter, channels, kSignFlip<T>, panel, panel_bytes<Method>(taps, filter.depth), place);
}

template <class Method>
void unpack(const std::byte* panel, Index lane, Index length, Range wanted, std::byte* to) {
  const auto& head = *reinterpret_cast<const Head*>(panel);
  const int taken_off = head.has_weight_zeros ? 0 : head.weight_zero[lane];
  for (Index k = wanted.begin; k < wanted.end; ++k)
    *to++ = static_cast<std::byte>(head.weights()[Method::position(lane, k, padded_depth<8>(1, length))] + taken_off);
}

template <class Method>
void find_totals(const Patches& patches, Index pixels, int32_t* totals) {
  const Index length = patches.run_length();
  for (Index pixel = 0; pixel < pixels; pixel += kPixels) {
    int32x4_t sums[kPixels] = {};
    for (Index run = 0; run < patches.runs_of_pixel(); ++run) {
      const auto add = [&](Index k, Index count) {
        unrolled<kPixels>([&]<int p> {
          sums[p] = Method::add_bytes(sums[p], load_bytes(patches[run * kPatches + pixel + p] + k, count));
        });
      };
      for (Index k = 0; k + 16 <= length; k += 16) add(k, 16);
      if (length % 16) add(length - 8, 8);
    }
    vst1q_s32(totals + pixel, vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
  }
}

template <int kParts, bool kInOrder>
void start_sums(TileSums& sums, const Head& head, const int32_t* totals) {
  if (kInOrder && !head.has_weight_zeros) [[likely]] {
    sums[0] = sums[1] = sums[2] = sums[3] = load_sums(head.bias);
  } else if (!head.has_weight_zeros) [[likely]] {
    unrolled<kPixels>([&]<int p> {
      const int32_t* bias = head.bias;
      asm volatile("" : "+r"(bias));  // load it again: copies would take the vector pipes' time
      sums[p] = load_sums(bias);
    });
  } else if (!head.weight_zeros_differ) {
    const Sums bias = load_sums(head.bias);
    unrolled<kPixels>([&]<int p> {
      const int32x4_t excess = vdupq_n_s32(static_cast<int32_t>(int64_t{totals[p]} * head.weight_zero[0]));
      unrolled<kParts>([&]<int n> { sums[p].part[n] = vsubq_s32(bias.part[n], excess); });
    });
  } else {
    const Sums bias = load_sums(head.bias), zeros = widen_bytes(head.weight_zero);
    unrolled<kPixels>([&]<int p> {
      unrolled<kParts>([&]<int n> { sums[p].part[n] = vmlsq_n_s32(bias.part[n], zeros.part[n], totals[p]); });
    });
  }
}

template <int kParts, class T>
[[gnu::flatten, gnu::noinline]] void finish_any(const TileSums& sums, const Head& head, Index count,
                                                const OutputBytes& range, std::byte* const* outputs, Index offset) {
  const Finisher<T, Finish::general> finisher(head, count, range);
  unrolled<kPixels>([&]<int p> { finisher.template store<kParts>(sums[p], outputs[p] + offset); });
}

// All the pixels by the first 4 * kParts channels of one panel.
template <class Method, int kParts, class T, Finish kFinish>
[[gnu::flatten, gnu::noinline]] void sweep(const GemmCall& call, const Patches& patches, const Head& head,
                                           Range channels, const int32_t* totals) {
  const Index pixels = call.pixels, length = patches.run_length(), runs = patches.runs_of_pixel();
  const Index offset = channels.begin * head.output_size();
  const std::byte* const* inputs = patches.runs();
  std::byte* const* outputs = call.outputs;
  const OutputBytes range(*call.range);
  // Only one pipe can scale, so where possible that goes on beside the last step's products.
  constexpr bool kScalesEarly = Method::kEndsPartByPart && kFinish != Finish::general;
  const Index steps = size_t(length) / 16;
  NextPanel<48> next_panel(head.weights() + runs * length * kChannels, sizeof head + runs * length * kChannels);
  for (Index pixel = 0; pixel < pixels; pixel += kPixels) {
    TileSums sums;
    TileInputs x;
    start_sums<kParts, Method::kInOrder>(sums, head, totals + pixel);
    Method method(head, runs * length);
    const Head* again = &head;
    const auto finisher = [&] {
      asm volatile("" : "+r"(again));  // so that its constants hold no registers during the steps
      return Finisher<T, kFinish>(*again, channels.size(), range);
    };
    const std::byte* const* run = inputs + pixel;
    const auto begin_run = [&] { unrolled<kPixels>([&]<int p> { x[p] = reinterpret_cast<const int8_t*>(run[p]); }); };
    begin_run();
    for (Index left = runs * steps, run_ends = left - steps; left > kScalesEarly;) {
      next_panel.advance();
      method.template step<kParts, 16>(sums, x);
      if (--left == run_ends && left) [[unlikely]]
        run += kPatches, run_ends -= steps, begin_run();
    }
    if constexpr (kScalesEarly) {
      next_panel.advance();
      if (length & 8) method.template short_step_early<kParts>(sums, x);
      const auto own = finisher();
      method.template step<kParts, 16>(sums, x, [&]<int n> { own.template scale_part<n>(sums); });
      own.template store_scaled<kParts>(sums, outputs + pixel, offset);
      continue;
    }
    if (length & 8) method.template step<kParts, 8>(sums, x);
    if constexpr (kFinish == Finish::general) {
      TileSums copies;  // so that the sums themselves stay in registers
      unrolled<kPixels * kParts>(
          [&]<int n> { copies[n / kParts].part[n % kParts] = sums[n / kParts].part[n % kParts]; });
      finish_any<kParts, T>(copies, head, channels.size(), range, outputs + pixel, offset);
    } else {
      finisher().template store_together<kParts>(sums, outputs + pixel, offset);
    }
  }
}

// A fully connected layer, or a streaming one, has one pixel, and would waste three quarters of the tile.
template <class Method, class T>
[[gnu::flatten, gnu::noinline]] void lone_pixel(const GemmCall& call, const Patches& patches, const Head& head,
                                                Range channels, const int32_t* totals) {
  const Index length = patches.run_length(), runs = patches.runs_of_pixel();
  Sums sums = load_sums(head.bias);
  if (head.has_weight_zeros) {
    const Sums zeros = widen_bytes(head.weight_zero);
    unrolled<4>([&]<int n> { sums.part[n] = vmlsq_n_s32(sums.part[n], zeros.part[n], totals[0]); });
  }
  Method method(head, runs * length);
  const int8_t* x = nullptr;
  for (Index run = 0; run < runs; ++run) {
    x = patches[run * kPatches];
    for (Index k = 16; k <= length; k += 16, x += 16) method.template step_one<16>(sums, x);
  }
  if (length & 8) method.template step_one<8>(sums, x);
  const OutputBytes range(*call.range);
  const Finisher<T, Finish::general> finisher(head, channels.size(), range);
  finisher.template store<4>(sums, call.outputs[0] + channels.begin * head.output_size());
}

template <class Method, class T>
[[gnu::flatten]] void gemm(const GemmCall& call) {
  const Patches patches(call, padded_depth<8>(call.taps, call.depth), T{}, Patches::Taps::may_stay_apart);
  const ByteRange range = byte_range(*call.range);
  int32_t totals[kPatches];
  bool have_totals = false;
  const auto panel = [&](const Head& head, Index first, Index count) {
    if (head.has_weight_zeros && !std::exchange(have_totals, true)) find_totals<Method>(patches, call.pixels, totals);
    if (call.pixels == 1) return lone_pixel<Method, T>(call, patches, head, {first, first + count}, totals);
    const Finish finish = finish_of(head, count, range);
    auto run = finish == Finish::plain     ? sweep<Method, 4, T, Finish::plain>
               : finish == Finish::clamped ? sweep<Method, 4, T, Finish::clamped>
                                           : sweep<Method, 4, T, Finish::general>;
    if (count <= 8)
      run = finish == Finish::general ? sweep<Method, 2, T, Finish::general> : sweep<Method, 2, T, Finish::clamped>;
    run(call, patches, head, {first, first + count}, totals);
  };
  for_panels<kChannels>(call.panels, panel_bytes<Method>(call.taps, call.depth), call.channels, panel);
}

template <class Method, class T>
constexpr GemmKernel row(const char* variant, Isa isa, float multiply_adds_per_cycle, bool in_order = false) {
  return {{GemmKernel::kFamily, variant, isa, kByteType<T>, in_order},
          kPatches,
          kChannels,
          multiply_adds_per_cycle,
          panel_bytes<Method>,
          pack<Method, T>,
          unpack<Method>,
          gemm<Method, T>,
          patch_scratch_bytes<8>,
          false,
          is_sound_panel<kChannels>};
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
