// Kernels that sum over quantised tensors: average, softmax and the run-time matrix product.
#include "kernels/bytes/neon.hpp"
#include "pineon/kernels/quantized.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
Halves add_bytes(Halves sum, int8x16_t v) {
  if constexpr (std::is_signed_v<T>) return {vaddw_s8(sum.low, vget_low_s8(v)), vaddw_s8(sum.high, vget_high_s8(v))};
  const auto add = [](int16x8_t to, int8x8_t bytes) {
    return vreinterpretq_s16_u16(vaddw_u8(vreinterpretq_u16_s16(to), vreinterpret_u8_s8(bytes)));
  };
  return {add(sum.low, vget_low_s8(v)), add(sum.high, vget_high_s8(v))};
}

template <class T>
[[gnu::flatten]] void average(const PooledPixels& x, Index channels, int32_t offset, Rescale by, ByteRange range,
                              void* y) {
  constexpr Index kShortSum = 128;  // so many bytes sum within 16 bits
  const Narrower<T> narrow(range);
  const int32x4_t start = vdupq_n_s32(offset);
  for (Index c = 0; c < channels; c += 16) {
    Sums sums = {start, start, start, start};
    for (Index row = 0; row < x.row_count; ++row) {
      for (Index n = 0; n < x.pixels_per_row;) {
        Halves some = {};
        for (const Index end = std::min(n + kShortSum, x.pixels_per_row); n < end; ++n)
          some = add_bytes<T>(some, load_bytes(x.rows[row] + n * x.pixel_stride + c, channels - c));
        const Sums wide = widen(some);
        unrolled<4>([&]<int part> { sums.part[part] = vaddq_s32(sums.part[part], wide.part[part]); });
      }
    }
    store_bytes(static_cast<T*>(y) + c, narrow(rescale(sums, by)), channels - c);
  }
}

[[gnu::flatten]] void matmul_row(const int16_t* a, const int16_t* b, int32_t* y, Index depth, Index columns) {
  if (columns < 16) {
    for (Index n = 0; n < columns; ++n) {
      uint32_t sum = 0;
      for (Index k = 0; k < depth; ++k) sum += a[k] * b[k * columns + n];
      y[n] = static_cast<int32_t>(sum);
    }
    return;
  }
  for (Index next = 0; next < columns; next += 16) {
    const Index n = std::min(next, columns - 16);  // the last block overlaps the one before
    Sums sums = {};
    for (Index k = 0; k < depth; ++k) {
      const int16x8_t factor = vld1q_dup_s16(a + k);
      sums = multiply_add(sums, {vld1q_s16(b + k * columns + n), vld1q_s16(b + k * columns + n + 8)}, {factor, factor});
    }
    unrolled<4>([&]<int part> { vst1q_s32(y + n + 4 * part, sums.part[part]); });
  }
}

constexpr AverageKernel kAverages[] = {
    {{AverageKernel::kFamily, "window", Isa::neon, DType::i8}, average<int8_t>},
    {{AverageKernel::kFamily, "window", Isa::neon, DType::u8}, average<uint8_t>},
};
constexpr IntegerMatmulKernel kProducts[] = {
    {{IntegerMatmulKernel::kFamily, "row", Isa::neon, DType::i16}, matmul_row}};
PINEON_KERNELS(kAverages);
PINEON_KERNELS(kProducts);

#if defined(__aarch64__)
template <class T>
int largest_of(const T* x, Index count) {
  constexpr int kFlip = 0x80 - kSignFlip<T>;  // makes the least value 0
  if (count < 16) return *std::max_element(x, x + count);
  const auto load = [&](Index n) { return vreinterpretq_u8_s8(load_bytes(x + n)) ^ kFlip; };
  uint8x16_t largest = load(count - 16);
  for (Index n = 0; n + 16 < count; n += 16) largest = vmaxq_u8(largest, load(n));
  return vmaxvq_u8(largest) - kFlip;
}

template <class T>
[[gnu::flatten]] void softmax(const void* input, void* y, Index count, const SoftmaxParameters& p, float* powers) {
  const T* x = static_cast<const T*>(input);
  const int largest = largest_of(x, count);
  const Index padded = round_up(count, 16);
  for (Index n = padded - 16; n < padded; n += 4) vst1q_f32(powers + n, vdupq_n_f32(0));
  for (Index n = 0; n < count; ++n) powers[n] = p.powers[largest - x[n]];
  float64x2_t sum = vdupq_n_f64(0);
  for (const float* at = powers; at < powers + padded; at += 16) {
    const float32x4_t some = (vld1q_f32(at) + vld1q_f32(at + 4)) + (vld1q_f32(at + 8) + vld1q_f32(at + 12));
    sum += vcvt_f64_f32(vget_low_f32(some)) + vcvt_high_f64_f32(some);
  }
  const float factor = 1 / (static_cast<float>(vaddvq_f64(sum)) * p.output_scale);
  const Narrower<T> narrow(p.range);
  for (Index n = 0; n < count; n += 16) {
    Sums steps;
    unrolled<4>([&]<int part> { steps.part[part] = vcvtnq_s32_f32(vld1q_f32(powers + n + 4 * part) * factor); });
    store_bytes(static_cast<T*>(y) + n, narrow(steps), count - n);
  }
}

constexpr QuantizedSoftmaxKernel kSoftmaxes[] = {
    {{QuantizedSoftmaxKernel::kFamily, "table", Isa::neon, DType::i8}, softmax<int8_t>},
    {{QuantizedSoftmaxKernel::kFamily, "table", Isa::neon, DType::u8}, softmax<uint8_t>},
};
PINEON_KERNELS(kSoftmaxes);
#endif

}  // namespace
}  // namespace pineon::PINEON_TARGET
