// The kernels of every block format, over one NEON instruction set's `Sums<bits>`, which has:
//
//   kRate       multiply-adds in a cycle, about
//   kLowBits    how many of a step's byte lie below it, as the multiplier takes it
//   kRows       how many rows of a group its registers hold
//   ForGroups   the same sums, as a type that formats share where their staged steps are multiplied alike
//   add<words>  adds to `sums[row][half]` the products of so many words of steps, from `steps.get<word>(half)`
#pragma once

#include "kernels/blocks/decoding.hpp"
#include "kernels/simd/several.hpp"

namespace pineon::PINEON_TARGET {
namespace {

template <int kBits, int kLowBits, int kFirstWord = 0>
struct PackedSteps {
  const std::byte* planes;

  template <int kWord>
  PINEON_INLINE I8x16 get(int half) const {
    return I8x16(unpacked<kBits, kFirstWord + kWord, 32>(planes + 16 * half)) >> (8 - kBits - kLowBits);
  }
};

struct StagedSteps {
  const std::byte* words;

  template <int kWord>
  PINEON_INLINE const std::byte* at(int half) const {
    return words + 32 * kWord + 16 * half;
  }
  template <int kWord>
  PINEON_INLINE I8x16 get(int half) const {
    return read<I8x16>(at<kWord>(half));
  }
};

template <BlockFormat kFormat, class Sums>
void multiply_row(const std::byte* from, Index panels, Index runs, const std::byte* row, float* to) {
  constexpr int kWords = kBlockWords / kFormat.scales();
  for (; panels; --panels, to += kPanelChannels) {
    F32x4 totals[2] = {};
    const std::byte* x = row;
    for (Index run = 0; run < runs; ++run) {
      const Head<kFormat> head(from);
      unroll<kFormat.head_bytes() / 64>([&](auto line) PINEON_INLINE_LAMBDA { prefetch<1536 + 64 * line>(from); });
      from += kFormat.head_bytes();
      for (Index block = 0; block < kFormat.blocks(); ++block, x += kRoundedBytes, from += kFormat.block_bytes()) {
        const BlockScales own = head.of(block);
        const F32x4 scale_and_sum = load_part(reinterpret_cast<const float*>(x), 4);
        unroll<kFormat.scales()>([&](auto part) PINEON_INLINE_LAMBDA {
          I32x4 sums[1][2] = {};
          const PackedSteps<kFormat.bits, Sums::kLowBits, part * kWords> steps{from};
          Sums::template add<kWords>(sums, steps, x + 8 + 4 * part * kWords);
          PINEON_UNROLLED for (int half = 0; half < 2; ++half) {
            const F32x4 product = mul(to_floats<Sums::kLowBits>(sums[0][half]), own.scales[part][half]);
            totals[half] = fma_lane<0>(totals[half], product, scale_and_sum);
          }
        });
        if constexpr (kFormat.has_minimums()) {
          PINEON_UNROLLED for (int half = 0; half < 2; ++half) totals[half] =
              fma_lane<1>(totals[half], own.minimums[half], scale_and_sum);
        }
        unroll<kFormat.block_bytes() / 64 + 1>([&](auto line)
                                                   PINEON_INLINE_LAMBDA { prefetch<1536 + 64 * line>(from); });
      }
    }
    store(to, totals[0]), store(to + 4, totals[1]);
  }
}

template <BlockFormat kFormat, class Sums>
void stage(const std::byte* from, Index runs, std::byte* to) {
  for (; runs; --runs) {
    const Head<kFormat> head(from);
    from += kFormat.head_bytes();
    for (Index block = 0; block < kFormat.blocks(); ++block, from += kFormat.block_bytes()) {
      stage_scales<kFormat>(head.of(block), 1.0f / (1 << Sums::kLowBits), to);
      const PackedSteps<kFormat.bits, Sums::kLowBits> steps{from};
      I8x16 words[2 * kBlockWords];  // all are read before any is written, so that each plane is read once
      unroll<2 * kBlockWords>([&](auto n) PINEON_INLINE_LAMBDA { words[n] = steps.template get<n / 2>(n % 2); });
      PINEON_UNROLLED for (I8x16 word : words) put(word, to);
    }
  }
}

// One scale's worth of a block.
template <int kWords, class Sums>
PINEON_INLINE void add_part(F32x4 (&totals)[Sums::kRows][2], const F32x4* scales, StagedSteps steps, const std::byte* x,
                            F32x4 row_scales) {
  I32x4 sums[Sums::kRows][2] = {};
#if defined(PINEON_SCHEDULED)
  static constexpr F32x4 kStarts = term(kStart);
  PINEON_UNROLLED for (int n = 0; n < 2 * Sums::kRows; ++n) sums[n / 2][n % 2] = I32x4(fresh(kStarts));
#endif
  Sums::template add<kWords>(sums, steps, x);
  F32x4 products[Sums::kRows][2];
  PINEON_UNROLLED for (int n = 0; n < 2 * Sums::kRows; ++n) {
#if defined(PINEON_SCHEDULED)
    products[n / 2][n % 2] = fma(fresh(scales[2 + n % 2]), F32x4(sums[n / 2][n % 2]), scales[n % 2]);
#else
    products[n / 2][n % 2] = mul(to_floats(sums[n / 2][n % 2]), scales[n % 2]);
#endif
  }
  unroll<2 * Sums::kRows>([&](auto n) PINEON_INLINE_LAMBDA {
    totals[n / 2][n % 2] = fma_lane<n / 2>(totals[n / 2][n % 2], products[n / 2][n % 2], row_scales);
  });
}

template <int kScales, bool kHasMinimums, class Sums>
void multiply_group(const StagedProduct& product) {
  constexpr int kRows = Sums::kRows, kWords = kBlockWords / kScales, kVectors = 4 * kScales + 2 * kHasMinimums;
  const Index blocks = product.blocks;
  for (Index row = 0; row < kGroupRows; row += kRows) {
    const auto* staged = reinterpret_cast<const F32x4*>(product.staged);
    float* to = product.totals + row * kStripChannels;
    for (Index panel = 0; panel < product.panels; ++panel, to += kPanelChannels) {
      F32x4 totals[kRows][2] = {};
      if (product.adds) {
        PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n) totals[n / 2][n % 2] =
            load(to + n / 2 * kStripChannels + n % 2 * 4);
      }
      const std::byte *x = product.group, *end = x + blocks * kGroupRows * kRoundedBytes;
      for (; x < end; x += kGroupRows * kRoundedBytes, staged += kVectors + 2 * kBlockWords) {
        const float* heads = reinterpret_cast<const float*>(x) + row;
        const F32x4 row_scales = load(heads);
        PINEON_UNROLLED for (int part = 0; part < kScales; ++part) {
          const StagedSteps steps{reinterpret_cast<const std::byte*>(staged + kVectors + 2 * part * kWords)};
          const std::byte* own = x + 8 * kGroupRows + row * kBlockDepth + 4 * part * kWords;
          add_part<kWords, Sums>(totals, staged + 4 * part, steps, own, row_scales);
        }
        if constexpr (kHasMinimums) {
          const F32x4 row_sums = load(heads + kGroupRows);
          unroll<2 * kRows>([&](auto n) PINEON_INLINE_LAMBDA {
            totals[n / 2][n % 2] = fma_lane<n / 2>(totals[n / 2][n % 2], staged[4 * kScales + n % 2], row_sums);
          });
        }
      }
      PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n)
          store(to + n / 2 * kStripChannels + n % 2 * 4, totals[n / 2][n % 2]);
    }
  }
}

template <template <int> class Sums>
struct RowOf {
  template <BlockFormat kFormat>
  static constexpr BlockKernel row(const char* variant) {
    using Own = Sums<kFormat.bits>;
    return {{BlockKernel::kFamily, variant, kIsa, DType::f32},
            kFormat,
            Own::kRate,
            multiply_row<kFormat, Own>,
            stage<kFormat, Own>,
            multiply_group<kFormat.scales(), kFormat.has_minimums(), typename Own::ForGroups>};
  }
};

}  // namespace
}  // namespace pineon::PINEON_TARGET
