// Kernels that sum over quantised tensors, in plain C++: average, softmax and the run-time matrix product.
#include <cmath>

#include "pineon/kernels/quantized.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
void average(const PooledPixels& x, Index channels, int32_t offset, Rescale rescale, ByteRange range, void* y) {
  for (Index c = 0; c < channels; ++c) {
    int32_t sum = offset;
    for (Index row = 0; row < x.row_count; ++row)
      for (Index n = 0; n < x.pixels_per_row; ++n) sum += static_cast<T>(x.rows[row][n * x.pixel_stride + c]);
    static_cast<T*>(y)[c] = static_cast<T>(requantize(sum, rescale, range));
  }
}

template <class T>
void softmax(const void* input, void* y, Index count, const SoftmaxParameters& p, float*) {
  const T* x = static_cast<const T*>(input);
  const int largest = *std::max_element(x, x + count);
  double sum = 0;
  for (Index n = 0; n < count; ++n) sum += p.powers[largest - x[n]];
  const float factor = 1 / (static_cast<float>(sum) * p.output_scale);
  for (Index n = 0; n < count; ++n) {
    const float steps = std::min(p.powers[largest - x[n]] * factor, 256.0f);
    static_cast<T*>(y)[n] = static_cast<T>(clamp_to(p.range, std::lrint(steps)));
  }
}

void matmul_row(const int16_t* a, const int16_t* b, int32_t* y, Index depth, Index columns) {
  std::fill_n(y, columns, 0);
  for (Index k = 0; k < depth; ++k)
    for (Index n = 0; n < columns; ++n) y[n] = static_cast<int32_t>(int64_t{y[n]} + a[k] * b[k * columns + n]);
}

constexpr AverageKernel kAverages[] = {
    {{AverageKernel::kFamily, "window", Isa::scalar, DType::i8}, average<int8_t>},
    {{AverageKernel::kFamily, "window", Isa::scalar, DType::u8}, average<uint8_t>},
};
constexpr QuantizedSoftmaxKernel kSoftmaxes[] = {
    {{QuantizedSoftmaxKernel::kFamily, "table", Isa::scalar, DType::i8}, softmax<int8_t>},
    {{QuantizedSoftmaxKernel::kFamily, "table", Isa::scalar, DType::u8}, softmax<uint8_t>},
};
constexpr IntegerMatmulKernel kProducts[] = {
    {{IntegerMatmulKernel::kFamily, "row", Isa::scalar, DType::i16}, matmul_row}};
PINEON_KERNELS(kAverages);
PINEON_KERNELS(kSoftmaxes);
PINEON_KERNELS(kProducts);

}  // namespace
}  // namespace pineon::PINEON_TARGET
