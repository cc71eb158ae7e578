// Block products without intrinsics. Even one row's blocks are staged, so that formats share the arithmetic.
#include "kernels/blocks/decoding.hpp"

namespace pineon::PINEON_TARGET {
namespace {

using I16x8 = int16_t __attribute__((vector_size(16)));
using U16x8 = uint16_t __attribute__((vector_size(16)));

// One channel's word in each 32-bit lane. Two products fit in 16 bits, since no input is -128.
PINEON_INLINE I32x4 dot(I16x8 a, I16x8 b) {
  const auto even = [](I16x8 v) PINEON_INLINE_LAMBDA { return I16x8(U16x8(v) << 8) >> 8; };
  const I16x8 pairs = even(a) * even(b) + (a >> 8) * (b >> 8);
  return (I32x4(U32x4(pairs) << 16) >> 16) + (I32x4(pairs) >> 16);
}

[[gnu::noinline]] void stage_steps(int bits, const std::byte* planes, std::byte* to) {
  U32x4 words[kBlockWords][2] = {};
  for (const Field& field : fields_of(bits)) {
    const uint32_t mask = 0x01010101u * ((1u << field.count) - 1);
    for (int half = 0; half < 2; ++half)
      words[field.value][half] |= (read<U32x4>(planes + 32 * field.plane + 16 * half) >> field.plane_bit & mask)
                                  << field.value_bit;
  }
  std::memcpy(to, words, sizeof words);
}

template <BlockFormat kFormat>
[[gnu::noinline]] void stage(const std::byte* from, Index runs, std::byte* to) {
  for (; runs; --runs) {
    const Head<kFormat> head(from);
    from += kFormat.head_bytes();
    for (Index block = 0; block < kFormat.blocks(); ++block) {
      stage_scales<kFormat>(head.of(block), 1.0f / (1 << (8 - kFormat.bits)), to);
      stage_steps(kFormat.bits, from, to);
      from += kFormat.block_bytes(), to += kBlockDepth * kPanelChannels;
    }
  }
}

// One row, of a group of `rows`, by one panel's blocks.
[[gnu::noinline]] void add_blocks(BlockFormat format, const std::byte* staged, Index blocks, const std::byte* group,
                                  Index row, Index rows, float* to) {
  const Index words = kBlockWords / format.scales();
  F32x4 totals[2] = {load(to), load(to + 4)};
  for (; blocks; --blocks, staged += format.staged_bytes(), group += rows * kRoundedBytes) {
    const std::byte *steps = staged + 4 * format.staged_floats(), *x = group + 8 * rows + row * kBlockDepth;
    const auto add_times = [&](int half, F32x4 factors, Index head) PINEON_INLINE_LAMBDA {
      totals[half] = fma(totals[half], factors, splat32(read<float>(group + 4 * head)));
    };
    for (int part = 0; part < format.scales(); ++part) {
      I32x4 sums[2] = {};
      for (Index word = 0; word < words; ++word, steps += 32, x += 4) {
        const auto inputs = I16x8(I32x4{} + read<int32_t>(x));
        sums[0] += dot(read<I16x8>(steps), inputs), sums[1] += dot(read<I16x8>(steps + 16), inputs);
      }
      PINEON_UNROLLED for (int half = 0; half < 2; ++half)
          add_times(half, mul(to_floats(sums[half]), read<F32x4>(staged + 64 * part + 16 * half)), row);
    }
    if (format.has_minimums()) {
      PINEON_UNROLLED for (int half = 0; half < 2; ++half)
          add_times(half, read<F32x4>(staged + 64 + 16 * half), rows + row);
    }
  }
  store(to, totals[0]), store(to + 4, totals[1]);
}

template <BlockFormat kFormat>
void multiply_row(const std::byte* from, Index panels, Index runs, const std::byte* row, float* totals) {
  constexpr Index kRunsAtOnce = 8 / kFormat.blocks();
  alignas(16) std::byte staged[8 * kFormat.staged_bytes()];
  std::fill_n(totals, panels * kPanelChannels, 0.0f);
  for (; panels; --panels, totals += kPanelChannels) {
    for (Index run = 0, count; run < runs; run += count, from += count * kFormat.run_bytes()) {
      stage<kFormat>(from, count = std::min(kRunsAtOnce, runs - run), staged);
      add_blocks(kFormat, staged, count * kFormat.blocks(), row + run * kFormat.blocks() * kRoundedBytes, 0, 1, totals);
    }
  }
}

template <BlockFormat kFormat>
void multiply_group(const StagedProduct& product) {
  if (!product.adds) std::fill_n(product.totals, kGroupRows * kStripChannels, 0.0f);
  for (Index n = 0; n < product.panels * kGroupRows; ++n) {
    const Index panel = n / kGroupRows, row = n % kGroupRows;
    add_blocks(kFormat, product.staged + panel * product.blocks * kFormat.staged_bytes(), product.blocks, product.group,
               row, kGroupRows, product.totals + row * kStripChannels + panel * kPanelChannels);
  }
}

struct Rows {
  template <BlockFormat kFormat>
  static constexpr BlockKernel row(const char* variant) {
    return {{BlockKernel::kFamily, variant, kIsa, DType::f32},
            kFormat,
            2,
            multiply_row<kFormat>,
            stage<kFormat>,
            multiply_group<kFormat>};
  }
};

constexpr auto kRows = kBlockRows<Rows>;
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
