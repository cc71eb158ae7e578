// Two number types with one interface, so that a formula is written once for vectors and for the wide dtypes.
// A .cpp file reaches this header before any other.
#pragma once

// Kernels are built with GCC's first scheduling pass off. These have registers to spare, and an in-order core needs
// the unrolled copies of a polynomial interleaved.
#if defined(__aarch64__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns")
#endif

#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/simd/activations.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Truncates towards zero; NaN gives 0.
template <class To>
PINEON_INLINE To saturated(double value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return value == value ? static_cast<To>(value) : 0;
}

// A vector of floats. Comparisons give masks, which `&`, `|` and `select` take.
template <class Raw>
struct Many {
  static constexpr int kCount = sizeof(Raw) / sizeof(Raw{}[0]);
  static constexpr double kLowest = -kInfinity, kHighest = kInfinity;
  using Mask = decltype(less(Raw{}, Raw{}));
  Raw v;

  Many() = default;
  Many(Raw raw) : v(raw) {}
  Many(double value) {
    if constexpr (kCount == 4) {
      v = splat32(static_cast<float>(value));
    } else {
      v = splat(static_cast<float>(value));
    }
  }

  friend Many operator+(Many a, Many b) { return add(a.v, b.v); }
  friend Many operator-(Many a, Many b) { return sub(a.v, b.v); }
  friend Many operator*(Many a, Many b) { return mul(a.v, b.v); }
  friend Many operator/(Many a, Many b) { return div(a.v, b.v); }
  friend Many operator-(Many a) { return neg(a.v); }
  friend Mask operator<(Many a, Many b) { return less(a.v, b.v); }
  friend Mask operator<=(Many a, Many b) { return less_equal(a.v, b.v); }
  friend Mask operator==(Many a, Many b) { return equal(a.v, b.v); }
  friend Many select(Mask mask, Many yes, Many no) { return select(mask, yes.v, no.v); }
  friend Many fma(Many sum, Many a, Many b) { return fma(sum.v, a.v, b.v); }
  friend Many min(Many a, Many b) { return min(a.v, b.v); }
  friend Many max(Many a, Many b) { return max(a.v, b.v); }
  friend Many abs(Many a) { return abs(a.v); }
  friend Many sqrt(Many a) { return sqrt(a.v); }
  friend Many reciprocal(Many a) { return reciprocal(a.v); }  // of finite values other than 0
  friend Many exp(Many a) { return exp(a.v); }
  friend Many sigmoid(Many a) { return sigmoid(a.v); }
};

using Floats = Many<F32x4>;

// One double or 64-bit integer. Integers wrap, and dividing one by zero gives 0.
template <class T>
struct One {
  static constexpr int kCount = 1;
  static constexpr bool kReal = std::is_floating_point_v<T>;
  static constexpr T kHighest = kReal ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
  static constexpr T kLowest = kReal ? -kHighest : std::numeric_limits<T>::min();
  using Wrapping = std::conditional_t<kReal, T, uint64_t>;
  T v;

  One() = default;
  template <class From>
  One(From value) {
    if constexpr (std::is_floating_point_v<From> && !kReal) {
      v = saturated<T>(value);
    } else {
      v = static_cast<T>(value);
    }
  }

  friend One operator+(One a, One b) { return Wrapping(a.v) + Wrapping(b.v); }
  friend One operator-(One a, One b) { return Wrapping(a.v) - Wrapping(b.v); }
  friend One operator*(One a, One b) { return Wrapping(a.v) * Wrapping(b.v); }
  friend One operator/(One a, One b) {
    if (!kReal && b.v == 0) return 0;
    if (!kReal && std::is_signed_v<T> && b.v == T(-1)) return -a;  // the lowest value would trap
    return a.v / b.v;
  }
  friend One operator-(One a) { return -Wrapping(a.v); }
  friend bool operator<(One a, One b) { return a.v < b.v; }
  friend bool operator<=(One a, One b) { return a.v <= b.v; }
  friend bool operator==(One a, One b) { return a.v == b.v; }
  friend One select(bool mask, One yes, One no) { return mask ? yes : no; }
  friend One fma(One sum, One a, One b) { return sum + a * b; }
  friend One min(One a, One b) { return b < a || b != b ? b : a; }
  friend One max(One a, One b) { return a < b || b != b ? b : a; }
  friend One abs(One a) { return a <= 0 ? 0 - a : a; }
  friend One reciprocal(One a) { return 1 / a; }
};

using Double = One<double>;

// The lanes' numbers, from 0.
template <class V>
PINEON_INLINE V lane_numbers() {
  if constexpr (V::kCount == 1) {
    return 0;
  } else {
    return F32x4{0, 1, 2, 3};
  }
}

template <class V>
PINEON_INLINE V bounded(V x, std::type_identity_t<V> low, std::type_identity_t<V> high) {
  return min(max(x, low), high);
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
