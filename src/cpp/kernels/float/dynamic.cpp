// Both are bound by memory, so they are scheduled for no one core.
#include "pineon/kernels/dynamic.hpp"

#include "kernels/simd/simd.hpp"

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
  const F32x4 least = min(min(lows[0], lows[1]), min(lows[2], lows[3]));
  const F32x4 most = max(max(highs[0], highs[1]), max(highs[2], highs[3]));
  low = min(min(splat32(least[0]), splat32(least[1])), min(splat32(least[2]), splat32(least[3])))[0];
  high = max(max(splat32(most[0]), splat32(most[1])), max(splat32(most[2]), splat32(most[3])))[0];
}

PINEON_INLINE F32x4 to_floats(U32x4 v) {
#if defined(PINEON_TARGET_SCALAR)
  return __builtin_convertvector(I32x4(v), F32x4);
#else
  return vcvtq_f32_s32(vreinterpretq_s32_u32(v));
#endif
}

void rescale(const SumsToScale& given, Index count) {
  const SumsToScale s = given;
  const F32x4 scale = splat32(s.scale);
  const auto step = [&](Index n, Index lanes) PINEON_INLINE_LAMBDA {
    U32x4 sums = {}, totals = {};
    std::memcpy(&sums, s.sums + n, 4 * lanes);
    std::memcpy(&totals, s.totals + n, 4 * lanes);
    const F32x4 factors = mul(scale, load_part(s.scales + n, lanes));
    const F32x4 real = mul(to_floats(sums - totals * static_cast<uint32_t>(s.zero)), factors);
    store_part(s.y + n, add(real, load_part(s.bias + n, lanes)), lanes);
  };
  Index n = 0;
  for (; n + 8 <= count; n += 8) step(n, 4), step(n + 4, 4);
  for (; n < count; ++n) step(n, 1);
}

constexpr DynamicKernel kDynamic[] = {{{DynamicKernel::kFamily, "ends", kIsa, kFloat}, extremes, rescale}};
PINEON_KERNELS(kDynamic);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
