#pragma once
#include "kernels/simd/simd.hpp"
#include "pineon/kernels/filter.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// One weight of each of `count` channels that are `stride` elements apart, and zeros up to `Width`.
template <int Width, class Source>
PINEON_INLINE Float* pack_channels(const Source* from, Index stride, Index count, Float* to) {
  if (count < Width) {
    for (Index n = 0; n < Width; ++n) to[n] = n < count ? from[n * stride] : 0;
  } else if (std::is_same_v<Source, Float> && stride == 1) {
    std::memcpy(to, from, Width * sizeof(Float));
  } else {
    unroll<Width>([&](auto n) PINEON_INLINE_LAMBDA { to[n] = from[n * stride]; });
  }
  return to + Width;
}

template <int Width>
PINEON_INLINE Float* pack_bias(const Filter& filter, Range channels, Float* to) {
  const auto* bias = static_cast<const float*>(filter.bias);
  return pack_channels<Width>(bias ? bias + channels.begin : bias, 1, bias ? channels.size() : 0, to);
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
