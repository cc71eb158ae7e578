// Element-wise kernels on quantised tensors, in plain C++.
#include <cmath>
#include <limits>

#include "pineon/kernels/quantized.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
void quantize(const void* const* in, void* y, Index count, const QuantizedMapParameters&) {
  const auto *x = static_cast<const float*>(in[0]), *scale = static_cast<const float*>(in[1]);
  const auto* zero = static_cast<const T*>(in[2]);
  for (Index n = 0; n < count; ++n) {
    const float steps = std::nearbyint(x[n] / scale[n]);
    const double value = (steps == steps ? double{steps} : 0.0) + zero[n];
    using Limits = std::numeric_limits<T>;
    static_cast<T*>(y)[n] = static_cast<T>(std::clamp<double>(value, Limits::min(), Limits::max()));
  }
}

template <class T>
void dequantize(const void* const* in, void* y, Index count, const QuantizedMapParameters&) {
  const auto *x = static_cast<const T*>(in[0]), *zero = static_cast<const T*>(in[2]);
  const auto* scale = static_cast<const float*>(in[1]);
  using Wide = std::conditional_t<sizeof(T) == 4, int64_t, int32_t>;
  for (Index n = 0; n < count; ++n) static_cast<float*>(y)[n] = static_cast<float>(Wide{x[n]} - zero[n]) * scale[n];
}

template <class T>
void center(const void* const* in, void* y, Index count, const QuantizedMapParameters&) {
  const auto *x = static_cast<const T*>(in[0]), *zero = static_cast<const T*>(in[1]);
  for (Index n = 0; n < count; ++n) static_cast<int16_t*>(y)[n] = static_cast<int16_t>(x[n] - zero[n]);
}

// These take each input less its zero point.
int32_t add(int32_t a, int32_t b, const QuantizedMapParameters& p) {
  const int64_t sum = a * p.rescales[0].multiplier + b * p.rescales[1].multiplier;
  return clamp_to(p.range, (sum + (1 << (p.fraction_bits - 1))) >> p.fraction_bits);
}
int32_t mul(int32_t a, int32_t b, const QuantizedMapParameters& p) { return requantize(a * b, p.rescales[1], p.range); }
int32_t prelu(int32_t x, int32_t slope, const QuantizedMapParameters& p) {
  return x < 0 ? mul(x, slope, p) : requantize(x, p.rescales[0], p.range);
}

template <class T, auto kFunction>
void binary(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  const auto *a = static_cast<const T*>(in[0]), *b = static_cast<const T*>(in[1]);
  for (Index n = 0; n < count; ++n)
    static_cast<T*>(y)[n] = static_cast<T>(kFunction(a[n] - p.zeros[0], b[n] - p.zeros[1], p));
}

void lookup(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  for (Index n = 0; n < count; ++n) static_cast<uint8_t*>(y)[n] = p.table[static_cast<const uint8_t*>(in[0])[n]];
}

constexpr QuantizedMapKernel row(const char* variant, DType dtype, decltype(QuantizedMapKernel::run) run) {
  return {{QuantizedMapKernel::kFamily, variant, Isa::scalar, dtype}, run};
}

constexpr QuantizedMapKernel kRows[] = {
    row("quantize", DType::i8, quantize<int8_t>),
    row("quantize", DType::u8, quantize<uint8_t>),
    row("quantize", DType::i16, quantize<int16_t>),
    row("quantize", DType::u16, quantize<uint16_t>),
    row("quantize", DType::i32, quantize<int32_t>),
    row("dequantize", DType::i8, dequantize<int8_t>),
    row("dequantize", DType::u8, dequantize<uint8_t>),
    row("dequantize", DType::i16, dequantize<int16_t>),
    row("dequantize", DType::u16, dequantize<uint16_t>),
    row("dequantize", DType::i32, dequantize<int32_t>),
    row("center", DType::i8, center<int8_t>),
    row("center", DType::u8, center<uint8_t>),
    row("add", DType::i8, binary<int8_t, add>),
    row("add", DType::u8, binary<uint8_t, add>),
    row("add_wide", DType::i8, binary<int8_t, add>),
    row("add_wide", DType::u8, binary<uint8_t, add>),
    row("mul", DType::i8, binary<int8_t, mul>),
    row("mul", DType::u8, binary<uint8_t, mul>),
    row("prelu", DType::i8, binary<int8_t, prelu>),
    row("prelu", DType::u8, binary<uint8_t, prelu>),
    row("lookup", DType::u8, lookup),
    row("offset", DType::u8, lookup),
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
