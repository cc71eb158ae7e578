// float16's bits, one value at a time and without rounding. The kernels have the quick ways, and those that round.
#pragma once
#include <bit>
#include <cmath>
#include <cstdint>

namespace pineon {

inline float value_of_half(uint16_t bits) {
  const uint32_t size = bits & 0x7FFF, exponent = size >= 0x7C00 ? 224 : 112;
  const float value = size < 0x400 ? size * 0x1p-24f : std::bit_cast<float>((size << 13) + (exponent << 23));
  return bits & 0x8000 ? -value : value;
}

// Of a value that float16 holds exactly.
inline uint16_t half_of(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value), size = bits & 0x7FFFFFFF;
  const uint32_t half = size >= 143u << 23   ? 0x7C00
                        : size >= 113u << 23 ? (size - (112u << 23)) >> 13
                                             : uint32_t(std::fabs(value) * 0x1p24f);
  return half | (bits >> 16 & 0x8000);
}

}  // namespace pineon
