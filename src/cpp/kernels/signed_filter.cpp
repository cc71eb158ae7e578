#include "pineon/kernels/signed_filter.hpp"

#include <cstring>

namespace pineon {
namespace {

uint8_t sign_flip(const Filter& filter) { return filter.dtype == DType::u8 ? 0x80 : 0; }

// Calls `visit(weights, count)` on a channel's signed weights in order. Blocks of a fixed size get vectorised.
template <class Visit>
void for_weights(const Filter& filter, Index channel, Visit visit) {
  constexpr Index kBlock = 16;
  const uint8_t flip = sign_flip(filter);
  const Index depth = filter.depth, stride = filter.depth_stride;
  for (size_t tap = 0; tap < filter.taps.size(); ++tap) {
    const uint8_t* from = static_cast<const uint8_t*>(filter.weights) + filter.at(channel, tap, 0);
    int8_t block[kBlock];
    Index k = 0;
    for (; stride == 1 && k + kBlock <= depth; k += kBlock) {
      for (Index n = 0; n < kBlock; ++n) block[n] = static_cast<int8_t>(from[k + n] ^ flip);
      visit(block, std::integral_constant<Index, kBlock>());
    }
    for (; k < depth; ++k) {
      block[0] = static_cast<int8_t>(from[k * stride] ^ flip);
      visit(block, std::integral_constant<Index, 1>());
    }
  }
}

}  // namespace

int32_t signed_zero(const Filter& filter, Index channel) {
  return (filter.weight_zeros ? filter.weight_zeros[channel] : 0) - sign_flip(filter);
}

SignedChannel read_channel(const Filter& filter, Index channel, int input_offset, int8_t* weights) {
  const int32_t zero = signed_zero(filter, channel);
  int64_t sum = -int64_t{zero} * filter.depth * static_cast<Index>(filter.taps.size());
  int64_t magnitudes = 0;
  for_weights(filter, channel, [&](const int8_t* block, auto count) {
    int16_t some = 0, sizes = 0;
    for (Index n = 0; n < count; ++n) some += block[n], sizes += static_cast<int16_t>(std::abs(block[n] - zero));
    sum += some, magnitudes += sizes;
    std::memcpy(weights, block, count);
    weights += count;
  });
  int32_t bias = 0;
  if (filter.bias) std::memcpy(&bias, static_cast<const int32_t*>(filter.bias) + channel, sizeof bias);
  const int64_t folded = bias - (filter.input_zero - input_offset) * sum;
  return {static_cast<int32_t>(folded), zero, filter.multipliers ? rescale_for(filter.multipliers[channel]) : Rescale{},
          std::abs(folded) + 128.0 * magnitudes};
}

bool centered_weights_fit(const Filter& filter, Range channels) {
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    int8_t least = INT8_MAX, most = INT8_MIN;
    for_weights(filter, channel, [&](const int8_t* block, auto count) {
      for (Index n = 0; n < count; ++n) least = std::min(least, block[n]), most = std::max(most, block[n]);
    });
    const int32_t zero = signed_zero(filter, channel);
    if (least - zero < -127 || most - zero > 127) return false;
  }
  return true;
}

bool zeros_are(const Filter& filter, Range channels, int32_t signed_value) {
  for (Index channel = channels.begin; channel < channels.end; ++channel)
    if (signed_zero(filter, channel) != signed_value) return false;
  return true;
}

}  // namespace pineon
