// Both are bound by memory, so they are scheduled for no one core.
#include "pineon/kernels/dynamic.hpp"

#include "kernels/simd/across.hpp"

#if !defined(PINEON_TARGET_NEON_FP16)
namespace pineon::PINEON_TARGET {
namespace {

void extremes(const float* x, Index count, float& low, float& high) {
  constexpr int kVectors = 4;
  F32x4 lows[kVectors] = {}, highs[kVectors] = {};
  const auto take = [&](int k, F32x4 v)
                        PINEON_INLINE_LAMBDA { lows[k] = min(lows[k], v), highs[k] = max(highs[k], v); };
  Index n = 0;
  for (; n + 4 * kVectors <= count; n += 4 * kVectors)
    unroll<kVectors>([&](auto k) PINEON_INLINE_LAMBDA { take(k, load(x + n + 4 * k)); });
  for (; n < count; n += 4) take(0, load_part(x + n, std::min<Index>(count - n, 4)));
  low = -largest_lane(neg(min(min(lows[0], lows[1]), min(lows[2], lows[3]))));
  high = largest_lane(max(max(highs[0], highs[1]), max(highs[2], highs[3])));
}

using U8x16 = uint8_t __attribute__((vector_size(16)));

PINEON_INLINE U8x16 low_bytes(const U32x4 (&words)[4]) {
  using U16x8 = uint16_t __attribute__((vector_size(16)));
  const auto halves = [&](int n) PINEON_INLINE_LAMBDA {
    return U8x16(__builtin_shufflevector(U16x8(words[n]), U16x8(words[n + 1]), 0, 2, 4, 6, 8, 10, 12, 14));
  };
  return __builtin_shufflevector(halves(0), halves(2), 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
}

// With one correction the product rounds as the quotient does.
PINEON_INLINE F32x4 quotient(F32x4 x, F32x4 divisor, [[maybe_unused]] F32x4 inverse) {
#if defined(PINEON_TARGET_SCALAR)
  return div(x, divisor);
#else
  const F32x4 estimate = mul(x, inverse);
  return fma(estimate, fms(x, estimate, divisor), inverse);
#endif
}

void quantize(const float* x, Index count, float scale, int zero, std::byte* row) {
  constexpr uint32_t kMagicBits = 0x4B400000;  // adding this float leaves the nearest integer in the low bits
  const F32x4 divisor = splat32(scale), inverse = splat32(1 / scale), magic = splat32(0x1.8p23f);
  const F32x4 low = splat32(-zero), high = splat32(255 - zero);
  std::byte* steps = row + sizeof(RowGrid);
  U32x4 totals = {};
  const auto step = [&](const float* from, std::byte* to) PINEON_INLINE_LAMBDA {
    U32x4 words[4];
    unroll<4>([&](auto k) PINEON_INLINE_LAMBDA {
      words[k] = U32x4(add(clamp(quotient(load(from + 4 * k), divisor, inverse), low, high), magic));
      totals += words[k];
    });
    const U8x16 bytes = low_bytes(words) + static_cast<uint8_t>(zero - 128);
    std::memcpy(to, &bytes, sizeof bytes);
  };
  Index n = 0;
  for (; n + kDynamicStep <= count; n += kDynamicStep) step(x + n, steps + n);
  if (n < count) {
    float rest[kDynamicStep] = {};
    std::memcpy(rest, x + n, (count - n) * sizeof(float));
    step(rest, steps + n);
    n += kDynamicStep;
    std::memset(steps + count, 0, n - count);
  }
  const uint32_t total = totals[0] + totals[1] + totals[2] + totals[3] - n * kMagicBits + count * (zero - 128);
  const RowGrid grid{scale, float(zero - 128), float(static_cast<int32_t>(total)), 0};
  std::memcpy(row, &grid, sizeof grid);
}

constexpr DynamicKernel kDynamic[] = {{{DynamicKernel::kFamily, "ends", kIsa, kFloat}, extremes, quantize}};
PINEON_KERNELS(kDynamic);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
