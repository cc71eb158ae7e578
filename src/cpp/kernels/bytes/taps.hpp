// The plain layout of 8-bit depthwise weights: for each tap, a W for each channel, with the zero point taken off.
#pragma once
#include "kernels/bytes/panel.hpp"
#include "pineon/kernels/depthwise.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class W, int kChannels>
struct TapWeights {
  static Index panel_bytes(const DepthwiseShape& shape) {
    return sizeof(PanelHead<kChannels>) +
           round_up(shape.kernel_height * shape.kernel_width * kChannels * sizeof(W), 16);
  }

  static void pack(const Filter& filter, const DepthwiseShape& shape, Range channels, std::byte* panel) {
    pack_panel<kChannels>(filter, channels, 0, panel, panel_bytes(shape),
                          [&](PanelHead<kChannels>& head, Index lane, const int8_t* weights) {
                            for (size_t tap = 0; tap < filter.taps.size(); ++tap)
                              head.template weights<W>()[tap * kChannels + lane] =
                                  weights[tap] - head.weight_zero[lane];
                          });
  }
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
