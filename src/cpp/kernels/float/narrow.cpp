#if !defined(PINEON_TARGET_NEON_FP16)
#include "pineon/kernels/narrow.hpp"

#include "kernels/maths/access.hpp"
#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

enum Held { kInt4, kInt8, kFloat16, kBfloat16 };

constexpr int bits_of(Held held) { return held == kInt4 ? 4 : held == kInt8 ? 8 : 16; }

// A block's weights are `weight(...) * scale`. Each half of the channels is a vector.
template <Held kHeld>
class Block {
 public:
  static constexpr int kBits = bits_of(kHeld);
  static constexpr Index kStepBytes = kNarrowStep * kNarrowChannels * kBits / 8;

  PINEON_INLINE Block(const NarrowLayout& layout, const std::byte*& from) {
    PINEON_UNROLLED for (int half = 0; half < 2; ++half) {
      const auto* head = reinterpret_cast<const float*>(from) + 4 * half;
      scale[half] = kBits == 16 ? splat(1) : load(head);
      offset_[half] = add(layout.has_zeros ? load(head + kNarrowChannels) : splat(layout.zero), splat(1 << kBits));
    }
    if (kBits < 16) from += (1 + layout.has_zeros) * kNarrowChannels * sizeof(float);
  }

  // An integer goes into the top of the mantissa of a power of two, which is far quicker than converting it.
  template <int kDepth>
  PINEON_INLINE F32x4 weight(const std::byte* step, int half) const {
    if constexpr (kHeld == kFloat16) {
      return load_four(reinterpret_cast<const Float16*>(step) + kDepth * kNarrowChannels + 4 * half);
    } else if constexpr (kHeld == kBfloat16) {
      using U16x8 = uint16_t __attribute__((vector_size(16)));
      U16x8 high, low{};
      std::memcpy(&high, step + kDepth * sizeof high, sizeof high);
      return F32x4(half ? __builtin_shufflevector(low, high, 4, 12, 5, 13, 6, 14, 7, 15)
                        : __builtin_shufflevector(low, high, 0, 8, 1, 9, 2, 10, 3, 11));
    } else {
      constexpr int kInWord = 32 / kBits, kShift = 23 - kBits - kDepth % kInWord * kBits;
      constexpr uint32_t kField = ((1u << kBits) - 1) << (23 - kBits);
      U32x4 words;
      std::memcpy(&words, step + 32 * (kDepth / kInWord) + 16 * half, sizeof words);
      words = kShift >= 0 ? words << std::max(kShift, 0) : words >> std::max(-kShift, 0);
      const U32x4 field = U32x4{} + kField, power = U32x4(splat(1 << kBits));
#if defined(PINEON_SCHEDULED)
      asm("bif %0.16b, %1.16b, %2.16b" : "+w"(words) : "w"(power), "w"(field));
#else
      words = (words & field) | power;
#endif
      return sub(F32x4(words), offset_[half]);
    }
  }

  F32x4 scale[2];

 private:
  F32x4 offset_[2];
};

// Floats are added up in the GEMM's order, so that a few rows and many get the same bits.
template <Held kHeld, int kRows>
void multiply(const NarrowLayout& given, const NarrowCall& call) {
  constexpr int kBits = bits_of(kHeld);
  const NarrowLayout layout = given;
  const Index depth = layout.blocks * layout.block_depth;
  constexpr int kChains = kRows == 1 && kBits < 16 ? 2 : 1;  // so that one row does not wait for its own sums
  const std::byte* from = call.panels;
  for (Index channel = 0; channel < call.channels; channel += kNarrowChannels) {
    F32x4 totals[kRows][2];
    PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n) totals[n / 2][n % 2] =
        load(reinterpret_cast<const float*>(from) + n % 2 * 4);
    from += kNarrowChannels * sizeof(float);
    for (const float *x = call.x, *end = x + depth; x < end;) {
      const Block<kHeld> block(layout, from);
      F32x4 sums[kRows][2][kChains] = {};
      for (const float* block_end = x + layout.block_depth; x < block_end; x += kNarrowStep) {
        F32x4 in[kRows];
        unroll<kNarrowStep>([&](auto k) PINEON_INLINE_LAMBDA {
          if (k % 4 == 0) {
            PINEON_UNROLLED for (int n = 0; n < kRows; ++n) in[n] = load(x + n * depth + k);
          }
          PINEON_UNROLLED for (int half = 0; half < 2; ++half) {
            const F32x4 w = block.template weight<k>(from, half);
            PINEON_UNROLLED for (int n = 0; n < kRows; ++n) {
              F32x4& sum = kBits == 16 ? totals[n][half] : sums[n][half][k % kChains];
              sum = fma_lane<k % 4>(sum, w, in[n]);
            }
          }
        });
        prefetch<1024>(from);
        if (kBits == 16) prefetch<1088>(from);
        from += block.kStepBytes;
      }
      if (kBits == 16) continue;
      PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n) {
        const F32x4* chains = sums[n / 2][n % 2];
        const F32x4 sum = kChains > 1 ? add(chains[0], chains[kChains - 1]) : chains[0];
        totals[n / 2][n % 2] = fma(totals[n / 2][n % 2], sum, block.scale[n % 2]);
      }
    }
    PINEON_UNROLLED for (int n = 0; n < 2 * kRows; ++n) {
      const Index first = channel + n % 2 * 4;
      if (first < call.channels)
        store_part(reinterpret_cast<float*>(call.y + n / 2 * call.y_stride) + first, totals[n / 2][n % 2],
                   call.channels - first);
    }
  }
}

template <Held kHeld>
void run(const NarrowLayout& layout, const NarrowCall& call) {
  constexpr decltype(&multiply<kHeld, 1>) kByRows[kNarrowRows] = {multiply<kHeld, 1>, multiply<kHeld, 2>,
                                                                  multiply<kHeld, 3>, multiply<kHeld, 4>};
  kByRows[call.rows - 1](layout, call);
}

template <Held kHeld>
void widen_panel(const NarrowLayout& given, const std::byte* from, float* to) {
  const NarrowLayout layout = given;
  std::memcpy(to, from, kNarrowChannels * sizeof(float));
  from += kNarrowChannels * sizeof(float), to += kNarrowChannels;
  for (Index n = 0; n < layout.blocks; ++n) {
    const Block<kHeld> block(layout, from);
    for (Index k = 0; k < layout.block_depth; k += kNarrowStep, from += block.kStepBytes) {
      unroll<2 * kNarrowStep>([&](auto v) PINEON_INLINE_LAMBDA {
        const F32x4 w = block.template weight<v / 2>(from, v % 2);
        store(to + 4 * v, block.kBits == 16 ? w : mul(w, block.scale[v % 2]));
      });
      prefetch<1024>(from);
      to += kNarrowStep * kNarrowChannels;
    }
  }
}

template <Held kHeld>
constexpr NarrowKernel row(const char* variant) {
  return {{NarrowKernel::kFamily, variant, kIsa, kFloat}, bits_of(kHeld), run<kHeld>, widen_panel<kHeld>};
}

constexpr NarrowKernel kRows[] = {row<kInt4>("int4"), row<kInt8>("int8"), row<kFloat16>("float16"),
                                  row<kBfloat16>("bfloat16")};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
