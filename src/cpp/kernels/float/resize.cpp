// The two passes of a separable resize. Sums run from the first tap to the last, and a row's last vector overlaps the
// one before it. Two taps have loops of their own, which hold weights and pointers in registers.
#include "kernels/byte_blocks.hpp"
#include "kernels/gather.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// Calls `body(at, n)` so that runs of n vectors cover `count` elements, at least one vector of them.
template <class Body>
PINEON_INLINE void for_vectors(Index count, Body body) {
  Index at = 0;
  for (; at + 4 * kLanes <= count; at += 4 * kLanes) body(at, std::integral_constant<int, 4>());
  for (; at < count; at += kLanes) body(std::min(at, count - kLanes), std::integral_constant<int, 1>());
}

PINEON_INLINE void weigh_two(const Float* a, const Float* b, Vec a_weight, Vec b_weight, Index count, Float* out) {
  for_vectors(count, [&](Index at, auto vectors) PINEON_INLINE_LAMBDA {
    Vec sum[vectors];
    unroll<vectors>([&](auto n) PINEON_INLINE_LAMBDA { sum[n] = mul(load(a + at + n * kLanes), a_weight); });
    unroll<vectors>([&](auto n) PINEON_INLINE_LAMBDA { sum[n] = fma(sum[n], load(b + at + n * kLanes), b_weight); });
    unroll<vectors>([&](auto n) PINEON_INLINE_LAMBDA { store(out + at + n * kLanes, sum[n]); });
  });
}

// `source(tap)` is where a tap's elements begin.
template <class Source>
PINEON_INLINE void weigh(Source source, const float* weights, Index taps, Index count, Float* out) {
  if (count < kLanes) {
    Vec sum = mul(load_part(source(0), count), splat(weights[0]));
    for (Index tap = 1; tap < taps; ++tap) sum = fma(sum, load_part(source(tap), count), splat(weights[tap]));
    return store_part(out, sum, count);
  }
  if (taps == 2) return weigh_two(source(0), source(1), splat(weights[0]), splat(weights[1]), count, out);
  for_vectors(count, [&](Index at, auto vectors) PINEON_INLINE_LAMBDA {
    Vec sum[vectors], weight = splat(weights[0]);
    const Float* in = source(0) + at;
    unroll<vectors>([&](auto n) PINEON_INLINE_LAMBDA { sum[n] = mul(load(in + n * kLanes), weight); });
    for (Index tap = 1; tap < taps; ++tap) {
      in = source(tap) + at, weight = splat(weights[tap]);
      unroll<vectors>([&](auto n) PINEON_INLINE_LAMBDA { sum[n] = fma(sum[n], load(in + n * kLanes), weight); });
    }
    unroll<vectors>([&](auto n) PINEON_INLINE_LAMBDA { store(out + at + n * kLanes, sum[n]); });
  });
}

void blend_floats(const Blend& job, std::byte* out) {
  const Blend blend = job;
  for (Index x = 0; x < blend.pixels; ++x) {
    const auto source = [&](Index tap) {
      return reinterpret_cast<const Float*>(blend.rows[tap] + x * blend.in_stride);
    };
    weigh(source, blend.weights, blend.taps, blend.channels, reinterpret_cast<Float*>(out + x * blend.out_stride));
  }
}

void across_two_taps(Across across, const std::byte* row, std::byte* out) {
  for (Index x = across.pixels; x > 0; --x, out += across.out_stride, across.columns += 2, across.weights += 2) {
    const auto* a = reinterpret_cast<const Float*>(row + across.columns[0] * across.in_stride);
    const auto* b = reinterpret_cast<const Float*>(row + across.columns[1] * across.in_stride);
    weigh_two(a, b, splat(across.weights[0]), splat(across.weights[1]), across.channels, reinterpret_cast<Float*>(out));
  }
}

void across_channels(const Across& job, const std::byte* row, std::byte* out) {
  Across across = job;
  if (across.taps == 2 && across.channels >= kLanes) return across_two_taps(across, row, out);
  for (Index x = 0; x < across.pixels; ++x, out += across.out_stride) {
    const auto source = [&](Index tap) {
      return reinterpret_cast<const Float*>(row + across.columns[tap] * across.in_stride);
    };
    weigh(source, across.weights, across.taps, across.channels, reinterpret_cast<Float*>(out));
    across.columns += across.taps, across.weights += across.taps;
  }
}

void across_gathered(const AcrossLanes& job, const std::byte* row, std::byte* bytes) {
  const AcrossLanes across = job;
  auto* out = reinterpret_cast<Float*>(bytes);
  const auto weights = [&](Index entry) PINEON_INLINE_LAMBDA {
    Wide wide;
    unroll<kWideParts>([&](auto n)
                           PINEON_INLINE_LAMBDA { wide.part[n] = load(across.weights + entry * kLanes + 4 * n); });
    return narrow(wide);
  };
  with_registers(across.gather.registers, [&](auto registers) PINEON_INLINE_LAMBDA {
    const auto run = [&](auto taps) PINEON_INLINE_LAMBDA {
      for (Index at = 0, entry = 0; at < across.elements; at += kLanes, entry += taps) {
        Vec sum = mul(gathered<Vec, registers>(across.gather, entry, row), weights(entry));
        for (Index tap = 1; tap < taps; ++tap)
          sum = fma(sum, gathered<Vec, registers>(across.gather, entry + tap, row), weights(entry + tap));
        store_part(out + at, sum, across.elements - at);
      }
    };
    across.taps == 2 ? run(std::integral_constant<Index, 2>()) : run(across.taps);
  });
}

constexpr AcrossKernel kAcross[] = {
    {{AcrossKernel::kFamily, "taps", kIsa, kFloat}, kLanes, across_channels, across_gathered}};
PINEON_KERNELS(kAcross);

#if !defined(PINEON_TARGET_NEON_FP16)
PINEON_INLINE Block load_block(const float* from) {
  return {{load(from), load(from + 4), load(from + 8), load(from + 12)}};
}

template <class T>
PINEON_INLINE Block load_block(const T* from) {
  Block block = load_offset_bytes(from);
  unroll<4>([&](auto n) PINEON_INLINE_LAMBDA { block.part[n] = sub(block.part[n], splat32(kByteOffset)); });
  return block;
}

template <class In, class Out>
void blend_bytes(const Blend& job, std::byte* bytes) {
  const Blend blend = job;
  const auto sum_of = [&](auto source) PINEON_INLINE_LAMBDA {
    Block sum = source(0);
    unroll<4>([&](auto n) PINEON_INLINE_LAMBDA { sum.part[n] = mul(sum.part[n], splat32(blend.weights[0])); });
    for (Index tap = 1; tap < blend.taps; ++tap) {
      const Block block = source(tap);
      const F32x4 weight = splat32(blend.weights[tap]);
      unroll<4>([&](auto n) PINEON_INLINE_LAMBDA { sum.part[n] = fma(sum.part[n], block.part[n], weight); });
    }
    return sum;
  };
  for (Index x = 0; x < blend.pixels; ++x) {
    const auto in = [&](Index tap) { return reinterpret_cast<const In*>(blend.rows[tap] + x * blend.in_stride); };
    Out* out = reinterpret_cast<Out*>(bytes + x * blend.out_stride);
    if (blend.channels < Block::kSize) {
      Out whole[Block::kSize];
      store_block(whole, sum_of([&](Index tap) {
                    In part[Block::kSize] = {};
                    std::copy_n(in(tap), blend.channels, part);
                    return load_block(part);
                  }));
      std::copy_n(whole, blend.channels, out);
      continue;
    }
    for (Index next = 0; next < blend.channels; next += Block::kSize) {
      const Index at = std::min(next, blend.channels - Block::kSize);
      store_block(out + at, sum_of([&](Index tap) PINEON_INLINE_LAMBDA { return load_block(in(tap) + at); }));
    }
  }
}
#endif

constexpr ResizeBlendKernel kBlend[] = {
    {{ResizeBlendKernel::kFamily, "same", kIsa, kFloat}, blend_floats},
#if !defined(PINEON_TARGET_NEON_FP16)
    {{ResizeBlendKernel::kFamily, "widen", kIsa, DType::u8}, blend_bytes<uint8_t, float>},
    {{ResizeBlendKernel::kFamily, "widen", kIsa, DType::i8}, blend_bytes<int8_t, float>},
    {{ResizeBlendKernel::kFamily, "narrow", kIsa, DType::u8}, blend_bytes<float, uint8_t>},
    {{ResizeBlendKernel::kFamily, "narrow", kIsa, DType::i8}, blend_bytes<float, int8_t>},
#endif
};
PINEON_KERNELS(kBlend);

}  // namespace
}  // namespace pineon::PINEON_TARGET
