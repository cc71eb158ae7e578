#include "pineon/kernels/epilogue.hpp"

#include "kernels/maths/functions.hpp"
#include "kernels/simd/several.hpp"

namespace pineon::PINEON_TARGET {
namespace {

enum class Function { none, relu, sigmoid, silu, silu_in_order, hard_swish, prelu, gelu, gelu_tanh, swoosh };

constexpr int kTogether = 4;  // vectors, so that one's latency hides behind the others

constexpr F32x4 kTailTerms[] = {term(-4.9153698e-4f), term(7.22346286e-3f), term(-5.22086556e-2f),
                                term(-0.459532387f),  term(-1.15102261f),   term(-1)};
constexpr F32x4 kPowerTerms[] = {term(1.32647461e-3f), term(9.67152046e-3f), term(5.55073377e-2f),
                                 term(0.24022242f),    term(0.693146978f),   term(1)};

constexpr F32x4 kLogTerms[] = {term(1.07644917e-2f), term(-5.5145124e-2f), term(0.134674434f), term(-0.225897947f),
                               term(0.328242181f),   term(-0.499471781f),  term(0.999981138f)};  // log(1 + e) / e

// 2^t is their product, for a t of -126 or more.
template <class V>
PINEON_INLINE std::pair<V, V> power_of_two(V t) {
  const V rounded = add(t, splat32(kExponentMagic)), f = sub(t, sub(rounded, splat32(kExponentMagic)));
  return {horner(f, kPowerTerms), low_bits_as_exponent(rounded)};
}

// max(x, 0) - a Phi(-a) for a = |x|, to within 6e-7. The tail is 2^t for a polynomial t, and is 0 from 11.5 on.
template <class V>
PINEON_INLINE V quick_gelu(V x) {
  const V a = min(abs(x), splat32(11.5f));
  const auto [fraction, whole] = power_of_two(horner(a, kTailTerms));
  return fms(max(x, splat32(0)), fraction, mul(a, whole));
}

// Two straight lines, plus log(1 + e) for e = exp(-|x|), to within 5e-7.
template <class V>
PINEON_INLINE V quick_swoosh(V x) {
  const auto [fraction, whole] = power_of_two(mul(min(abs(x), splat32(80)), splat32(-kLog2E)));
  const V e = mul(fraction, whole), lines = max(mul(x, splat32(1 - kSwooshSlope)), mul(x, splat32(-kSwooshSlope)));
  return fma(lines, e, horner(e, kLogTerms));
}

template <Function F, int N>
PINEON_INLINE void in_float32_together(Vec (&v)[N]) {
  constexpr int kAtOnce = N > 1 ? N / kWideParts : 1;
  unroll<N / kAtOnce>([&](auto group) PINEON_INLINE_LAMBDA {
    Vec* own = v + group * kAtOnce;
    Several<F32x4, kAtOnce * kWideParts> x;
    unroll<kAtOnce * kWideParts>(
        [&](auto n) PINEON_INLINE_LAMBDA { x.part[n] = widen(own[n / kWideParts]).part[n % kWideParts]; });
    x = F == Function::gelu ? quick_gelu(x) : quick_swoosh(x);
    unroll<kAtOnce>([&](auto n) PINEON_INLINE_LAMBDA {
      Wide wide;
      unroll<kWideParts>([&](auto k) PINEON_INLINE_LAMBDA { wide.part[k] = x.part[n * kWideParts + k]; });
      own[n] = narrow(wide);
    });
  });
}

#if defined(PINEON_TARGET_NEON_FP16)
constexpr Vec half(Half c) { return Vec{c, c, c, c, c, c, c, c}; }
constexpr Vec kSiluTerms[] = {half(2.85506e-5f),   half(-7.84874e-4f), half(7.59506e-3f),
                              half(-2.305603e-2f), half(-0.1052246f),  half(0.8413086f)};

// max(x, 0) - a p(a)^4 for a = |x|, which is within 1e-3 and takes half the instructions of a sigmoid.
template <bool, int N>
PINEON_INLINE void silu_together(Vec (&v)[N]) {
  const auto each = [](auto visit) PINEON_INLINE_LAMBDA { unroll<N>(visit); };
  Vec a[N], p[N];
  each([&](auto n) PINEON_INLINE_LAMBDA { a[n] = min(abs(v[n]), splat(10)), p[n] = kSiluTerms[0]; });
  unroll<5>([&](auto k) PINEON_INLINE_LAMBDA {
    each([&](auto n) PINEON_INLINE_LAMBDA { p[n] = fma(fresh(kSiluTerms[k + 1]), p[n], a[n]); });
  });
  each([&](auto n) PINEON_INLINE_LAMBDA { p[n] = mul(p[n], p[n]); });
  each([&](auto n) PINEON_INLINE_LAMBDA { v[n] = fms(max(v[n], splat(0)), mul(a[n], p[n]), p[n]); });
}
#else
constexpr Vec kSiluTerms[] = {
    term(9.58284453e-3f), term(5.59063414e-2f), term(0.240240991f), term(0.693124191f), term(1), term(kExponentMagic)};

// x / (1 + 2^t) as in `sigmoid`, a stage at a time for all the vectors. A core in order copies quicker than it loads.
template <bool InOrder, int N>
PINEON_INLINE void silu_together(Vec (&v)[N]) {
  const auto stage = [](Vec(&to)[N], auto value) PINEON_INLINE_LAMBDA {
    unroll<N>([&](auto n) PINEON_INLINE_LAMBDA { to[n] = value(n), keep_here(to[n]); });
  };
  const auto addend = [](int k) PINEON_INLINE_LAMBDA { return InOrder ? kSiluTerms[k] : fresh(kSiluTerms[k]); };
  Vec f[N], power[N], p[N];
  stage(v, [&](int n) PINEON_INLINE_LAMBDA { return max(v[n], splat(kSigmoidFloor)); });
  stage(p, [&](int n) PINEON_INLINE_LAMBDA { return min(v[n], splat(-kSigmoidFloor)); });
  stage(power, [&](int n) PINEON_INLINE_LAMBDA { return fma(addend(5), p[n], splat(-kLog2E)); });
  stage(f, [&](int n) PINEON_INLINE_LAMBDA { return sub(splat(kExponentMagic), power[n]); });
  stage(f, [&](int n) PINEON_INLINE_LAMBDA { return fma(f[n], p[n], splat(-kLog2E)); });
  stage(power, [&](int n) PINEON_INLINE_LAMBDA { return low_bits_as_exponent(power[n]); });
  unroll<4>([&](auto k) PINEON_INLINE_LAMBDA {
    stage(p, [&](int n) PINEON_INLINE_LAMBDA { return fma(addend(k + 1), k ? p[n] : kSiluTerms[0], f[n]); });
  });
  stage(p, [&](int n) PINEON_INLINE_LAMBDA { return fma(addend(4), p[n], power[n]); });
#if defined(PINEON_SCHEDULED)
  stage(power, [&](int n) PINEON_INLINE_LAMBDA { return vrecpeq_f32(p[n]); });
  stage(f, [&](int n) PINEON_INLINE_LAMBDA { return fms(addend(4), p[n], power[n]); });
  stage(v, [&](int n) PINEON_INLINE_LAMBDA { return mul(v[n], power[n]); });
  stage(f, [&](int n) PINEON_INLINE_LAMBDA { return fma(f[n], f[n], f[n]); });
  stage(v, [&](int n) PINEON_INLINE_LAMBDA { return fma(v[n], v[n], f[n]); });
#else
  stage(v, [&](int n) PINEON_INLINE_LAMBDA { return mul(v[n], reciprocal(p[n])); });
#endif
}
#endif

template <Function F>
PINEON_INLINE Vec apply(Vec v, Vec slope) {
  if constexpr (F == Function::relu) return max(v, splat(0));
  if constexpr (F == Function::sigmoid) return sigmoid(v);
  if constexpr (F == Function::hard_swish) return hard_swish(v);
  if constexpr (F == Function::prelu) return prelu(v, slope);
  if constexpr (F == Function::gelu_tanh)
    return through_float32(v, [](F32x4 x) PINEON_INLINE_LAMBDA { return gelu_tanh(Floats(x)).v; });
  return v;
}

template <Function F>
class Finish {
 public:
  explicit Finish(const EpilogueCall& call)
      : scale_(splat(call.settings->scale)),
        shift_(splat(call.settings->shift)),
        low_(splat(call.settings->low)),
        high_(splat(call.settings->high)),
        before_(call.residual && call.settings->residual_first),
        after_(call.residual && !before_),
        affine_(call.settings->scale != 1 || call.settings->shift != 0),
        clamped_(call.settings->low > -__builtin_inff() || call.settings->high < __builtin_inff()) {}

  // `N` vectors of `lanes` elements each, the given numbers of bytes apart.
  template <int N>
  PINEON_INLINE void vectors(Float* values, Index stride, const Float* residual, Index residual_stride, Vec slope,
                             Index lanes = kLanes) const {
    Vec v[N];
    const auto each = [&](auto change)
                          PINEON_INLINE_LAMBDA { unroll<N>([&](auto n) PINEON_INLINE_LAMBDA { v[n] = change(n); }); };
    const auto add_residual = [&](int n) PINEON_INLINE_LAMBDA {
      return add(v[n], load_part(advance(residual, n * residual_stride), lanes));
    };
    each([&](int n) PINEON_INLINE_LAMBDA { return load_part(advance(values, n * stride), lanes); });
    if (before_) each(add_residual);
    each([&](int n) PINEON_INLINE_LAMBDA { return apply<F>(v[n], slope); });
    if constexpr (F == Function::silu || F == Function::silu_in_order) silu_together<F != Function::silu>(v);
    if constexpr (F == Function::gelu || F == Function::swoosh) in_float32_together<F>(v);
    if (affine_) each([&](int n) PINEON_INLINE_LAMBDA { return fma(shift_, v[n], scale_); });
    if (after_) each(add_residual);
    if (clamped_) each([&](int n) PINEON_INLINE_LAMBDA { return clamp(v[n], low_, high_); });
    unroll<N>([&](auto n) PINEON_INLINE_LAMBDA { store_part(advance(values, n * stride), v[n], lanes); });
  }

 private:
  Vec scale_, shift_, low_, high_;
  bool before_, after_, affine_, clamped_;
};

template <Function F>
void run(const EpilogueCall& call) {
  const Finish<F> finish(call);
  auto* values = reinterpret_cast<Float*>(call.values);
  const auto* residual = call.residual ? reinterpret_cast<const Float*>(call.residual) : values;
  const Index stride = call.value_stride, residual_stride = call.residual ? call.residual_stride : stride;
  Index pixels = call.pixels, channels = call.channels;
  const auto slope = [&](Index c) { return F == Function::prelu ? load_floats(call.slopes + c) : splat(0); };

  const Index dense = channels * sizeof(Float);
  if (F != Function::prelu && stride == dense && residual_stride == dense) {
    channels *= std::exchange(pixels, 1);
    for (constexpr Index kStep = kTogether * kLanes; channels >= kStep; channels -= kStep) {
      finish.template vectors<kTogether>(values, sizeof(Vec), residual, sizeof(Vec), splat(0));
      values += kStep, residual += kStep;
    }
  }
  const Index whole = channels - channels % kLanes, grouped = pixels - pixels % kTogether;
  for (Index p = 0; p < grouped; p += kTogether)
    for (Index c = 0; c < whole; c += kLanes)
      finish.template vectors<kTogether>(advance(values + c, p * stride), stride,
                                         advance(residual + c, p * residual_stride), residual_stride, slope(c));
  for (Index p = whole < channels ? 0 : grouped; p < pixels; ++p)
    for (Index c = p < grouped ? whole : 0; c < channels; c += kLanes)
      finish.template vectors<1>(advance(values + c, p * stride), 0, advance(residual + c, p * residual_stride), 0,
                                 slope(c), channels - c);
}

template <Function F>
constexpr EpilogueKernel row(const char* name, float cycles_per_vector) {
  return {
      {EpilogueKernel::kFamily, name, kIsa, kFloat, F == Function::silu_in_order}, cycles_per_vector / kLanes, run<F>};
}

constexpr EpilogueKernel kRows[] = {
    row<Function::none>("none", 4),
    row<Function::relu>("relu", 4),
    row<Function::sigmoid>("sigmoid", 20),
    row<Function::silu>("silu", kFloat == DType::f16 ? 12 : 18),
#if defined(PINEON_SCHEDULED) && defined(PINEON_TARGET_NEON)
    row<Function::silu_in_order>("silu", 28),
#endif
    row<Function::hard_swish>("hard_swish", 7),
    row<Function::prelu>("prelu", 5),
    row<Function::gelu>("gelu", 24),
    row<Function::gelu_tanh>("gelu_tanh", 26),
    row<Function::swoosh>("swoosh", 28),
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
