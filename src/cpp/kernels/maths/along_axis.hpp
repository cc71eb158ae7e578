// The algorithms that work along an axis, in sets by the dtypes that have them.
#pragma once
#include "kernels/maths/walk.hpp"

#include "kernels/maths/elementary.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <bool reduces, bool weighted = false>
struct Algorithm {
  static constexpr bool kReduces = reduces, kWeighted = weighted;
};

constexpr auto kItself = [](auto x, At) { return x; };
constexpr auto kMagnitude = [](auto x, At) { return abs(x); };
constexpr auto kSquare = [](auto x, At) { return x * x; };

template <class Each>
PINEON_INLINE Each for_each_group(Each each, auto function) {
  unroll<std::tuple_size_v<Each>>([&](auto u) { each[u] = function(each[u]); });
  return each;
}

// The parameter is a divisor.
template <class Join, auto kTerm = kItself>
struct Reduce : Algorithm<true> {
  static void run(const auto& w) {
    auto totals = w.template pass<Join, Pass::read, kFetching>(kTerm);
    const double divisor = w.slab.parameters[0];
    if (divisor != 1) totals = for_each_group(totals, [&](auto total) { return total / divisor; });
    w.put(totals);
  }
};

// Finds the extreme, and then the least key among the elements that equal it or are NaN. A key is the position, from
// the end if the parameter asks for the last. Keys are floats in the float kernels, exact up to 2^24.
template <class Extreme>
struct Position : Algorithm<true> {
  template <class W>
  static void run(const W& w) {
    using Value = typename W::Value;
    const auto extreme = w.template pass<Extreme>(kItself);
    const bool last = w.slab.parameters[0] != 0;
    const Value none = w.slab.extent, end = none - 1, step = last ? -Value(W::kAdvance) : Value(W::kAdvance);
    const auto key_of = [&](Value position) { return last ? end - position : position; };
    Value key = key_of(w.first_positions());
    const auto keys = w.template pass<Smallest, Pass::read, kFetching>([&](Value x, At at) {
      const Value found = select(x == x, select(x == extreme[at.group], key, none), key);
      if (at.group == W::kGroups - 1) key = key + step;
      return found;
    });
    w.put(for_each_group(keys, key_of));
  }
};

struct Softmax : Algorithm<false> {
  static void run(const auto& w) {
    const auto top = w.template pass<Largest>(kItself);
    const auto sums =
        w.template pass<Sum, Pass::write, kFetching>([&](auto x, At at) { return exp(x - top[at.group]); });
    const auto scale = for_each_group(sums, [](auto sum) { return reciprocal(sum); });
    w.template pass<Sum, Pass::rewrite>([&](auto y, At at) { return y * scale[at.group]; });
  }
};

// The largest term, which is 1, stays out of the sum, so that a probability near 1 keeps its digits.
struct LogSoftmax : Algorithm<false> {
  template <class W>
  static void run(const W& w) {
    using Value = typename W::Value;
    const auto top = w.template pass<Largest>(kItself);
    const auto ties = w.template pass<Sum>([&](Value x, At at) { return select(x == top[at.group], Value(1), 0); });
    auto shift = w.template pass<Sum, Pass::read, kFetching>([&](Value x, At at) {
      const Value below = x - top[at.group];
      return select(below == 0, Value(0), exp(below));
    });
    unroll<W::kGroups>([&](auto u) { shift[u] = log1p(shift[u] + (ties[u] - 1)); });
    w.template pass<Sum, Pass::write>([&](auto x, At at) { return x - top[at.group] - shift[at.group]; });
  }
};

// The parameters are epsilon, and whether to take the mean away.
struct LayerNorm : Algorithm<false, true> {
  template <class W>
  static void run(const W& w) {
    using Value = typename W::Value;
    const Value count = w.slab.extent, epsilon = w.slab.parameters[0];
    typename W::Each mean{};
    if (w.slab.parameters[1] != 0)
      mean = for_each_group(w.template pass<Sum>(kItself), [&](Value sum) { return sum / count; });
    const auto squares = w.template pass<Sum>([&](Value x, At at) { return kSquare(x - mean[at.group], at); });
    const auto gain = for_each_group(squares, [&](Value sum) { return 1 / sqrt(sum / count + epsilon); });
    w.template pass<Sum, Pass::write, kFetching>([&](Value x, At at) {
      return fma(w.weight(w.slab.bias, at), (x - mean[at.group]) * gain[at.group], w.weight(w.slab.scale, at));
    });
  }
};

struct LogSumExp : Largest {
  static auto join(auto a, auto b) {
    const auto top = max(a, b);
    return select(abs(top) < kInfinity, top + log1p(exp(min(a, b) - top)), top);
  }
};

// The parameters say whether to run backwards, and whether to leave each element out of its own total.
template <class Join>
struct Cumulative : Algorithm<false> {
  template <class W>
  static void run(W w) {
    using Value = typename W::Value;
    Slab& slab = w.slab;
    if (slab.parameters[0] != 0) {
      slab.x += (slab.extent - 1) * slab.x_stride, slab.x_stride = -slab.x_stride;
      slab.y += (slab.extent - 1) * slab.y_stride, slab.y_stride = -slab.y_stride;
    }
    const bool exclusive = slab.parameters[1] != 0;
    auto totals = for_each_group(typename W::Each{}, [](Value) { return Join::template start<Value>(); });
    w.template pass<Sum, Pass::write>([&](Value x, At at) {
      const Value before = std::exchange(totals[at.group], Join::join(totals[at.group], x));
      return exclusive ? before : totals[at.group];
    });
  }
};

// Each step needs the one before, so a line is a single column.
template <class Join, class A>
void cumulative_lines(const Slab& whole) {
  Slab column = whole;
  column.count = 1;
  column.x_stride = column.y_stride = sizeof(typename A::Element);
  for (Index line = 0; line < whole.count; ++line, column.x += whole.x_stride, column.y += whole.y_stride)
    run_columns<Cumulative<Join>, A, A>(column);
}

template <class Join, class A>
constexpr AxisKernel cumulative_row(const char* name, float operations) {
  return axis_row<Cumulative<Join>, A, A>(name, operations, cumulative_lines<Join, A>);
}

// The parameters are how far the window reaches before and after. Each window is a column of the plain reduction.
template <class In>
struct WindowSquareSum : Algorithm<false> {
  using Out = typename In::Accumulator;

  static Index reach(const Slab& slab, int side) {
    return std::clamp<int64_t>(saturated<int64_t>(slab.parameters[side]), 0, slab.extent);
  }
  static void sum_at(const Slab& slab, Index at) {
    const Index begin = std::max<Index>(0, at - reach(slab, 0)), end = std::min(slab.extent, at + reach(slab, 1) + 1);
    Slab window = slab;
    window.x += begin * slab.x_stride, window.y += at * slab.y_stride;
    window.extent = end - begin, window.parameters[0] = 1;
    run_columns<Reduce<Sum, kSquare>, In, Out>(window);
  }
  static void columns(const Slab& slab) {
    for (Index at = 0; at < slab.extent; ++at) sum_at(slab, at);
  }
  // The whole windows of a line lie side by side, each starting one element further on.
  static void lines(const Slab& whole) {
    const Index first_whole = reach(whole, 0), whole_windows = whole.extent - first_whole - reach(whole, 1);
    Slab line = whole;
    line.x_stride = sizeof(typename In::Element), line.y_stride = sizeof(typename Out::Element);
    for (Index n = 0; n < whole.count; ++n, line.x += whole.x_stride, line.y += whole.y_stride)
      for (Index at = 0; at < whole.extent; at += line.count) {
        line.count = at == first_whole ? std::max<Index>(whole_windows, 1) : 1;
        sum_at(line, at);
      }
  }
};

template <class A, class Wide = typename A::Accumulator>
constexpr std::array kReductions = {
    axis_row<Reduce<Sum>, A, Wide>("sum", 2),
    axis_row<Reduce<Sum, kMagnitude>, A, Wide>("sum_abs", 3),
    axis_row<Reduce<Sum, kSquare>, A, Wide>("sum_square", 3),
    axis_row<Reduce<Product>, A, Wide>("product", 2),
    axis_row<Reduce<Largest>, A, Wide>("max", 2),
    axis_row<Reduce<Smallest>, A, Wide>("min", 2),
    cumulative_row<Sum, A>("cumulative_sum", 6),
    cumulative_row<Product, A>("cumulative_product", 6),
};

template <class A, class Positions>
constexpr std::array kPositions = {
    axis_row<Position<Largest>, A, Positions>("argmax", 9),
    axis_row<Position<Smallest>, A, Positions>("argmin", 9),
};

template <class A, class Window = WindowSquareSum<A>>
constexpr std::array kForFloats = {
    axis_row<Softmax, A, A>("softmax", 24),
    axis_row<LogSoftmax, A, A>("log_softmax", 24),
    axis_row<LayerNorm, A, A>("layer_norm", 14),
    cumulative_row<LogSumExp, A>("cumulative_log_sum_exp", 70),
    axis_row<Window, A, typename Window::Out>("window_square_sum", 16, Window::lines, Window::columns),
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
