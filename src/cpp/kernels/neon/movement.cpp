// Transposes and channel shuffles of 1-, 2- and 4-byte elements, for any core. Eight-byte ones gain nothing from NEON.
// A square tile is as wide as one register, so it takes at most 16 of them. The last tile or vector of a row steps
// back to overlap its neighbour, so there are no tails.
#include <arm_neon.h>

#include "kernels/elementary_moves.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// A register of `kWidth` bytes that holds elements of `kSize`.
template <Index kSize, Index kWidth>
struct Lanes;

#define PINEON_LANES(bits, lanes, q)                                                                          \
  template <>                                                                                                 \
  struct Lanes<bits / 8, bits / 8 * lanes> {                                                                  \
    static constexpr Index kBytes = bits / 8, kCount = lanes;                                                 \
    using Element = uint##bits##_t;                                                                           \
    using Vector = uint##bits##x##lanes##_t;                                                                  \
    static Vector load(const std::byte* p) { return vld1##q##_u##bits(reinterpret_cast<const Element*>(p)); } \
    static void store(std::byte* p, Vector v) { vst1##q##_u##bits(reinterpret_cast<Element*>(p), v); }        \
    static auto zip(Vector a, Vector b) { return vzip##q##_u##bits(a, b); }                                   \
    static auto unzip(Vector a, Vector b) { return vuzp##q##_u##bits(a, b); }                                 \
    static Vector rotate(Vector v) { return vext##q##_u##bits(v, v, 1); }                                     \
    template <int kWays>                                                                                      \
    static auto load_woven(const std::byte* bytes) {                                                          \
      const auto* p = reinterpret_cast<const Element*>(bytes);                                                \
      if constexpr (kWays == 2) return vld2##q##_u##bits(p);                                                  \
      if constexpr (kWays == 3) return vld3##q##_u##bits(p);                                                  \
      if constexpr (kWays == 4) return vld4##q##_u##bits(p);                                                  \
    }                                                                                                         \
    template <int kWays>                                                                                      \
    static void store_woven(std::byte* bytes, const Vector* v) {                                              \
      auto* p = reinterpret_cast<Element*>(bytes);                                                            \
      if constexpr (kWays == 2) vst2##q##_u##bits(p, {v[0], v[1]});                                           \
      if constexpr (kWays == 3) vst3##q##_u##bits(p, {v[0], v[1], v[2]});                                     \
      if constexpr (kWays == 4) vst4##q##_u##bits(p, {v[0], v[1], v[2], v[3]});                               \
    }                                                                                                         \
  }

PINEON_LANES(8, 16, q);
PINEON_LANES(16, 8, q);
PINEON_LANES(32, 4, q);
PINEON_LANES(8, 8, );
PINEON_LANES(16, 4, );
PINEON_LANES(32, 2, );

// Calls `body` at 0, kStep, ... and last at `count - kStep`, which is not negative.
template <Index kStep, class Body>
[[gnu::always_inline]] inline void cover(Index count, Body body) {
  const Index last = count - kStep;
  for (Index at = 0; at < last; at += kStep) body(at);
  body(last);
}

constexpr Index kLookAheadBytes = 256;

// A transpose reads more rows at once than the hardware's prefetcher follows: two, on the Cortex-A53.
template <class L>
[[gnu::always_inline]] inline auto load_looking_ahead(const std::byte* row) {
  asm("" : "+r"(row));  // one address for both instructions, where the compiler would keep two
  __builtin_prefetch(row + kLookAheadBytes);
  return L::load(row);
}

// Each round is a perfect shuffle of the rows, and log2(N) of them make a transpose.
template <class L, bool kLookAhead>
[[gnu::always_inline]] inline void transpose_tile(SourceRows x, TargetRows y) {
  constexpr Index N = L::kCount;
  typename L::Vector v[N], next[N];
#pragma GCC unroll 16
  for (Index r = 0; r < N; ++r) v[r] = kLookAhead ? load_looking_ahead<L>(x[r]) : L::load(x[r]);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(N); ++round) {
#pragma GCC unroll 8
    for (Index r = 0; r < N / 2; ++r) {
      const auto pair = L::zip(v[r], v[r + N / 2]);
      next[2 * r] = pair.val[0], next[2 * r + 1] = pair.val[1];
    }
#pragma GCC unroll 16
    for (Index r = 0; r < N; ++r) v[r] = next[r];
  }
#pragma GCC unroll 16
  for (Index c = 0; c < N; ++c) L::store(y[c], v[c]);
}

// The side whose rows lie far apart is walked along its rows, a few at a time, so each of its cache lines is touched
// once and the prefetcher can follow. The other side is revisited, in blocks that stay in the first cache.
template <class L>
void transpose_tiles(SourceRows x, TargetRows y, Index rows, Index columns) {
  constexpr Index N = L::kCount, kBytes = L::kBytes, kBlock = 128;
  const bool along_x = std::abs(x.stride) >= y.stride;
  const Index length = along_x ? columns : rows, depth = along_x ? rows : columns;
  const Index x_along = along_x ? kBytes : x.stride, x_deeper = along_x ? x.stride : kBytes;
  const Index y_along = along_x ? y.stride : kBytes, y_deeper = along_x ? kBytes : y.stride;
  for (Index begin = 0; begin < length; begin += kBlock) {
    const Index end = std::min(length, begin + kBlock);
    for (Index next_d = 0; next_d < depth; next_d += N) {
      const Index d = std::min(next_d, depth - N);
      for (Index next = begin; next < end; next += N) {
        const Index at = std::min(next, length - N);
        const SourceRows from{x.first + d * x_deeper + at * x_along, x.stride};
        const TargetRows to{y.first + d * y_deeper + at * y_along, y.stride};
        along_x ? transpose_tile<L, true>(from, to) : transpose_tile<L, false>(from, to);
      }
    }
  }
}

// Planes to dense pixels of `kWays` channels.
template <class L, int kWays>
void weave(SourceRows x, std::byte* y, Index columns) {
  cover<L::kCount>(columns, [=](Index c) {
    typename L::Vector planes[kWays];
    const bool goes_on = (columns - c) * L::kBytes > kLookAheadBytes;  // past a strip's end lie another thread's
#pragma GCC unroll 4
    for (int r = 0; r < kWays; ++r)
      planes[r] = goes_on ? load_looking_ahead<L>(x[r] + c * L::kBytes) : L::load(x[r] + c * L::kBytes);
    L::template store_woven<kWays>(y + c * kWays * L::kBytes, planes);
  });
}

template <class L, int kWays>
void unweave(const std::byte* x, TargetRows y, Index rows) {
  cover<L::kCount>(rows, [=](Index r) {
    const auto planes = L::template load_woven<kWays>(x + r * kWays * L::kBytes);
#pragma GCC unroll 4
    for (int c = 0; c < kWays; ++c) L::store(y[c] + r * L::kBytes, planes.val[c]);
  });
}

template <Index kBytes>
void transpose(SourceRows x, TargetRows y, Index rows, Index columns) {
  using Full = Lanes<kBytes, 16>;
  using Half = Lanes<kBytes, 8>;
  if (columns >= Full::kCount && y.stride == rows * kBytes) {
    if (rows == 2) return weave<Full, 2>(x, y.first, columns);
    if (rows == 3) return weave<Full, 3>(x, y.first, columns);
    if (rows == 4) return weave<Full, 4>(x, y.first, columns);
  }
  if (rows >= Full::kCount && x.stride == columns * kBytes) {
    if (columns == 2) return unweave<Full, 2>(x.first, y, rows);
    if (columns == 3) return unweave<Full, 3>(x.first, y, rows);
    if (columns == 4) return unweave<Full, 4>(x.first, y, rows);
  }
  const Index side = std::min(rows, columns);
  if (side >= Full::kCount) return transpose_tiles<Full>(x, y, rows, columns);
  if (side >= Half::kCount) return transpose_tiles<Half>(x, y, rows, columns);
  transpose_elements<kBytes>(x, y, rows, columns);
}

template <class L>
void interleave_vectors(SourceRows a, SourceRows b, TargetRows y, Index rows, Index count) {
  for (Index r = 0; r < rows; ++r) {
    cover<L::kCount>(count, [=](Index i) {
      const auto pair = L::zip(L::load(a[r] + i * L::kBytes), L::load(b[r] + i * L::kBytes));
      L::store(y[r] + 2 * i * L::kBytes, pair.val[0]);
      L::store(y[r] + (2 * i + L::kCount) * L::kBytes, pair.val[1]);
    });
  }
}

template <Index kBytes>
void interleave(SourceRows a, SourceRows b, TargetRows y, Index rows, Index count) {
  if (count * kBytes >= 16) return interleave_vectors<Lanes<kBytes, 16>>(a, b, y, rows, count);
  if (count * kBytes >= 8) return interleave_vectors<Lanes<kBytes, 8>>(a, b, y, rows, count);
  interleave_elements<kBytes>(a, b, y, rows, count);
}

template <Index kBytes>
void every_other(SourceRows a, SourceRows b, TargetRows y, Index rows, Index count) {
  using L = Lanes<kBytes, 16>;
  if (count < L::kCount) return every_other_element<kBytes>(a, b, y, rows, count);
  const Index last = count - L::kCount;
  for (Index r = 0; r < rows; ++r) {
    for (Index i = 0; i < last; i += L::kCount) {
      const std::byte* from = a[r] + 2 * i * kBytes;
      L::store(y[r] + i * kBytes, L::unzip(load_looking_ahead<L>(from), L::load(from + 16)).val[0]);
    }
    // The element after the last wanted one may not exist, so the last load starts one early.
    const std::byte* from = a[r] + 2 * last * kBytes;
    L::store(y[r] + last * kBytes, L::unzip(L::load(from), L::rotate(L::load(from + 16 - kBytes))).val[0]);
  }
}

constexpr TransposeKernel kTransposes[] = {
    {{TransposeKernel::kFamily, "16x16", Isa::neon, DType::u8}, transpose<1>},
    {{TransposeKernel::kFamily, "8x8", Isa::neon, DType::u16}, transpose<2>},
    {{TransposeKernel::kFamily, "4x4", Isa::neon, DType::u32}, transpose<4>},
};
constexpr ShuffleKernel kShuffles[] = {
    {{ShuffleKernel::kFamily, "interleave", Isa::neon, DType::u8}, interleave<1>},
    {{ShuffleKernel::kFamily, "interleave", Isa::neon, DType::u16}, interleave<2>},
    {{ShuffleKernel::kFamily, "interleave", Isa::neon, DType::u32}, interleave<4>},
    {{ShuffleKernel::kFamily, "every_other", Isa::neon, DType::u8}, every_other<1>},
    {{ShuffleKernel::kFamily, "every_other", Isa::neon, DType::u16}, every_other<2>},
    {{ShuffleKernel::kFamily, "every_other", Isa::neon, DType::u32}, every_other<4>},
};
PINEON_KERNELS(kTransposes);
PINEON_KERNELS(kShuffles);

}  // namespace
}  // namespace pineon::PINEON_TARGET
