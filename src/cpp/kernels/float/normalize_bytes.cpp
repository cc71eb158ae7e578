// Pixel bytes to tensor values, 48 at a time, which is a whole number of both vectors and RGB pixels.
#include "kernels/byte_blocks.hpp"
#include "pineon/kernels/image.hpp"

#if !defined(PINEON_TARGET_NEON_FP16)
namespace pineon::PINEON_TARGET {
namespace {

constexpr Index kRun = 3 * Block::kSize;

// A last run that overlaps the one before keeps its phase: where channels differ, `count` is a multiple of three.
template <class Out, class Convert>
PINEON_INLINE void for_runs(const uint8_t* in, Index count, std::byte* bytes, Convert convert) {
  Out* out = reinterpret_cast<Out*>(bytes);
  uint8_t short_in[kRun];
  Out short_out[kRun];
  const bool is_short = count < kRun;
  if (is_short) std::fill(std::copy_n(in, count, short_in), std::end(short_in), 0);
  const uint8_t* from = is_short ? short_in : in;
  Out* to = is_short ? short_out : out;
  for (Index next = 0, last = std::max<Index>(count - kRun, 0); next < count; next += kRun) {
    const Index at = std::min(next, last);
    convert(from + at, to + at);
  }
  if (is_short) std::copy_n(short_out, count, out);
}

template <class Out, bool kBiased>
void apply(const Affine& affine, const uint8_t* in, Index count, std::byte* out) {
  F32x4 pivot[3], scale[3], bias[3];
  unroll<3>([&](auto n) PINEON_INLINE_LAMBDA {
    pivot[n] = add(load(affine.pivot + 4 * n), splat32(kByteOffset));
    scale[n] = load(affine.scale + 4 * n), bias[n] = load(affine.bias + 4 * n);
  });
  for_runs<Out>(in, count, out, [&](const uint8_t* from, Out* to) PINEON_INLINE_LAMBDA {
    unroll<3>([&](auto third) PINEON_INLINE_LAMBDA {
      Block block = load_offset_bytes(from + third * Block::kSize);
      unroll<4>([&](auto n) PINEON_INLINE_LAMBDA {
        constexpr int phase = (4 * decltype(third)::value + decltype(n)::value) % 3;
        const F32x4 centred = sub(block.part[n], pivot[phase]);
        block.part[n] = kBiased ? fma(bias[phase], centred, scale[phase]) : mul(centred, scale[phase]);
      });
      store_block(to + third * Block::kSize, block);
    });
  });
}

template <class Out>
void normalize(const Affine& affine, const uint8_t* in, Index count, std::byte* out) {
  (affine.biased ? apply<Out, true> : apply<Out, false>)(affine, in, count, out);
}

void shift(const Affine&, const uint8_t* in, Index count, std::byte* out) {
  for_runs<uint8_t>(in, count, out, [](const uint8_t* from, uint8_t* to) PINEON_INLINE_LAMBDA {
    unroll<3>([&](auto third) PINEON_INLINE_LAMBDA {
      U32x4 bytes;
      std::memcpy(&bytes, from + third * sizeof bytes, sizeof bytes);
      bytes ^= 0x80808080u;
      std::memcpy(to + third * sizeof bytes, &bytes, sizeof bytes);
    });
  });
}

constexpr NormalizeKernel kNormalize[] = {
    {{NormalizeKernel::kFamily, "affine", kIsa, DType::f32}, normalize<float>},
    {{NormalizeKernel::kFamily, "affine", kIsa, DType::f16}, normalize<HalfBits>},
    {{NormalizeKernel::kFamily, "affine", kIsa, DType::u8}, normalize<uint8_t>},
    {{NormalizeKernel::kFamily, "affine", kIsa, DType::i8}, normalize<int8_t>},
    {{NormalizeKernel::kFamily, "shift", kIsa, DType::i8}, shift},
};
PINEON_KERNELS(kNormalize);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
