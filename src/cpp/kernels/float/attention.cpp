// Attention is always in float32: scores would overflow float16, and their differences need the digits.
#if !defined(PINEON_TARGET_NEON_FP16)
#include "pineon/kernels/attention.hpp"

#include "kernels/simd/across.hpp"
#include "kernels/simd/activations.hpp"
#include "kernels/simd/scheduled.hpp"
#include "kernels/simd/several.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr Index kTokensAhead = 8;

// Calls `visit(position, lanes)` on each vector.
template <class Visit>
PINEON_INLINE void each_vector(Index count, Visit visit) {
  Index n = 0;
  for (; n + 16 <= count; n += 16) {
    PINEON_UNROLLED for (int k = 0; k < 16; k += 4) visit(n + k, 4);
  }
  for (; n < count; n += 4) visit(n, count - n);
}

void scale(const float* x, float factor, float* y, Index count) {
  each_vector(count, [by = splat(factor), x, y](Index n, Index lanes)
                         PINEON_INLINE_LAMBDA { store_part(y + n, mul(load_part(x + n, lanes), by), lanes); });
}

void mask(float* scores, const float* from, Index count, bool fills) {
  each_vector(count, [=](Index n, Index lanes) PINEON_INLINE_LAMBDA {
    const F32x4 given = load_part(from + n, lanes), own = load(scores + n);
    store(scores + n, fills ? select(equal(given, splat(0)), own, given) : add(own, given));
  });
}

// Each key is read from end to end before the next, which is the order that the hardware's prefetcher follows.
void score(const float* query, const Tokens& given, float* scores) {
  const Tokens keys = given;
  const auto products = [&](Index token) PINEON_INLINE_LAMBDA {
    const float* key = advance(keys.first, std::min(token, keys.count - 1) * keys.stride);
    F32x4 sums[2] = {};
    Index n = 0;
    for (; n + 16 <= keys.features; n += 16) {
      __builtin_prefetch(advance(key + n, kTokensAhead * keys.stride));
      PINEON_UNROLLED for (int k = 0; k < 4; ++k) sums[k % 2] =
          fma(sums[k % 2], load(key + n + 4 * k), load(query + n + 4 * k));
    }
    for (; n < keys.features; n += 4)
      sums[0] = fma(sums[0], load_part(key + n, keys.features - n), load_part(query + n, keys.features - n));
    return add(sums[0], sums[1]);
  };
  for (Index token = 0; token < keys.count; token += 4)
    store(scores + token,
          sums_of<F32x4>({products(token), products(token + 1), products(token + 2), products(token + 3)}));
}

constexpr F32x4 kExpTerms[] = {term(8.28929059e-3f), term(4.18978221e-2f), term(0.166676521f),
                               term(0.499991506f),   term(0.999999701f),   term(1)};

// Of what is not above 0, so one bound and one step of the reduction do. From -88 down it is exactly 0.
template <int N>
PINEON_INLINE Several<F32x4, N> exp_below_one(Several<F32x4, N> x) {
  x = max(x, splat(-88));
  const auto rounded = fma(splat(kExponentMagic), x, splat(kLog2E));
  const auto r = fma(x, sub(splat(kExponentMagic), rounded), splat(0.693147181f));
  return mul(horner(r, kExpTerms), low_bits_as_exponent(rounded));
}

float weigh(float* scores, Index count, RunningSoftmax& softmax) {
  F32x4 tops[4] = {splat(softmax.top), splat(softmax.top), splat(softmax.top), splat(softmax.top)};
  for (Index n = 0; n < count; n += kScoreGroup) {
    PINEON_UNROLLED for (int k = 0; k < 4; ++k) tops[k] = max(tops[k], load(scores + n + 4 * k));
  }
  const float top = largest_lane(max(max(tops[0], tops[1]), max(tops[2], tops[3])));
  const F32x4 shift = splat(top == -INFINITY ? 0 : top);  // a later block may yet hold a key that is seen
  F32x4 sums[2] = {};
  for (Index n = 0; n < count; n += kScoreGroup) {
    Several<F32x4, 4> weights;
    PINEON_UNROLLED for (int k = 0; k < 4; ++k) weights.part[k] = load(scores + n + 4 * k);
    weights = exp_below_one(sub(weights, shift));
    PINEON_UNROLLED for (int k = 0; k < 4; ++k) {
      store(scores + n + 4 * k, weights.part[k]);
      sums[k % 2] = add(sums[k % 2], weights.part[k]);
    }
  }
  const float shrinking = top == softmax.top ? 1 : exp_below_one<1>(sub(splat(softmax.top), shift)).part[0][0];
  softmax = {top, softmax.sum * shrinking + sum_of(add(sums[0], sums[1]))};
  return shrinking;
}

template <int kVectors>
void blend_part(const float* weights, const Tokens& values, Index first, float* to) {
  const Index lanes = kVectors > 1 ? 4 : values.features - first, stride = values.stride, count = values.count;
  F32x4 sums[kVectors];
  PINEON_UNROLLED for (int v = 0; v < kVectors; ++v) sums[v] = load_part(to + first + 4 * v, lanes);
  const float* value = values.first + first;
  for (Index token = 0; token < count; ++token, value = advance(value, stride)) {
    const F32x4 weight = load_splat(weights + token);
    PINEON_UNROLLED for (int v = 0; v < kVectors; ++v) {
      if (v % 4 == 0) __builtin_prefetch(advance(value + 4 * v, kTokensAhead * stride));
      sums[v] = fma(sums[v], load_part(value + 4 * v, lanes), weight);
    }
  }
  PINEON_UNROLLED for (int v = 0; v < kVectors; ++v) store_part(to + first + 4 * v, sums[v], lanes);
}

void blend(const float* weights, const Tokens& values, float* sums) {
  Index first = 0;
#if defined(PINEON_SCHEDULED)
  for (; first + 64 <= values.features; first += 64) blend_part<16>(weights, values, first, sums);
#endif
  for (; first + 32 <= values.features; first += 32) blend_part<8>(weights, values, first, sums);
  for (; first + 16 <= values.features; first += 16) blend_part<4>(weights, values, first, sums);
  for (; first < values.features; first += 4) blend_part<1>(weights, values, first, sums);
}

constexpr AttentionKernel kRows[] = {
    {{AttentionKernel::kFamily, "rows", kIsa, kFloat}, scale, score, mask, weigh, blend}};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
