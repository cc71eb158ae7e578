// The element-wise kernels for booleans, float64 and 64-bit integers. Narrower integers are converted to these.
#include "kernels/maths/functions.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <class T>
One<T> truncated_remainder(One<T> a, One<T> b) {
  if constexpr (One<T>::kReal) {
    return std::fmod(a.v, b.v);
  } else {
    return b == 0 ? 0 : a - a / b * b;
  }
}

template <class V>
bool signs_differ(V remainder, V divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

template <class V>
V floored_remainder(V a, V b) {
  const V remainder = truncated_remainder(a, b);
  if (remainder == 0 && b < 0) return -V(0);
  return signs_differ(remainder, b) ? remainder + b : remainder == 0 ? 0 : remainder;
}

// A negative exponent leaves a fraction, which is truncated.
template <class V>
V whole_power(V base, V exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  V result = 1;
  for (uint64_t bits = exponent.v; bits; bits >>= 1, base = base * base)
    if (bits & 1) result = result * base;
  return result;
}

// Negative places count as too many.
template <class V>
V shifted_right(V x, uint64_t places) {
  return places < 64 ? V(x.v >> places) : V(x < 0 ? -1 : 0);
}

template <class A, class V = typename A::Value>
constexpr std::array kRemainders = {
    map_row<A, 2>("truncated_remainder", 20, [](auto&, V a, V b) { return truncated_remainder(a, b); }),
    map_row<A, 2>("floored_remainder", 24, [](auto&, V a, V b) { return floored_remainder(a, b); }),
};

template <class A, class V = typename A::Value>
constexpr std::array kBitwise = {
    map_row<A, 2>("and", 4, [](auto&, V a, V b) { return V(a.v & b.v); }),
    map_row<A, 2>("or", 4, [](auto&, V a, V b) { return V(a.v | b.v); }),
    map_row<A, 2>("xor", 4, [](auto&, V a, V b) { return V(a.v ^ b.v); }),
    map_row<A, 1>("not", 3, [](auto&, V x) { return V(std::is_same_v<typename A::Element, Bool> ? x.v ^ 1 : ~x.v); }),
};

template <class A, class V = typename A::Value>
constexpr std::array kWhole = {
    map_row<A, 2>("floor_divide", 24,
                  [](auto&, V a, V b) { return a / b - V(signs_differ(truncated_remainder(a, b), b)); }),
    map_row<A, 2>("power", 20, [](auto&, V a, V b) { return whole_power(a, b); }),
    map_row<A, 2>("shift_left", 5, [](auto&, V x, V n) { return V(uint64_t(n.v) < 64 ? uint64_t(x.v) << n.v : 0); }),
    map_row<A, 2>("shift_right", 5, [](auto&, V x, V n) { return shifted_right(x, n.v); }),
};

template <class A>
constexpr auto kNumbers = joined(kArithmetic<A>, kComparisons<A>, kRemainders<A>);
template <class A>
constexpr auto kIntegers = joined(kNumbers<A>, kBitwise<A>, kWhole<A>);

using Doubles = AsOne<double>;
constexpr auto kMapRows = joined(kNumbers<Doubles>, kActivations<Doubles>, kWideFunctions<Doubles>,
                                 kIntegers<AsOne<int64_t>>, kIntegers<AsOne<uint64_t>>, kBitwise<AsOne<Bool, int64_t>>);
PINEON_KERNELS(kMapRows);

// Every dtype widens without loss to one of three, and each of those narrows to every dtype.
template <class Wide, class... T>
constexpr std::array kWidening = {cast_row<AsOne<T, Wide>, AsOne<Wide>>()...};
template <class Wide, class... T>
constexpr std::array kNarrowing = {cast_row<AsOne<Wide>, AsOne<T, Wide>>()...};
template <class Wide>
constexpr auto kToAll = kNarrowing<Wide, float, Float16, double, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t,
                                   int64_t, uint64_t, Bool>;

constexpr auto kCastRows = joined(kWidening<double, float, Float16>,
                                  kWidening<int64_t, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, Bool>,
                                  kToAll<double>, kToAll<int64_t>, kToAll<uint64_t>);
PINEON_KERNELS(kCastRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
