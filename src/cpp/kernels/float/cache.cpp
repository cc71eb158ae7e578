#if !defined(PINEON_TARGET_NEON_FP16)
#include "pineon/kernels/cache.hpp"

#include "kernels/maths/access.hpp"
#include "kernels/simd/halves.hpp"
#include "kernels/simd/rms.hpp"

namespace pineon::PINEON_TARGET {
namespace {

void rotate(const Rotation& given, float* y) {
  const auto [x, cosines, sines, gains, epsilon, scale, features, twins_are_neighbours] = given;
  const F32x4 factor = splat(gains ? scale * over_rms(x, features, epsilon) : scale);
  const auto normed = [&](Index at, Index lanes) PINEON_INLINE_LAMBDA {
    const F32x4 scaled = mul(load_part(x + at, lanes), factor);
    return gains ? mul(scaled, load_part(gains + at, lanes)) : scaled;
  };
  const auto turn = [&](Index at, Index lanes, F32x4 own, F32x4 twin) PINEON_INLINE_LAMBDA {
    store_part(y + at, fma(mul(own, load_part(cosines + at, lanes)), twin, load_part(sines + at, lanes)), lanes);
  };
  if (twins_are_neighbours) {
    for (Index n = 0; n < features; n += 4) {
      const F32x4 own = normed(n, features - n);
      turn(n, features - n, own, __builtin_shufflevector(own, own, 1, 0, 3, 2));
    }
    return;
  }
  for (Index n = 0, half = features / 2; n < half; n += 4) {
    const F32x4 first = normed(n, half - n), second = normed(half + n, half - n);
    turn(n, half - n, first, second), turn(half + n, half - n, second, first);
  }
}

void narrow(const float* x, Index count, uint16_t* halves) {
  for (Index n = 0; n < count; n += 4)
    AsFloats<Float16>::store(reinterpret_cast<Float16*>(halves) + n, load_part(x + n, count - n), count - n);
}

void widen(const HalfPanels& weights, float* to) {
  auto [halves, stride, panels, depth] = weights;
  const auto line = [&](const uint16_t* from) PINEON_INLINE_LAMBDA {
    F32x4 values[2];
    load_halves(from, values);
    store(to, values[0]), store(to + 4, values[1]), to += kCachePanel;
  };
  for (; panels; --panels, halves += stride) {
    store(to, splat(0)), store(to + 4, splat(0)), to += kCachePanel;
    const uint16_t *from = halves, *end = from + depth * kCachePanel;
    for (; end - from >= 4 * kCachePanel; from += 4 * kCachePanel) {
      PINEON_UNROLLED for (int k = 0; k < 4; ++k) line(from + k * kCachePanel);
      prefetch<1024>(from);
    }
    for (; from < end; from += kCachePanel) line(from);
  }
}

template <int kRows>
void multiply_rows(FloatRows x, const HalfPanels& weights, FloatRows y) {
  auto [halves, stride, panels, depth] = weights;
  for (; panels; --panels, halves += stride, y.first += kCachePanel) {
    F32x4 sums[kRows][2] = {}, inputs[kRows];
    const uint16_t* from = halves;
    const auto step = [&](auto lane) PINEON_INLINE_LAMBDA {
      F32x4 values[2];
      load_halves(from + lane * kCachePanel, values);
      PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n) sums[n / 2][n % 2] =
          fma_lane<lane>(sums[n / 2][n % 2], values[n % 2], inputs[n / 2]);
    };
    Index k = 0;
    for (; k + 4 <= depth; k += 4, from += 4 * kCachePanel) {
      PINEON_UNROLLED for (int row = 0; row < kRows; ++row) inputs[row] = load(x.first + row * x.stride + k);
      unroll<4>(step);
      prefetch<2048>(from);
    }
    for (; k < depth; ++k, from += kCachePanel) {
      PINEON_UNROLLED for (int row = 0; row < kRows; ++row) inputs[row] = load_splat(x.first + row * x.stride + k);
      unroll<1>(step);
    }
    PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n) {
      float* to = y.first + n / 2 * y.stride + n % 2 * 4;
      store(to, y.adds ? add(sums[n / 2][n % 2], load(to)) : sums[n / 2][n % 2]);
    }
  }
}

void multiply(FloatRows x, Index rows, const HalfPanels& weights, FloatRows y) {
  if (kIsa != Isa::scalar) {
    constexpr decltype(&multiply_rows<1>) kByRows[kFewQueries] = {multiply_rows<1>, multiply_rows<2>, multiply_rows<3>,
                                                                  multiply_rows<4>};
    return kByRows[rows - 1](x, weights, y);
  }
  for (; rows; --rows, x.first += x.stride, y.first += y.stride) multiply_rows<1>(x, weights, y);
}

constexpr CacheKernel kRows[] = {{{CacheKernel::kFamily, "float16", kIsa, kFloat}, rotate, narrow, widen, multiply}};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
