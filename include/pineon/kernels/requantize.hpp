// The one formula that takes a 32-bit sum to 8 bits:
//   clamp(zero + ((saturate32(sum << shift) * multiplier + 2^30) >> 31), low, high)
#pragma once
#include "pineon/tensor.hpp"

namespace pineon {

// A real factor as `multiplier * 2^(shift - 31)`. Only a factor of 1 or more has a shift.
struct Rescale {
  int32_t multiplier = 0, shift = 0;
};

Rescale rescale_for(double factor);

// In the output's own values.
struct ByteRange {
  int32_t zero = 0, low = 0, high = 0;
};

// Each throws unless its numbers are values of the 8-bit `dtype`.
int32_t checked_zero(DType dtype, int64_t zero);
ByteRange checked_range(DType dtype, int64_t zero, int64_t low, int64_t high);

// Always inlined, so that no copy built for a wider instruction set can reach the linker.
[[gnu::always_inline]] inline int32_t clamp_to(ByteRange range, int64_t steps) {
  const int64_t value = steps + range.zero;
  return static_cast<int32_t>(value < range.low ? range.low : value > range.high ? range.high : value);
}

[[gnu::always_inline]] inline int32_t requantize(int32_t sum, Rescale rescale, ByteRange range) {
  int64_t wide = int64_t{sum} << rescale.shift;
  wide = wide < INT32_MIN ? INT32_MIN : wide > INT32_MAX ? INT32_MAX : wide;
  return clamp_to(range, (wide * rescale.multiplier + (1 << 30)) >> 31);
}

}  // namespace pineon
