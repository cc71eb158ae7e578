// What is read at a position outside an axis.
#pragma once
#include <string_view>

#include "pineon/operator.hpp"

namespace pineon {

// NumPy's padding modes; `none` is a promise that nothing lies outside.
enum class Border : uint8_t { none, constant, edge, reflect, symmetric, wrap };

inline Border border_named(std::string_view name) {
  constexpr std::string_view kNames[] = {"none", "constant", "edge", "reflect", "symmetric", "wrap"};
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  require(found != std::end(kNames), "unknown border");
  return static_cast<Border>(found - kNames);
}

// The position in [0, size) that stands for `at`, or -1 for the constant. Only a constant border takes an empty axis.
inline Index inside(Border border, Index at, Index size) {
  if (at >= 0 && at < size) return at;
  if (border <= Border::constant) return -1;
  if (border == Border::edge || size == 1) return at < 0 ? 0 : size - 1;
  const Index period = border == Border::wrap ? size : border == Border::reflect ? 2 * size - 2 : 2 * size;
  at %= period;
  if (at < 0) at += period;
  return at < size ? at : period - at - (border == Border::symmetric);
}

// The turns i in [0, count) for which `start + i * step` lies in [0, size); `step` is positive.
inline Range turns_inside(Index start, Index step, Index count, Index size) {
  const auto first_from = [=](Index at) {
    return at <= start ? 0 : std::min(count, step == 1 ? at - start : (at - start - 1) / step + 1);
  };
  return {first_from(0), first_from(size)};
}

}  // namespace pineon
