// F(4,3), F(4,4) and F(4,5). The positions are the pairs +-1, +-1/2 and perhaps +-2; then 0, for an odd span; and
// infinity. The two of a pair share their even and their odd terms.
#include "pineon/kernels/signal_winograd.hpp"

#include <array>

#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr double kPairs[] = {1, 0.5, 2};

// The coefficients of the product of (x - root), from the constant term up.
template <class Root>
constexpr std::array<double, kMostSignalPositions> with_roots(int count, int except, Root root) {
  std::array<double, kMostSignalPositions> terms{1};
  for (int n = 0; n < count; ++n)
    for (int k = kMostSignalPositions - 1; n != except && k >= 0; --k)
      terms[k] = (k ? terms[k - 1] : 0) - root(n) * terms[k];
  return terms;
}

template <int kSpan>
struct Transform {
  static constexpr int kPositions = kSignalOutputs + kSpan - 1, kZero = kSpan % 2, kCount = (kPositions - 1) / 2;

  static constexpr double point(int n) { return n == 2 * kCount ? 0 : n % 2 ? -kPairs[n / 2] : kPairs[n / 2]; }

  // The product of a point's distances from the other first `count`.
  static constexpr double spread(int n, int count) {
    double product = 1;
    for (int other = 0; other < count; ++other) product *= other == n ? 1 : point(n) - point(other);
    return product;
  }

  struct Tables {
    float mixes[kPositions][5] = {};
    float unmixes[kSpan][kSpan] = {};  // each weight, from the first positions
  };
  static constexpr Tables kTables = [] {
    Tables tables;
    for (int n = 0; n < kPositions - 1; ++n) {
      double power = 1;
      for (int k = 0; k < kSpan; ++k, power *= point(n)) {
        tables.mixes[n][k] = power / spread(n, kPositions - 1);
        if (n < kSpan)
          tables.unmixes[k][n] = with_roots(kSpan, n, point)[k] * spread(n, kPositions - 1) / spread(n, kSpan);
      }
    }
    tables.mixes[kPositions - 1][kSpan - 1] = 1;
    return tables;
  }();

  // Every other input, weighted by the polynomial in x^2 that is 0 at each pair but one.
  template <int kExcept>
  PINEON_INLINE static Vec alternate(const Vec* d) {
    constexpr int kDegree = kCount - (kExcept < kCount);
    constexpr auto kTerms = with_roots(kCount, kExcept, [](int n) { return kPairs[n] * kPairs[n]; });
    Vec sum = d[2 * kDegree];
    PINEON_UNROLLED for (int k = 0; k < kDegree; ++k) sum = fma(sum, d[2 * k], splat(kTerms[k]));
    return sum;
  }

  PINEON_INLINE static void input(const Vec (&d)[kPositions], Vec (&v)[kPositions]) {
    unroll<kCount>([&](auto n) PINEON_INLINE_LAMBDA {
      const Vec even = alternate<n>(d + kZero), odd = alternate<n>(d + kZero + 1), at = splat(kPairs[n]);
      v[2 * n] = n ? fma(odd, even, at) : add(odd, even);
      v[2 * n + 1] = n ? fms(odd, even, at) : sub(odd, even);
    });
    if constexpr (kZero) v[2 * kCount] = alternate<kCount>(d);
    v[kPositions - 1] = alternate<kCount>(d + kZero);
  }

  PINEON_INLINE static void output(const Vec (&m)[kPositions], Vec (&y)[kSignalOutputs]) {
    y[2] = add(m[0], m[1]), y[1] = sub(m[0], m[1]);
    y[0] = kZero ? add(y[2], m[2 * kCount]) : y[2], y[3] = add(y[1], m[kPositions - 1]);
    PINEON_UNROLLED for (int n = 1; n < kCount; ++n) {
      const Vec sum = add(m[2 * n], m[2 * n + 1]), difference = sub(m[2 * n], m[2 * n + 1]);
      const float at = kPairs[n];
      y[0] = add(y[0], sum), y[1] = fma(y[1], difference, splat(at));
      y[2] = fma(y[2], sum, splat(at * at)), y[3] = fma(y[3], difference, splat(at * at * at));
    }
  }
};

PINEON_INLINE Vec leak(Vec x, Vec slope) { return max(x, mul(x, slope)); }

template <int kSpan, bool kLeaks>
void transform_input(const WinogradInputCall& call, float slope) {
  constexpr int kPositions = Transform<kSpan>::kPositions;
  const std::byte* pixels[kPositions];
  PINEON_UNROLLED for (int n = 0; n < kPositions; ++n) pixels[n] = call.pixels[n];
  std::byte* const first = call.transformed;
  const Index stride = call.position_stride, bytes = call.channels * sizeof(Float);
  for (Index offset = 0; offset < bytes; offset += sizeof(Vec)) {
    Vec d[kPositions], v[kPositions];
    PINEON_UNROLLED for (int n = 0; n < kPositions; ++n) {
      d[n] = load(reinterpret_cast<const Float*>(pixels[n] + offset));
      if (kLeaks) d[n] = leak(d[n], splat(slope));
    }
    Transform<kSpan>::input(d, v);
    PINEON_UNROLLED for (int n = 0; n < kPositions; ++n)
        store(reinterpret_cast<Float*>(first + n * stride + offset), v[n]);
  }
}

template <int kSpan>
void input(const WinogradInputCall& call, float slope) {
  (slope == 1 ? transform_input<kSpan, false> : transform_input<kSpan, true>)(call, slope);
}

template <int kSpan>
bool output(const WinogradOutputCall& call) {
  constexpr int kPositions = Transform<kSpan>::kPositions;
  constexpr float kLargestTrusted = kFloat == DType::f16 ? 65504 : 0x1p30;
  const std::byte *const first = call.transformed, *residuals[kSignalOutputs] = {};
  std::byte* pixels[kSignalOutputs];
  const bool adds = call.residuals,
             clamped = call.range->low > -__builtin_inff() || call.range->high < __builtin_inff();
  PINEON_UNROLLED for (int n = 0; n < kSignalOutputs; ++n) pixels[n] = call.pixels[n];
  if (adds) std::copy_n(call.residuals, kSignalOutputs, residuals);
  const Index stride = call.position_stride, bytes = call.channels * sizeof(Float);
  const Vec low = splat(call.range->low), high = splat(call.range->high);
  Vec largest = splat(0);
  for (Index offset = 0; offset < bytes; offset += sizeof(Vec)) {
    Vec m[kPositions], y[kSignalOutputs];
    PINEON_UNROLLED for (int n = 0; n < kPositions; ++n) m[n] =
        load(reinterpret_cast<const Float*>(first + n * stride + offset));
    Transform<kSpan>::output(m, y);
    largest = max(largest, max(abs(y[0]), abs(y[3])));  // between them they are made from every position
    if (adds) {
      PINEON_UNROLLED for (int n = 0; n < kSignalOutputs; ++n) y[n] =
          add(y[n], load(reinterpret_cast<const Float*>(residuals[n] + offset)));
    }
    if (clamped) {
      PINEON_UNROLLED for (int n = 0; n < kSignalOutputs; ++n) y[n] = clamp(y[n], low, high);
    }
    PINEON_UNROLLED for (int n = 0; n < kSignalOutputs; ++n) store(reinterpret_cast<Float*>(pixels[n] + offset), y[n]);
  }
  const auto trusted = less_equal(largest, splat(kLargestTrusted));
  uint64_t halves[2];
  std::memcpy(halves, &trusted, sizeof halves);
  return !~(halves[0] & halves[1]);
}

template <int kSpan>
void direct(const SignalDirectCall& from, const WinogradOutputCall& to) {
  constexpr float kNoise = kFloat == DType::f16 ? 0x1p-9 : 0x1p-21;  // what rounding leaves of a weight of 0
  const auto packed = [&](int position, Index row) {
    return load(reinterpret_cast<const Float*>(from.panels[position] + row * from.depth_stride));
  };
  Vec sums[kSignalOutputs];
  for (Vec& sum : sums) sum = packed(0, 0);
  for (Index tap = 0; tap < from.kernel; ++tap) {
    for (Index k = 0; k < from.depth; ++k) {
      Vec weight = splat(0), size = splat(0);
      for (int n = 0; n < kSpan; ++n) {
        const Vec term =
            mul(packed(n, 1 + tap / kSpan * from.depth + k), splat(Transform<kSpan>::kTables.unmixes[tap % kSpan][n]));
        weight = add(weight, term), size = add(size, abs(term));
      }
      weight = select(less(abs(weight), mul(size, splat(kNoise))), splat(0), weight);
      for (int n = 0; n < kSignalOutputs; ++n)
        sums[n] = fma(sums[n], weight,
                      leak(load_splat(reinterpret_cast<const Float*>(from.pixels[n + tap]) + k), splat(from.slope)));
    }
  }
  for (int n = 0; n < kSignalOutputs; ++n) {
    const Vec sum = to.residuals ? add(sums[n], load(reinterpret_cast<const Float*>(to.residuals[n]))) : sums[n];
    store(reinterpret_cast<Float*>(to.pixels[n]), clamp(sum, splat(to.range->low), splat(to.range->high)));
  }
}

template <int kSpan>
constexpr SignalWinogradKernel row(const char* name) {
  return {{SignalWinogradKernel::kFamily, name, kIsa, kFloat},
          kSpan,
          Transform<kSpan>::kPositions,
          kLanes,
          Transform<kSpan>::kTables.mixes,
          input<kSpan>,
          output<kSpan>,
          direct<kSpan>};
}

constexpr SignalWinogradKernel kRows[] = {row<3>("3"), row<4>("4"), row<5>("5")};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
