#include "pineon/kernels/requantize.hpp"

#include <cmath>

#include "pineon/checks.hpp"

namespace pineon {

Rescale rescale_for(double factor) {
  require(factor >= 0, "a requantisation factor must not be negative or NaN");
  if (factor < 0.999) return {static_cast<int32_t>(factor * 0x1p31 + 0.5), 0};
  // From 512 on, every sum but 0 saturates the output.
  factor = std::min(factor, 512.0);
  for (int shift = 0;; ++shift) {
    const double multiplier = std::floor(std::ldexp(factor, 31 - shift) + 0.5);
    if (multiplier < 0x1p31) return {static_cast<int32_t>(multiplier), shift};
  }
}

int32_t checked_zero(DType dtype, int64_t zero) {
  require(dtype == DType::i8 || dtype == DType::u8, "a quantised tensor must be int8 or uint8");
  const int least = dtype == DType::i8 ? -128 : 0;
  require(zero >= least && zero < least + 256, "a zero point or a clamp lies outside its dtype");
  return static_cast<int32_t>(zero);
}

ByteRange checked_range(DType dtype, int64_t zero, int64_t low, int64_t high) {
  require(low <= high, "a clamp's bounds are reversed");
  return {checked_zero(dtype, zero), checked_zero(dtype, low), checked_zero(dtype, high)};
}

}  // namespace pineon
