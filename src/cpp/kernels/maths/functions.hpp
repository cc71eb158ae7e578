// The element-wise functions, in sets by the dtypes that have them. `p` holds a function's parameters.
#pragma once
#include "kernels/maths/map.hpp"

#include "kernels/maths/elementary.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// For every number.
template <class A, class V = typename A::Value>
constexpr std::array kArithmetic = {
    map_row<A, 2>("add", 4, [](auto&, V a, V b) { return a + b; }),
    map_row<A, 2>("subtract", 4, [](auto&, V a, V b) { return a - b; }),
    map_row<A, 2>("multiply", 4, [](auto&, V a, V b) { return a * b; }),
    map_row<A, 2>("divide", 14, [](auto&, V a, V b) { return a / b; }),
    map_row<A, 2>("min", 4, [](auto&, V a, V b) { return min(a, b); }),
    map_row<A, 2>("max", 4, [](auto&, V a, V b) { return max(a, b); }),
    map_row<A, 2>("prelu", 6, [](auto&, V x, V slope) { return select(x < 0, x * slope, x); }),
    map_row<A, 1>("clip", 4, [](auto& p, V x) { return bounded(x, p[0], p[1]); }),
    map_row<A, 1>("abs", 3, [](auto&, V x) { return abs(x); }),
    map_row<A, 1>("neg", 3, [](auto&, V x) { return -x; }),
};

// For every number but float16, which takes them through float32.
template <class A, class V = typename A::Value>
constexpr std::array kComparisons = {
    map_row<A, 2>("equal", 5, [](auto&, V a, V b) { return select(a == b, V(1), 0); }),
    map_row<A, 2>("less", 5, [](auto&, V a, V b) { return select(a < b, V(1), 0); }),
    map_row<A, 2>("less_equal", 5, [](auto&, V a, V b) { return select(a <= b, V(1), 0); }),
    map_row<A, 3>("select", 6, [](auto&, V condition, V yes, V no) { return select(condition == 0, no, yes); }),
    map_row<A, 1>("sign", 6, [](auto&, V x) { return select(0 < x, V(1), select(x < 0, V(-1), x)); }),
    map_row<A, 2>("squared_difference", 5, [](auto&, V a, V b) { return (a - b) * (a - b); }),
};

// For every float. float16 holds these well enough to compute them.
template <class A, class V = typename A::Value>
constexpr std::array kActivations = {
    map_row<A, 2>("add_clamp", 6, [](auto& p, V a, V b) { return bounded(a + b, p[0], p[1]); }),
    map_row<A, 2>("subtract_clamp", 6, [](auto& p, V a, V b) { return bounded(a - b, p[0], p[1]); }),
    map_row<A, 2>("multiply_clamp", 6, [](auto& p, V a, V b) { return bounded(a * b, p[0], p[1]); }),
    map_row<A, 2>("divide_clamp", 16, [](auto& p, V a, V b) { return bounded(a / b, p[0], p[1]); }),
    map_row<A, 1>("leaky_relu", 5, [](auto& p, V x) { return select(x < 0, x * p[0], x); }),
    map_row<A, 1>("hard_sigmoid", 6, [](auto& p, V x) { return bounded(fma(p[1], x, p[0]), 0, 1); }),
    map_row<A, 1>("hard_swish", 7, [](auto&, V x) { return x * bounded(fma(V(0.5), x, 1.0 / 6), 0, 1); }),
    map_row<A, 1>("sigmoid", 20, [](auto&, V x) { return sigmoid(x); }),
    map_row<A, 1>("silu", 22,
                  [](auto&, V x) -> V {
                    if constexpr (V::kCount > 1) {
                      return silu(x.v);
                    } else {
                      return max(x, -750) * sigmoid(x);
                    }
                  }),
};

template <class V>
PINEON_INLINE V gelu(V x) {
  const V size = min(abs(x), 40);
  return fma(max(x, 0), size * -0.5, erfc_of_positive(size * (1 / std::numbers::sqrt2)));
}

template <class V>
PINEON_INLINE V gelu_tanh(V x) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  x = max(x, -40);
  return x * sigmoid(x * fma(V(kSlope), x * x, kSlope * 0.044715));
}

// tanh(log(1 + e)) is n / (n + 2).
template <class V>
PINEON_INLINE V mish(V x) {
  const V e = exp(min(x, 20)), n = e * (e + 2);
  return max(x, -750) * (n * reciprocal(n + 2));
}

template <class V>
PINEON_INLINE V softplus(V x) {
  return max(x, 0) + log1p(exp(-abs(x)));
}

// Zipformer's activations are softplus less this much of x, each between two shifts.
constexpr double kSwooshSlope = 0.08;

template <class V>
PINEON_INLINE V cosh(V x) {
  const V root = exp(abs(x) * 0.5);
  return fma(0.5 / (root * root), root * 0.5, root);
}

// Beyond kHuge, asinh and acosh are both log(2x), and x squared might overflow.
constexpr double kHuge = 1e9;

template <class V>
PINEON_INLINE V asinh(V x) {
  const V a = abs(x), excess = select(a < kHuge, a * a / (1 + sqrt(fma(V(1), a, a))), -1);
  return with_sign_of(log1p(a + excess) + select(a < kHuge, V(0), std::numbers::ln2), x);
}

template <class V>
PINEON_INLINE V acosh(V x) {
  const V t = x - 1, excess = select(x < kHuge, sqrt(t * (x + 1)), 0);
  return select(x < 1, V(kNaN), log1p(t + excess) + select(x < kHuge, V(0), std::numbers::ln2));
}

// For float32 and float64. Those that networks seldom use are unrolled less, to keep the wheel small.
template <class A, class V = typename A::Value>
constexpr std::array kWideFunctions = {
    map_row<A, 3>("multiply_add", 5, [](auto&, V x, V scale, V shift) { return fma(shift, x, scale); }),
    map_row<A, 4>("normalize", 7, [](auto&, V x, V mean, V scale, V shift) { return fma(shift, x - mean, scale); }),
    map_row<A, 2>("floor_divide", 16, [](auto&, V a, V b) { return floor(a / b); }),
    map_row<A, 2, 1>("power", 110, [](auto&, V x, V y) { return power(x, y); }),
    map_row<A, 2, 2>("local_response", 50,
                     [](auto& p, V x, V sum) { return x * exp(p[2] * log(fma(p[1], p[0], sum))); }),
    map_row<A, 1>("square", 3, [](auto&, V x) { return x * x; }),
    map_row<A, 1>("cube", 4, [](auto&, V x) { return x * x * x; }),
    map_row<A, 1>("sqrt", 14, [](auto&, V x) { return sqrt(x); }),
    map_row<A, 1>("rsqrt", 26, [](auto&, V x) { return 1 / sqrt(x); }),
    map_row<A, 1>("reciprocal", 14, [](auto&, V x) { return 1 / x; }),
    map_row<A, 1>("floor", 4, [](auto&, V x) { return floor(x); }),
    map_row<A, 1>("ceil", 4, [](auto&, V x) { return ceil(x); }),
    map_row<A, 1>("round", 4, [](auto&, V x) { return round_to_even(x); }),
    map_row<A, 1>("is_nan", 4, [](auto&, V x) { return select(x == x, V(0), 1); }),
    map_row<A, 1>("is_either", 6, [](auto& p, V x) { return select((x == p[0]) | (x == p[1]), V(1), 0); }),
    map_row<A, 1>("thresholded_relu", 4, [](auto& p, V x) { return select(x <= p[0], V(0), x); }),
    map_row<A, 1>("shrink", 8,
                  [](auto& p, V x) { return select(x < -p[0], x + p[1], select(x <= p[0], V(0), x - p[1])); }),
    map_row<A, 1>("softsign", 16, [](auto&, V x) { return x / (1 + abs(x)); }),
    map_row<A, 1>("elu", 26, [](auto& p, V x) { return select(x < 0, p[1] * expm1(p[2] * x), p[0] * x); }),
    map_row<A, 1>("swish", 30, [](auto& p, V x) { return x / (1 + exp(-p[0] * x)); }),
    map_row<A, 1>("gelu", 38, [](auto&, V x) { return gelu(x); }),
    map_row<A, 1>("gelu_tanh", 26, [](auto&, V x) { return gelu_tanh(x); }),
    map_row<A, 1>("mish", 30, [](auto&, V x) { return mish(x); }),
    map_row<A, 1, 2>("softplus", 55, [](auto&, V x) { return softplus(x); }),
    map_row<A, 1, 1>("swoosh", 56, [](auto&, V x) { return fma(softplus(x), x, -kSwooshSlope); }),
    map_row<A, 3, 2>(
        "round_to_grid", 18,
        [](auto&, V x, V scale, V zero) { return min(max(round_to_even(x / scale), -zero), 255 - zero) * scale; }),
    map_row<A, 1>("exp", 18, [](auto&, V x) { return exp(x); }),
    map_row<A, 1, 2>("expm1", 22, [](auto&, V x) { return expm1(x); }),
    map_row<A, 1, 2>("log", 30, [](auto&, V x) { return log(x); }),
    map_row<A, 1, 2>("log1p", 40, [](auto&, V x) { return log1p(x); }),
    map_row<A, 1>("erf", 38, [](auto&, V x) { return erf(x); }),
    map_row<A, 1>("tanh", 32, [](auto&, V x) { return tanh(x); }),
    map_row<A, 2, 2>("tanh_gate", 52, [](auto&, V x, V gate) { return tanh(x) * sigmoid(gate); }),
    map_row<A, 1, 1>("sin", 36, [](auto&, V x) { return sin(x); }),
    map_row<A, 1, 1>("cos", 36, [](auto&, V x) { return cos(x); }),
    map_row<A, 1, 1>("tan", 50, [](auto&, V x) { return tan(x); }),
    map_row<A, 1, 1>("asin", 60, [](auto&, V x) { return atan(x / sqrt((1 - x) * (1 + x))); }),
    map_row<A, 1, 1>("acos", 60, [](auto&, V x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }),
    map_row<A, 1, 2>("atan", 34, [](auto&, V x) { return atan(x); }),
    map_row<A, 1, 1>("sinh", 34, [](auto&, V x) { return sinh(x); }),
    map_row<A, 1, 1>("cosh", 32, [](auto&, V x) { return cosh(x); }),
    map_row<A, 1, 1>("asinh", 70, [](auto&, V x) { return asinh(x); }),
    map_row<A, 1, 1>("acosh", 60, [](auto&, V x) { return acosh(x); }),
    map_row<A, 1, 1>("atanh", 56, [](auto&, V x) { return with_sign_of(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x); }),
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
