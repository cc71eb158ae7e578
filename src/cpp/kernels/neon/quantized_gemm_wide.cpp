// 8-bit GEMM for 32-bit Arm, which has 16 registers: int16 weights, and 8 sums at a time.
#if !defined(__aarch64__)
#include "kernels/bytes/finishers.hpp"
#include "kernels/bytes/patches.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 8;
using Head = PanelHead<kChannels>;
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
                              Wide::unpack,
                              wide_gemm<T>,
                              patch_scratch_bytes<16>,
                              false,
                              is_sound_panel<kChannels>};

constexpr GemmKernel kRows[] = {kWide<int8_t>, kWide<uint8_t>};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
