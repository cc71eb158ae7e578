// The elementary functions: for float32 vectors to about 1e-6 of the value, and from the C library for a double.
// The polynomials are minimax fits, but for the sine's and the cosine's, which are Taylor's.
#pragma once
#include "kernels/maths/numbers.hpp"

#include <numbers>

namespace pineon::PINEON_TARGET {
namespace {

inline Double sqrt(Double x) { return std::sqrt(x.v); }
inline Double exp(Double x) { return std::exp(x.v); }
inline Double expm1(Double x) { return std::expm1(x.v); }
inline Double log(Double x) { return std::log(x.v); }
inline Double log1p(Double x) { return std::log1p(x.v); }
inline Double power(Double x, Double y) { return std::pow(x.v, y.v); }
inline Double floor(Double x) { return std::floor(x.v); }
inline Double ceil(Double x) { return std::ceil(x.v); }
inline Double round_to_even(Double x) { return std::nearbyint(x.v); }
inline Double erf(Double x) { return std::erf(x.v); }
inline Double erfc_of_positive(Double x) { return std::erfc(x.v); }
inline Double sin(Double x) { return std::sin(x.v); }
inline Double cos(Double x) { return std::cos(x.v); }
inline Double tan(Double x) { return std::tan(x.v); }
inline Double atan(Double x) { return std::atan(x.v); }
inline Double sinh(Double x) { return std::sinh(x.v); }
inline Double tanh(Double x) { return std::tanh(x.v); }
inline Double sigmoid(Double x) { return 1 / (1 + exp(-x)); }
inline Double with_sign_of(Double x, Double sign) { return std::copysign(x.v, sign.v); }

// The highest power's term comes first.
template <class... Terms>
PINEON_INLINE Floats polynomial(Floats x, double first, Terms... terms) {
  Floats sum = first;
  ((sum = fma(Floats(terms), sum, x)), ...);
  return sum;
}

PINEON_INLINE Floats with_sign_of(Floats x, Floats sign) {
  return F32x4((U32x4(x.v) & 0x7FFFFFFFu) | (U32x4(sign.v) & 0x80000000u));
}

#if !defined(PINEON_TARGET_SCALAR) && defined(__aarch64__)
PINEON_INLINE Floats round_to_even(Floats x) { return vrndnq_f32(x.v); }
PINEON_INLINE Floats floor(Floats x) { return vrndmq_f32(x.v); }
PINEON_INLINE Floats ceil(Floats x) { return vrndpq_f32(x.v); }
#else
PINEON_INLINE Floats round_to_even(Floats x) {
  return select(abs(x) < 0x1p23, with_sign_of(abs(x) + 0x1p23 - 0x1p23, x), x);
}
PINEON_INLINE Floats floor(Floats x) {
  const Floats nearest = round_to_even(x);
  return select(x < nearest, nearest - 1, nearest);
}
PINEON_INLINE Floats ceil(Floats x) { return -floor(-x); }
#endif

// 2^n (1 + q) - 1, in halves, since 2^128 has no exponent of its own.
PINEON_INLINE Floats expm1(Floats x) {
  x = bounded(x, -20, 89);
  const Floats magic = kExponentMagic - 1, rounded = fma(magic, x, kLog2E), n = rounded - magic;
  const Floats r = fma(fma(x, n, -0.693359375), n, 2.12194440e-4);
  const Floats q = fma(r, r * r, polynomial(r, 1.39464473e-3, 8.36658198e-3, 4.16662805e-2, 0.166665435, 0.5));
  const Floats half_power = low_bits_as_exponent(rounded.v), half = fma(half_power - 0.5, half_power, q);
  return half + half;
}

// x is 2^n (1 + f), with 1 + f between the square roots of a half and of two.
PINEON_INLINE Floats log(Floats x) {
  constexpr uint32_t kRootHalf = 0x3F3504F3, kOne = 0x3F800000, kTwoTo23 = 0x4B000000;
  const auto subnormal = x < 0x1p-126;
  const U32x4 bits = U32x4(select(subnormal, x * 0x1p23, x).v) + (kOne - kRootHalf);
  const Floats n = Floats(F32x4(bits >> 23 | kTwoTo23)) - select(subnormal, Floats(0x1p23 + 150), 0x1p23 + 127);
  const Floats f = Floats(F32x4((bits & 0x7FFFFFu) + kRootHalf)) - 1;
  const Floats curve =
      polynomial(f, -0.103479892, 0.162789896, -0.172015607, 0.198939964, -0.24973385, 0.333350897, -0.500002861);
  const Floats y = fma(fma(f, f * f, curve), n, std::numbers::ln2);
  return select(x <= 0, select(x == 0, Floats(-kInfinity), kNaN), select(x < kInfinity, y, x));
}

// The second term is what rounding the sum lost.
PINEON_INLINE Floats log1p(Floats x) {
  const Floats sum = x + 1;
  return log(sum) + select(abs(x) < 1, (x - (sum - 1)) * reciprocal(sum), 0);
}

// Small whole exponents are multiplied out, so that 2^k and 10^k are exact.
PINEON_INLINE Floats power(Floats x, Floats y) {
  const Floats size = abs(x), half = floor(y * 0.5);
  const auto whole = floor(y) == y;
  Floats product = 1, square = size, left = abs(y);
  for (int bit = 0; bit < 5; ++bit, square = square * square) {
    const Floats rest = floor(left * 0.5);
    product = select(rest + rest < left, product * square, product);
    left = rest;
  }
  Floats result = select(whole & (left == 0), select(y < 0, 1 / product, product), exp(y * log(size)));
  result = select((x == 1) | ((size == 1) & whole), Floats(1), result);
  result = select(whole & (half + half < y), with_sign_of(result, x), result);
  return select(~whole & (x < 0) & (size < kInfinity), Floats(kNaN), result);
}

PINEON_INLINE Floats log_erfc_of_positive(Floats x) {
  return x * polynomial(min(x, 4), -9.42224142e-06, 0.000119823759, -0.00041698548, -0.00148026308, 0.0202710535,
                        -0.10313075, -0.636579692, -1.12837982);
}
PINEON_INLINE Floats erf(Floats x) { return with_sign_of(expm1(log_erfc_of_positive(abs(x))), x); }
// To 1e-4 of the value up to 4, where it is 2e-8.
PINEON_INLINE Floats erfc_of_positive(Floats x) { return exp(log_erfc_of_positive(x)); }

PINEON_INLINE Floats tanh(Floats x) {
  const Floats e = expm1(min(abs(x + x), 20));
  return with_sign_of(min(e * reciprocal(e + 2), 1), x);
}

// From the half angle, because sinh is still finite just after exp overflows.
PINEON_INLINE Floats sinh(Floats x) {
  const Floats e = expm1(min(abs(x), 100) * 0.5), inverse = reciprocal(e + 1);
  return with_sign_of(fma(e, e, inverse) * 0.5 * (e + 1 + inverse), x);
}

PINEON_INLINE Floats atan(Floats x) {
  const auto steep = 1 < abs(x);
  const Floats t = select(steep, 1 / abs(x), abs(x)), z = t * t;
  const Floats y = fma(t, t * z,
                       polynomial(z, -4.90984786e-3, 2.50354353e-2, -6.06097616e-2, 9.99545455e-2, -0.140503749,
                                  0.199756086, -0.333324641));
  return with_sign_of(select(steep, std::numbers::pi / 2 - y, y), x);
}

// sin(x + quarter_turns * pi / 2). The three parts of pi / 2 are short enough for exact products up to kWidestAngle.
constexpr float kWidestAngle = 8192;
PINEON_INLINE Floats sine_after(Floats x, uint32_t quarter_turns) {
  const Floats magic = 0x1.8p23, rounded = fma(magic, x, 2 / std::numbers::pi), n = rounded - magic;
  const Floats r = fma(fma(fma(x, n, -0x1.92p0), n, -0x1.fb4p-12), n, -0x1.4442d2p-24), z = r * r;
  const Floats sine = fma(r, r * z, polynomial(z, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6));
  const Floats cosine = polynomial(z, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -0.5, 1.0);
  const U32x4 quadrant = U32x4(rounded.v) + quarter_turns;
  const Floats size = select(Floats::Mask((quadrant & 1) == 0), sine, cosine);
  return F32x4(U32x4(size.v) ^ (quadrant & 2) << 30);
}

// Replaces the lanes whose angle is too wide to reduce in float32.
inline Floats mend_wide_angles(Floats y, Floats x, Double (*exact)(Double)) {
  using U64x2 = uint64_t __attribute__((vector_size(16)));
  const U64x2 wide = U64x2(Floats(kWidestAngle) < abs(x));
  if (wide[0] | wide[1]) [[unlikely]] {
    for (int lane = 0; lane < 4; ++lane)
      if (std::fabs(x.v[lane]) > kWidestAngle) y.v[lane] = static_cast<float>(exact(x.v[lane]).v);
  }
  return y;
}

PINEON_INLINE Floats sin(Floats x) { return mend_wide_angles(sine_after(x, 0), x, sin); }
PINEON_INLINE Floats cos(Floats x) { return mend_wide_angles(sine_after(x, 1), x, cos); }
PINEON_INLINE Floats tan(Floats x) { return mend_wide_angles(sine_after(x, 0) / sine_after(x, 1), x, tan); }

}  // namespace
}  // namespace pineon::PINEON_TARGET
