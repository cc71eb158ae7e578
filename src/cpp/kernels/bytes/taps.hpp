// The plain layout of 8-bit depthwise weights: for each tap, each channel's weight, with the zero point taken off.
#pragma once
#include "kernels/bytes/panel.hpp"
#include "pineon/kernels/depthwise.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <int kChannels>
struct TapWeights {
  static Index panel_bytes(const DepthwiseShape& shape) {
    return sizeof(PanelHead<kChannels>) + shape.kernel_height * shape.kernel_width * kChannels * sizeof(int16_t);
  }

  // With kNarrow, a whole panel whose weights fit is int8, for inputs that are moved to int8 too.
  template <class T, bool kNarrow>
  static void pack(const Filter& filter, const DepthwiseShape& shape, Range channels, std::byte* panel) {
    const bool narrow = kNarrow && channels.size() == kChannels && centered_weights_fit(filter, channels);
    const auto place = [&](PanelHead<kChannels>& head, Index lane, const int8_t* weights) {
      head.wide = !narrow;
      for (size_t tap = 0; tap < filter.taps.size(); ++tap) {
        const int weight = weights[tap] - head.weight_zero[lane];
        if (narrow) {
          head.weights()[tap * kChannels + lane] = static_cast<int8_t>(weight);
        } else {
          head.template weights<int16_t>()[tap * kChannels + lane] = static_cast<int16_t>(weight);
        }
      }
    };
    pack_panel<kChannels>(filter, channels, narrow ? kSignFlip<T> : 0, panel, panel_bytes(shape), place);
  }
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
