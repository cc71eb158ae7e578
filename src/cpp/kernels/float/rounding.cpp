// Rows to blocks of 8 bits, four blocks at a time so that their scales make one vector; and a product's last steps.
#if !defined(PINEON_TARGET_NEON_FP16)
#include <numbers>

#include "kernels/simd/activations.hpp"
#include "kernels/simd/rms.hpp"
#include "pineon/kernels/blocks.hpp"

namespace pineon::PINEON_TARGET {
namespace {

using U8x16 = uint8_t __attribute__((vector_size(16)));
using U16x8 = uint16_t __attribute__((vector_size(16)));

struct Block {
  const float *x, *gains;
  std::byte* steps;
};

struct Grids {
  F32x4 scales, sums;
};

PINEON_INLINE U8x16 low_bytes(const F32x4 (&words)[4]) {
  const auto halves = [](F32x4 a, F32x4 b) PINEON_INLINE_LAMBDA {
    return U8x16(__builtin_shufflevector(U16x8(a), U16x8(b), 0, 2, 4, 6, 8, 10, 12, 14));
  };
  return __builtin_shufflevector(halves(words[0], words[1]), halves(words[2], words[3]), 0, 2, 4, 6, 8, 10, 12, 14, 16,
                                 18, 20, 22, 24, 26, 28, 30);
}

template <bool kHasGains>
[[gnu::noinline]] Grids round_four(const Block (&blocks)[4]) {
  constexpr float kLeast = 0x1p-100f;  // so that its reciprocal is finite
  constexpr float kToLowBits = 0x1.8p23f;
  F32x4 values[4][kBlockWords], tops[4], sums[4];
  for (int n = 0; n < 4; ++n) {
    F32x4 own[kBlockWords];
    PINEON_UNROLLED for (int k = 0; k < kBlockWords; ++k) {
      own[k] = load(blocks[n].x + 4 * k);
      values[n][k] = own[k] = kHasGains ? mul(own[k], load(blocks[n].gains + 4 * k)) : own[k];
    }
    const auto larger = [&](int k) PINEON_INLINE_LAMBDA { return max(abs(own[k]), abs(own[k + 1])); };
    tops[n] = max(max(larger(0), larger(2)), max(larger(4), larger(6)));
    sums[n] = add(add(add(own[0], own[1]), add(own[2], own[3])), add(add(own[4], own[5]), add(own[6], own[7])));
  }
  transpose(tops);
  const F32x4 top = max(max(max(tops[0], tops[1]), max(tops[2], tops[3])), splat(kLeast));
  float factors[4];
  store(factors, div(splat(127), top));
  for (int n = 0; n < 4; ++n) {
    const F32x4 factor = load_splat(factors + n);
    PINEON_UNROLLED for (int half = 0; half < 2; ++half) {
      F32x4 words[4];
      PINEON_UNROLLED for (int k = 0; k < 4; ++k) words[k] =
          add(mul(values[n][4 * half + k], factor), splat(kToLowBits));
      const U8x16 bytes = low_bytes(words);
      std::memcpy(blocks[n].steps + 16 * half, &bytes, 16);
    }
  }
  return {mul(top, splat(1.0f / 127)), sums_of(sums)};
}

PINEON_INLINE Grids round_four(const Block (&blocks)[4], F32x4 factors) {
  const Grids grids = blocks[0].gains ? round_four<true>(blocks) : round_four<false>(blocks);
  return {mul(grids.scales, factors), mul(grids.sums, factors)};
}

Block block_of(const Rounding& given, Index row, Index block, std::byte* steps) {
  return {given.x + row * given.stride + block * kBlockDepth, given.gains ? given.gains + block * kBlockDepth : nullptr,
          steps};
}

void round_group(const Rounding& given, F32x4 factors) {
  std::byte* to = given.to;
  for (Index block = 0; block < given.blocks; ++block, to += kGroupRows * kRoundedBytes) {
    Block blocks[4];
    PINEON_UNROLLED for (int row = 0; row < 4; ++row) blocks[row] =
        block_of(given, row, block, to + 8 * kGroupRows + row * kBlockDepth);
    const Grids grids = round_four(blocks, factors);
    std::memcpy(to, &grids, sizeof grids);
  }
}

void round_alone(const Rounding& given, Index row, float factor) {
  std::byte* to = given.to + row * given.row_bytes;
  for (Index first = 0; first < given.blocks; first += 4) {
    Block blocks[4];
    PINEON_UNROLLED for (int n = 0; n < 4; ++n) {
      const Index block = std::min(first + n, given.blocks - 1);
      blocks[n] = block_of(given, row, block, to + block * kRoundedBytes + 8);
    }
    const Grids grids = round_four(blocks, splat(factor));
    PINEON_UNROLLED for (int n = 0; n < 4; ++n) {
      const float head[] = {grids.scales[n], grids.sums[n]};
      std::memcpy(blocks[n].steps - 8, head, 8);
    }
  }
}

// A norm changes no step, so it is applied to the scales and the sums alone.
void round(const Rounding& given) {
  float factors[kGroupRows] = {1, 1, 1, 1};
  for (Index row = 0; given.gains && row < given.rows; ++row)
    factors[row] = over_rms(given.x + row * given.stride, given.blocks * kBlockDepth, given.epsilon);
  if (given.rows == kGroupRows) return round_group(given, load(factors));
  for (Index row = 0; row < given.rows; ++row) round_alone(given, row, factors[row]);
}

void finish(const Finishing& given) {
  auto [totals, biases, residuals, y, rows, channels, stride] = given;
  const auto one = [&](Index at, Index channel, Index lanes) PINEON_INLINE_LAMBDA {
    F32x4 total = load(totals + channel);
    if (biases) total = add(total, load_part(biases + channel, lanes));
    if (residuals) total = add(total, load_part(residuals + at + channel, lanes));
    store_part(y + at + channel, total, lanes);
  };
  for (Index at = 0; rows; --rows, totals += kStripChannels, at += stride) {
    Index channel = 0;
    for (; channel + 16 <= channels; channel += 16) {
      PINEON_UNROLLED for (int k = 0; k < 16; k += 4) one(at, channel + k, 4);
    }
    for (; channel < channels; channel += 4) one(at, channel, channels - channel);
  }
}

PINEON_INLINE F32x4 gelu_tanh(F32x4 x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  x = max(x, splat(-40));
  return mul(x, sigmoid(mul(x, fma(splat(kSlope), mul(x, x), splat(kSlope * 0.044715f)))));
}

template <F32x4 (*kActivation)(F32x4)>
void gate(float* gates, const float* values, Index count) {
  for (Index n = 0; n < count; n += 8) {
    const F32x4 first = kActivation(load(gates + n)), second = kActivation(load(gates + n + 4));
    store(gates + n, mul(first, load(values + n))), store(gates + n + 4, mul(second, load(values + n + 4)));
  }
}

constexpr RoundingKernel kRows[] = {
    {{RoundingKernel::kFamily, "blocks", kIsa, kFloat}, round, finish, gate<silu>, gate<gelu_tanh>}};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
