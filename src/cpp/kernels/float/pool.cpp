// Pooling. The tile is one pixel by four vectors of channels: 4 accumulators (8 for sums of fp16) and 4 loaded vectors.
// The usual tap counts are unrolled, with their pointers in registers. It is bound by loads on every core.
#include "pineon/kernels/pool.hpp"

#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// A reducer reads and writes the first `count` of its lanes; a full count is a constant, and costs no test.
struct FloatMax {
  using In = Float;
  using Out = Float;
  static constexpr int lanes = kLanes;
  PINEON_INLINE static Vec read(const In* from, Index count) { return load_part(from, count); }
  PINEON_INLINE static Vec combine(Vec a, Vec b) { return max(a, b); }
  PINEON_INLINE static void write(Out* to, Vec v, Index count, float) { store_part(to, v, count); }
};

template <class From, class To>
struct FloatSum {
  using In = From;
  using Out = To;
  static constexpr int lanes = kLanes;

  PINEON_INLINE static Wide read(const In* from, Index count) {
    if constexpr (std::is_same_v<In, Float>) {
      return widen(load_part(from, count));
    } else {
      return {{load_part(from, count), count > 4 ? load_part(from + 4, count - 4) : splat32(0)}};
    }
  }
  PINEON_INLINE static Wide combine(Wide a, Wide b) {
    unroll<kWideParts>([&](auto n) PINEON_INLINE_LAMBDA { a.part[n] = add(a.part[n], b.part[n]); });
    return a;
  }
  PINEON_INLINE static void write(Out* to, Wide sum, Index count, float scale) {
    if constexpr (std::is_same_v<Out, Float>) {
      unroll<kWideParts>([&](auto n) PINEON_INLINE_LAMBDA { sum.part[n] = mul(sum.part[n], splat32(scale)); });
      store_part(to, narrow(sum), count);
    } else {  // a partial sum, which is not scaled
      store_part(to, sum.part[0], count);
      if (count > 4) store_part(to + 4, sum.part[kWideParts - 1], count - 4);
    }
  }
};

// Lanes do not interact, so a short run is held as two pieces that overlap.
template <class Byte>
struct ByteMax {
  using In = Byte;
  using Out = Byte;
  static constexpr int lanes = 16;
  using Bytes [[gnu::vector_size(16)]] = Byte;

  template <class Piece>
  PINEON_INLINE static Bytes read_ends(const In* from, Index count) {
    using Pieces [[gnu::vector_size(16)]] = Piece;
    Piece first, last;
    std::memcpy(&first, from, sizeof first);
    std::memcpy(&last, from + count - sizeof last, sizeof last);
    return Bytes(Pieces{first, last});
  }
  template <class Piece>
  PINEON_INLINE static void write_ends(Out* to, Bytes v, Index count) {
    using Pieces [[gnu::vector_size(16)]] = Piece;
    const Piece first = Pieces(v)[0], last = Pieces(v)[1];
    std::memcpy(to, &first, sizeof first);
    std::memcpy(to + count - sizeof last, &last, sizeof last);
  }

  PINEON_INLINE static Bytes read(const In* from, Index count) {
    if (count < 2) return Bytes{*from};
    if (count < 4) return read_ends<uint16_t>(from, count);
    if (count < 8) return read_ends<uint32_t>(from, count);
    if (count < 16) return read_ends<uint64_t>(from, count);
    Bytes v;
    std::memcpy(&v, from, sizeof v);
    return v;
  }
  PINEON_INLINE static Bytes combine(Bytes a, Bytes b) { return a < b ? b : a; }
  PINEON_INLINE static void write(Out* to, Bytes v, Index count, float) {
    if (count < 2) return void(*to = v[0]);
    if (count < 4) return write_ends<uint16_t>(to, v, count);
    if (count < 8) return write_ends<uint32_t>(to, v, count);
    if (count < 16) return write_ends<uint64_t>(to, v, count);
    std::memcpy(to, &v, sizeof v);
  }
};

// Taps that take turns within a row defeat the cores' stride prefetchers, so the image is prefetched in software.
constexpr int kBytesAhead = 1024;
enum class Source { image, scratch };

// `Taps` is 0 where the count is known only at run time. Runs of less than a vector take that path too.
template <class Reducer, int Taps, Source From>
[[gnu::noinline]] void pool_taps(const PoolRun& given) {
  using In = typename Reducer::In;
  constexpr Index lanes = Reducer::lanes;
  const PoolRun run = given;  // a copy, which the stores cannot be thought to change
  const std::byte* held[Taps + 1];
  unroll<Taps>([&](auto t) PINEON_INLINE_LAMBDA { held[t] = run.taps[t]; });

  auto* out = reinterpret_cast<typename Reducer::Out*>(run.output);
  for (Index x = 0, offset = 0; x < run.pixels; ++x, offset += run.input_step, out = advance(out, run.output_step)) {
    const auto tile = [&](auto vectors, Index c, Index count) PINEON_INLINE_LAMBDA {
      constexpr int kVectors = decltype(vectors)::value;
      const Index at = offset + c * sizeof(In);
      decltype(Reducer::read(nullptr, 0)) result[kVectors], next[kVectors];
      const auto read = [&](auto* into, const std::byte* tap, bool ahead) PINEON_INLINE_LAMBDA {
        const auto* from = reinterpret_cast<const In*>(tap + at);
        unroll<kVectors>([&](auto v) PINEON_INLINE_LAMBDA { into[v] = Reducer::read(from + v * lanes, count); });
        if (From == Source::image && kVectors > 1 && ahead) prefetch<kBytesAhead>(from);
      };
      const auto take = [&](const std::byte* tap, bool ahead) PINEON_INLINE_LAMBDA {
        read(next, tap, ahead);
        unroll<kVectors>([&](auto v) PINEON_INLINE_LAMBDA { result[v] = Reducer::combine(result[v], next[v]); });
      };
      if constexpr (Taps > 0) {
        // The first column of a 3x3 window is the second or third of the window before.
        read(result, held[0], Taps != 9);
        unroll<Taps - 1>([&](auto t) PINEON_INLINE_LAMBDA { take(held[t + 1], Taps != 9 || (t + 1) % 3); });
      } else {
        read(result, run.taps[0], true);
        for (Index t = 1; t < run.tap_count; ++t) take(run.taps[t], true);
      }
      unroll<kVectors>([&](auto v)
                           PINEON_INLINE_LAMBDA { Reducer::write(out + c + v * lanes, result[v], count, run.scale); });
    };

    if (Taps == 0 && run.channels < lanes) {
      tile(std::integral_constant<int, 1>(), 0, run.channels);
      continue;
    }
    Index c = 0;
    for (; c + 4 * lanes <= run.channels; c += 4 * lanes) tile(std::integral_constant<int, 4>(), c, lanes);
    if (c + 2 * lanes <= run.channels) tile(std::integral_constant<int, 2>(), c, lanes), c += 2 * lanes;
    // The last vector steps back over channels already done, and writes the same values again.
    for (; c < run.channels; c += lanes)
      tile(std::integral_constant<int, 1>(), std::min(c, run.channels - lanes), lanes);
  }
}

template <class Reducer, Source From = Source::image>
void pool(const PoolRun& run) {
  const Index taps = run.channels < Reducer::lanes || kIsa == Isa::scalar ? 0 : run.tap_count;
  if (taps == 3) return pool_taps<Reducer, 3, From>(run);
  if (taps == 5) return pool_taps<Reducer, 5, From>(run);
  if constexpr (From == Source::image) {
    if (taps == 4) return pool_taps<Reducer, 4, From>(run);
    if (taps == 9) return pool_taps<Reducer, 9, From>(run);
  }
  pool_taps<Reducer, 0, From>(run);
}

template <class Reducer>
constexpr PoolKernel max_row(DType dtype) {
  return {{PoolKernel::kFamily, "max", kIsa, dtype},
          Reducer::lanes,
          dtype,
          pool<Reducer>,
          pool<Reducer>,
          pool<Reducer, Source::scratch>};
}

constexpr PoolKernel pool_kernels[] = {
    max_row<FloatMax>(kFloat),
    {{PoolKernel::kFamily, "sum", kIsa, kFloat},
     kLanes,
     DType::f32,
     pool<FloatSum<Float, Float>>,
     pool<FloatSum<Float, float>>,
     pool<FloatSum<float, Float>, Source::scratch>},
#if !defined(PINEON_TARGET_NEON_FP16)
    max_row<ByteMax<int8_t>>(DType::i8),
    max_row<ByteMax<uint8_t>>(DType::u8),
#endif
};
PINEON_KERNELS(pool_kernels);

}  // namespace
}  // namespace pineon::PINEON_TARGET
