// Kernels on quantised tensors, other than convolution. A row's dtype is that of its integer input, or else its output.
#pragma once
#include "pineon/kernel.hpp"
#include "pineon/kernels/requantize.hpp"

namespace pineon {

// The fraction bits of the multipliers of "add", which must fit in 16 bits. "add_wide" takes any.
constexpr int kAddFractionBits = 14;

struct QuantizedMapParameters {
  int32_t zeros[2] = {};
  // add: each input's multiplier, with `fraction_bits`. mul: [1] for the product. prelu: [0] for x, [1] for x * slope.
  Rescale rescales[2];
  int32_t fraction_bits = 0;
  ByteRange range;
  // lookup: the result for each byte. offset adds table[0].
  uint8_t table[256] = {};
};

// Element by element over dense runs. The variants and their inputs:
//   quantize (float x, float scale, zero)   dequantize (x, float scale, zero)   center (x, zero), giving int16
//   add, add_wide, mul, prelu (a, b)        lookup, offset (x), which have uint8 rows only
struct QuantizedMapKernel {
  static constexpr char kFamily[] = "quantized_map";
  Kernel id;
  void (*run)(const void* const* inputs, void* y, Index count, const QuantizedMapParameters& parameters);
};

// The real pixels under one pooling window.
struct PooledPixels {
  const std::byte* const* rows;  // each points at its first pixel
  Index row_count, pixels_per_row, pixel_stride;
};

// y[c] = requantize(offset + the sum of channel c)
struct AverageKernel {
  static constexpr char kFamily[] = "quantized_average";
  Kernel id;
  void (*run)(const PooledPixels& x, Index channels, int32_t offset, Rescale rescale, ByteRange range, void* y);
};

struct SoftmaxParameters {
  float powers[256];  // exp(-n * input scale)
  float output_scale;
  ByteRange range;
};

// One pixel. `scratch` holds `count` floats, rounded up to 16.
struct QuantizedSoftmaxKernel {
  static constexpr char kFamily[] = "quantized_softmax";
  Kernel id;
  void (*run)(const void* x, void* y, Index count, const SoftmaxParameters& parameters, float* scratch);
};

// One row of a product of dense matrices: y[n] = sum of a[k] * b[k][n], wrapping at 32 bits.
struct IntegerMatmulKernel {
  static constexpr char kFamily[] = "integer_matmul";
  Kernel id;
  void (*run)(const int16_t* a, const int16_t* b, int32_t* y, Index depth, Index columns);
};

}  // namespace pineon
