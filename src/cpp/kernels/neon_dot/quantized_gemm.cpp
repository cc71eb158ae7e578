// 8-bit GEMM with the dot product. A tile is 4 pixels by 16 channels. Registers: 16 sums, 4 inputs, 4 weights.
// uint8 inputs and weights are moved to int8; the weights' zero point then costs one total for each pixel.
#include "kernels/bytes/patches.hpp"
#include "kernels/bytes/sixteen.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 16, kPixels = 4;
using Head = PanelHead<kChannels>;

Index panel_bytes(Index taps, Index depth) { return sizeof(Head) + kChannels * padded_depth<8>(taps, depth); }

template <class T>
void pack(const Filter& filter, Range channels, std::byte* panel) {
  const Index length = padded_depth<8>(filter.taps.size(), filter.depth);
  pack_panel<kChannels>(filter, channels, kSignFlip<T>, panel, panel_bytes(filter.taps.size(), filter.depth),
                        [&](Head& head, Index lane, const int8_t* weights) {
                          for (Index k = 0; k < length; k += 4)
                            std::memcpy(head.weights() + k * kChannels + lane * 4, weights + k, 4);
                        });
}

void find_totals(const Patches& patches, Index pixels, Index length, int32_t* totals) {
  for (Index pixel = 0; pixel < pixels; pixel += kPixels) {
    int32x4_t sums[kPixels] = {};
    const auto add = [&](Index k, Index count) {
      unrolled<kPixels>(
          [&]<int p> { sums[p] = vdotq_s32(sums[p], load_bytes(patches[pixel + p] + k, count), same_bytes(1)); });
    };
    for (Index k = 0; k + 16 <= length; k += 16) add(k, 16);
    if (length % 16) add(length - 8, 8);
    vst1q_s32(totals + pixel, vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
  }
}

// All the pixels by the first 4 * kParts channels of one panel.
template <int kParts, class Finisher>
void sweep(const GemmCall& call, const Patches& patches, const Head& head, Index offset, Index length,
           const int32_t* totals, const Finisher& finisher) {
  const Index pixels = call.pixels;
  std::byte* const* outputs = call.outputs;
  const bool has_zeros = head.has_weight_zeros, zeros_differ = head.weight_zeros_differ;
  const int32_t zero = head.weight_zero[0];
  NextPanel<48> next_panel(head.weights() + length * kChannels, sizeof head + length * kChannels);
  for (Index pixel = 0; pixel < pixels; pixel += kPixels) {
    Sums sums[kPixels];
    const int8_t* x[kPixels];
    unrolled<kPixels>([&]<int p> { x[p] = patches[pixel + p]; });
    if (!has_zeros) {
      unrolled<kPixels>([&]<int p> {
        const int32_t* bias = head.bias;
        asm volatile("" : "+r"(bias));  // load it again: copies would take the vector pipes' time
        sums[p] = load_sums(bias);
      });
    } else if (!zeros_differ) {
      const Sums bias = load_sums(head.bias);
      unrolled<kPixels>([&]<int p> {
        const int32x4_t excess = vdupq_n_s32(static_cast<int32_t>(int64_t{totals[pixel + p]} * zero));
        unrolled<4>([&]<int n> { sums[p].part[n] = vsubq_s32(bias.part[n], excess); });
      });
    } else {
      const Sums bias = load_sums(head.bias), zeros = widen_bytes(head.weight_zero);
      unrolled<kPixels * 4>([&]<int n> {
        sums[n / 4].part[n % 4] = vmlsq_n_s32(bias.part[n % 4], zeros.part[n % 4], totals[pixel + n / 4]);
      });
    }

    const int8_t* weights = head.weights();
    const auto step = [&]<int kDepth>(Index k) {
      int8x16_t inputs[kPixels];
      unrolled<kPixels>([&]<int p> { inputs[p] = load_bytes(x[p] + k, kDepth); });
      unrolled<kDepth / 4>([&]<int kLane> {
        unrolled<kParts>([&]<int n> {
          const int8x16_t w = vld1q_s8(weights + (4 * kLane + n) * 16);
          unrolled<kPixels>([&]<int p> { sums[p].part[n] = vdotq_laneq_s32(sums[p].part[n], w, inputs[p], kLane); });
        });
      });
      weights += kDepth * kChannels;
    };
    Index k = 0;
    do {
      next_panel.advance();
      step.template operator()<16>(k);
    } while ((k += 16) + 16 <= length);
    if (k < length) step.template operator()<8>(k);
    unrolled<kPixels>([&]<int p> { finisher.template store<kParts>(sums[p], outputs[pixel + p] + offset); });
  }
}

template <class T>
[[gnu::flatten]] void gemm(const GemmCall& call) {
  const Index length = padded_depth<8>(call.taps, call.depth);
  const Patches patches(call, length, T{});
  const ByteRange range = byte_range(*call.range);
  int32_t totals[kPatches];
  bool have_totals = false;
  const auto panel = [&](const Head& head, Index first, Index count) {
    if (head.has_weight_zeros && !std::exchange(have_totals, true)) find_totals(patches, call.pixels, length, totals);
    const Index offset = first * head.output_size();
    if (count <= 8)
      return sweep<2>(call, patches, head, offset, length, totals, Finisher<T, false>(head, count, range));
    with_finisher<T>(head, count, range,
                     [&](const auto& finisher) { sweep<4>(call, patches, head, offset, length, totals, finisher); });
  };
  for_panels<kChannels>(call.panels, panel_bytes(call.taps, call.depth), call.channels, panel);
}

template <class T>
constexpr GemmKernel kRow = {{GemmKernel::kFamily, "dot", Isa::neon_v82, kByteType<T>},
                             kPatches,
                             kChannels,
                             24,
                             panel_bytes,
                             pack<T>,
                             gemm<T>,
                             patch_scratch_bytes<8>};

constexpr GemmKernel kRows[] = {kRow<int8_t>, kRow<uint8_t>};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
