// The loops around every kernel that works along an axis.
//
// An algorithm is a few passes over some sequences, and is written once for two walkers: `Line` has one sequence
// along its vectors, and `Columns` has one in each lane. A pass calls `function(x, at)` on each vector in order. What
// it knows about the sequences is an `Each`, indexed by `at.group`.
#pragma once
#include "kernels/maths/access.hpp"

#include "pineon/kernels/axis.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// Sums are taken in chunks of this many steps, so that a long one loses little.
constexpr Index kChunk = 256;

struct Sum {
  template <class V>
  static V start() {
    return 0;
  }
  static auto join(auto a, auto b) { return a + b; }
};
struct Product {
  template <class V>
  static V start() {
    return 1;
  }
  static auto join(auto a, auto b) { return a * b; }
};
struct Largest {
  template <class V>
  static V start() {
    return V::kLowest;
  }
  static auto join(auto a, auto b) { return max(a, b); }
};
struct Smallest {
  template <class V>
  static V start() {
    return V::kHighest;
  }
  static auto join(auto a, auto b) { return min(a, b); }
};

struct At {
  int group;
  Index position, count;
};

enum class Pass {
  read,     // from x
  write,    // from x, storing the function's values in y
  rewrite,  // from y to y
};

// An algorithm fetches what comes next during its slowest pass, since the hardware follows neither many columns nor
// reads that come in bursts.
constexpr bool kFetching = true;
constexpr Index kLinesAheadBytes = 2048, kCacheLineBytes = 64;

PINEON_INLINE void fetch_two(const std::byte* from) {
  __builtin_prefetch(from);
  __builtin_prefetch(from + kCacheLineBytes);
}

template <class Access>
PINEON_INLINE auto load_at(const std::byte* data, Index element, Index count) {
  return Access::load(reinterpret_cast<const typename Access::Element*>(data) + element, count);
}
template <class Access>
PINEON_INLINE void store_at(std::byte* data, Index element, typename Access::Value value, Index count) {
  Access::store(reinterpret_cast<typename Access::Element*>(data) + element, value, count);
}

template <class In, class Out>
struct Walker {
  using Value = typename In::Value;
  using Accumulator = typename In::Accumulator;
  static constexpr Index kWidth = Value::kCount;
  Slab slab;

  // All loads come before all stores, which leaves the compiler free to interleave the vectors.
  template <class Join, Pass kPass, int kVectors>
  static void step(const std::byte* x, std::byte* y, Index first, Index count, Value* totals, auto function) {
    Value values[kVectors];
    unroll<kVectors>([&](auto u) {
      const Index element = first + u * kWidth;
      values[u] =
          function(kPass == Pass::rewrite ? load_at<Out>(y, element, count) : load_at<In>(x, element, count), u);
    });
    unroll<kVectors>([&](auto u) {
      if constexpr (kPass != Pass::read) store_at<Out>(y, first + u * kWidth, values[u], count);
      totals[u] = Join::join(totals[u], values[u]);
    });
  }
};

template <class In, class Out>
struct Line : Walker<In, Out> {
  using Base = Walker<In, Out>;
  using Base::kWidth, Base::slab;
  using typename Base::Value;
  static constexpr int kGroups = 1, kUnroll = kWidth > 1 ? 4 : 1;
  static constexpr Index kAdvance = kWidth;  // along the sequence, from one call to the next
  using Each = std::array<Value, kGroups>;

  static Value first_positions() { return lane_numbers<Value>(); }
  static Value weight(const std::byte* weights, At at) {
    return load_at<typename Base::Accumulator>(weights, at.position, at.count);
  }
  void put(const Each& result) const { store_at<Out>(slab.y, 0, result[0], 1); }

  template <class Join, Pass kPass = Pass::read, bool kFetch = false>
  Each pass(auto function) const {
    constexpr Index kStep = kUnroll * kWidth;
    const Value start = Join::template start<Value>();
    Value total = start;
    Index at = 0;
    while (slab.extent - at >= kStep) {
      Value chunk[kUnroll];
      unroll<kUnroll>([&](auto u) { chunk[u] = start; });
      for (const Index last = std::min(slab.extent, at + kChunk * kStep) - kStep; at <= last; at += kStep)
        Base::template step<Join, kPass, kUnroll>(slab.x, slab.y, at, kWidth, chunk, [&](Value x, int u) {
          if (kFetch && u == 0) __builtin_prefetch(slab.x + at * sizeof(typename In::Element) + kLinesAheadBytes);
          return function(x, At{0, at + u * kWidth, kWidth});
        });
      unroll<kUnroll>([&](auto u) { total = Join::join(total, chunk[u]); });
    }
    if constexpr (kWidth > 1) {
      for (; at < slab.extent; at += kWidth) {
        const Index left = slab.extent - at;
        const auto inside = lane_numbers<Value>() < static_cast<double>(left);
        Base::template step<Join, kPass, 1>(slab.x, slab.y, at, left, &total, [&](Value x, int) {
          return select(inside, function(x, At{0, at, left}), start);
        });
      }
      total = Join::join(total, Value(__builtin_shufflevector(total.v, total.v, 1, 0, 3, 2)));
      total = Join::join(total, Value(__builtin_shufflevector(total.v, total.v, 2, 3, 0, 1)));
    }
    return {total};
  }
};

// Several whole vectors of columns, or `slab.count` columns in one vector.
template <class In, class Out, int kVectors>
struct Columns : Walker<In, Out> {
  using Base = Walker<In, Out>;
  using Base::kWidth, Base::slab;
  using typename Base::Value;
  static constexpr int kGroups = kVectors;
  static constexpr Index kAdvance = 1;
  using Each = std::array<Value, kGroups>;

  Index count() const { return kVectors > 1 ? kWidth : slab.count; }
  static Value first_positions() { return 0; }
  static Value weight(const std::byte* weights, At at) {
    return reinterpret_cast<const typename Base::Accumulator::Element*>(weights)[at.position];
  }
  void put(const Each& result) const {
    unroll<kGroups>([&](auto u) { store_at<Out>(slab.y, u * kWidth, result[u], count()); });
  }

  template <class Join, Pass kPass = Pass::read, bool kFetch = false>
  Each pass(auto function) const {
    Each totals, chunk;
    unroll<kGroups>([&](auto u) { totals[u] = Join::template start<Value>(); });
    const std::byte* x = slab.x;
    std::byte* y = slab.y;
    for (Index at = 0; at < slab.extent;) {
      unroll<kGroups>([&](auto u) { chunk[u] = Join::template start<Value>(); });
      for (const Index end = std::min(slab.extent, at + kChunk); at < end; ++at) {
        Base::template step<Join, kPass, kGroups>(x, y, 0, count(), chunk.data(),
                                                  [&](Value value, int u) { return function(value, At{u, at, 1}); });
        if constexpr (kFetch) fetch_two(x + kCacheLineBytes);
        x += slab.x_stride;
        if constexpr (kPass != Pass::read) y += slab.y_stride;
      }
      unroll<kGroups>([&](auto u) { totals[u] = Join::join(totals[u], chunk[u]); });
    }
    return totals;
  }
};

// `Algorithm::run(walker)` does the work.
template <class Algorithm, class In, class Out>
[[gnu::flatten, gnu::noinline]] void run_columns(const Slab& whole) {
  constexpr Index kWidth = In::Value::kCount;
  Slab slab = whole;
  const auto move_on = [&](Index columns) {
    columns = std::min(columns, slab.count);
    slab.x += columns * sizeof(typename In::Element);
    slab.y += columns * sizeof(typename Out::Element);
    slab.count -= columns;
  };
  if constexpr (kWidth > 1) {
    for (; slab.count >= 4 * kWidth; move_on(4 * kWidth)) Algorithm::run(Columns<In, Out, 4>{{slab}});
  }
  for (; slab.count > 0; move_on(kWidth)) Algorithm::run(Columns<In, Out, 1>{{slab}});
}

// Short lines would leave lanes idle and spend their time joining them, so they are turned into columns first.
constexpr Index kShortLine = 32, kTurnedLines = 16;
using Turned = float[kShortLine][kTurnedLines];

PINEON_INLINE void transpose(F32x4 (&v)[4]) {
  const F32x4 a = __builtin_shufflevector(v[0], v[2], 0, 4, 1, 5), b = __builtin_shufflevector(v[0], v[2], 2, 6, 3, 7);
  const F32x4 c = __builtin_shufflevector(v[1], v[3], 0, 4, 1, 5), d = __builtin_shufflevector(v[1], v[3], 2, 6, 3, 7);
  v[0] = __builtin_shufflevector(a, c, 0, 4, 1, 5), v[1] = __builtin_shufflevector(a, c, 2, 6, 3, 7);
  v[2] = __builtin_shufflevector(b, d, 0, 4, 1, 5), v[3] = __builtin_shufflevector(b, d, 2, 6, 3, 7);
}

// Calls `move(offsets, line, at, count)` for blocks of four lines by up to four elements. The last block of a line
// overlaps the one before it, and the last line stands in for any that are missing.
PINEON_INLINE void for_blocks(Index lines, Index extent, Index stride, auto move) {
  for (Index line = 0; line < lines; line += 4) {
    Index offsets[4];
    unroll<4>([&](auto n) { offsets[n] = std::min(line + n, lines - 1) * stride; });
    if (extent < 4) {
      move(offsets, line, 0, extent);
      continue;
    }
    move(offsets, line, 0, 4);
    for (Index at = 4; at < extent; at += 4) move(offsets, line, std::min(at, extent - 4), 4);
  }
}

template <class In>
constexpr bool are_dense_pairs(Index lines, Index extent, Index stride) {
  return extent == 2 && lines == kTurnedLines && stride == 2 * sizeof(typename In::Element);
}

template <class In>
[[gnu::flatten, gnu::noinline]] void turn_in(const std::byte* x, Index lines, Index extent, Index stride, Turned& to) {
  if (are_dense_pairs<In>(lines, extent, stride))
    return unroll<kTurnedLines / 4>([&](auto n) {
      const F32x4 a = load_at<In>(x, 8 * n, 4).v, b = load_at<In>(x, 8 * n + 4, 4).v;
      store(&to[0][4 * n], __builtin_shufflevector(a, b, 0, 2, 4, 6));
      store(&to[1][4 * n], __builtin_shufflevector(a, b, 1, 3, 5, 7));
    });
  for_blocks(lines, extent, stride, [&](const Index* offsets, Index line, Index at, Index count) {
    F32x4 block[4];
    unroll<4>([&](auto n) {
      const std::byte* from = x + offsets[n] + at * sizeof(typename In::Element);
      asm("" : "+r"(from));  // or GCC works out a separate address for the load and for each prefetch
      block[n] = load_at<In>(from, 0, count).v;
      if (at == 0) fetch_two(from + kLinesAheadBytes);
    });
    transpose(block);
    unroll<4>([&](auto n) { store(&to[at + n][line], block[n]); });
  });
}

template <class Out>
[[gnu::flatten, gnu::noinline]] void turn_out(const Turned& from, std::byte* y, Index lines, Index extent,
                                              Index stride) {
  if (extent == 1) {
    if (stride == sizeof(typename Out::Element)) {
      for (Index line = 0; line < lines; line += 4) store_at<Out>(y, line, load(&from[0][line]), lines - line);
    } else {
      for (Index line = 0; line < lines; ++line) store_at<Out>(y + line * stride, 0, load_splat(&from[0][line]), 1);
    }
    return;
  }
  if (are_dense_pairs<Out>(lines, extent, stride))
    return unroll<kTurnedLines / 4>([&](auto n) {
      const F32x4 a = load(&from[0][4 * n]), b = load(&from[1][4 * n]);
      store_at<Out>(y, 8 * n, __builtin_shufflevector(a, b, 0, 4, 1, 5), 4);
      store_at<Out>(y, 8 * n + 4, __builtin_shufflevector(a, b, 2, 6, 3, 7), 4);
    });
  for_blocks(lines, extent, stride, [&](const Index* offsets, Index line, Index at, Index count) {
    F32x4 block[4];
    unroll<4>([&](auto n) { block[n] = load(&from[at + n][line]); });
    transpose(block);
    unroll<4>([&](auto n) { store_at<Out>(y + offsets[n], at, block[n], count); });
  });
}

template <class Algorithm, class In, class Out>
void run_short_lines(const Slab& whole) {
  alignas(64) Turned turned;
  Slab slab = whole;
  slab.x = slab.y = reinterpret_cast<std::byte*>(turned);
  slab.x_stride = slab.y_stride = sizeof turned[0];
  for (Index first = 0; first < whole.count; first += kTurnedLines) {
    const Index lines = std::min(kTurnedLines, whole.count - first);
    slab.count = round_up(lines, 4);
    turn_in<In>(whole.x + first * whole.x_stride, lines, whole.extent, whole.x_stride, turned);
    run_columns<Algorithm, AsFloats<float>, AsFloats<float>>(slab);
    turn_out<Out>(turned, whole.y + first * whole.y_stride, lines, Algorithm::kReduces ? 1 : whole.extent,
                  whole.y_stride);
  }
}

template <class Algorithm, class In, class Out>
[[gnu::flatten]] void run_lines(const Slab& whole) {
  if constexpr (In::Value::kCount > 1) {
    if (whole.extent <= kShortLine) return run_short_lines<Algorithm, In, Out>(whole);
  }
  for (Slab slab = whole; slab.count > 0; --slab.count, slab.x += slab.x_stride, slab.y += slab.y_stride)
    Algorithm::run(Line<In, Out>{{slab}});
}

// `operations` is roughly how many instructions one Value takes.
template <class Algorithm, class In, class Out>
constexpr AxisKernel axis_row(const char* name, float operations, void (*lines)(const Slab&),
                              void (*columns)(const Slab&) = run_columns<Algorithm, In, Out>) {
  return {{AxisKernel::kFamily, name, kIsa, dtype_of<typename In::Element>()},
          lines,
          columns,
          dtype_of<typename Out::Element>(),
          Algorithm::kReduces,
          Algorithm::kWeighted,
          operations / In::Value::kCount};
}

template <class Algorithm, class In, class Out>
constexpr AxisKernel axis_row(const char* name, float operations) {
  return axis_row<Algorithm, In, Out>(name, operations, run_lines<Algorithm, In, Out>);
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
