// Coordinates, and sums of any length, need float32, so there is nothing here for fp16.
#include "pineon/kernels/sampling.hpp"

#include "kernels/simd/simd.hpp"

#if !defined(PINEON_TARGET_NEON_FP16)
namespace pineon::PINEON_TARGET {
namespace {

void accumulate(SourceRows from, TargetRows to, Index rows, Index count) {
  for (Index r = 0; r < rows; ++r) {
    const auto* x = reinterpret_cast<const float*>(from[r]);
    auto* y = reinterpret_cast<float*>(to[r]);
    Index left = count;
    for (; left >= 4; left -= 4, x += 4, y += 4) store(y, add(load(y), load(x)));
    if (left) store_part(y, add(load_part(y, left), load_part(x, left)), left);
  }
}

template <bool kMax>
PINEON_INLINE F32x4 join(F32x4 so_far, F32x4 x, F32x4 weight) {
  return kMax ? max(so_far, mul(x, weight)) : fma(so_far, x, weight);
}

// Sixteen channels at a time, so that four sums are in flight.
template <bool kMax>
void blend(const WeightedPixel* pixels, Index count, float* y, Index channels, bool resume) {
  const F32x4 nothing = splat32(kMax && count ? -__builtin_inff() : 0);
  Index c = 0;
  for (; c + 16 <= channels; c += 16) {
    F32x4 v[4];
    unroll<4>([&](auto k) PINEON_INLINE_LAMBDA { v[k] = resume ? load(y + c + 4 * k) : nothing; });
    for (const WeightedPixel* p = pixels; p < pixels + count; ++p) {
      const F32x4 weight = load_splat(&p->weight);
      unroll<4>([&](auto k) PINEON_INLINE_LAMBDA { v[k] = join<kMax>(v[k], load(p->channels + c + 4 * k), weight); });
    }
    unroll<4>([&](auto k) PINEON_INLINE_LAMBDA { store(y + c + 4 * k, v[k]); });
  }
  for (; c < channels; c += 4) {
    F32x4 v = resume ? load_part(y + c, channels - c) : nothing;
    for (const WeightedPixel* p = pixels; p < pixels + count; ++p) {
      v = join<kMax>(v, load_part(p->channels + c, channels - c), load_splat(&p->weight));
    }
    store_part(y + c, v, channels - c);
  }
}

// Keys' kernel with a = -0.75, at distances below 1 and from 1 to 2.
PINEON_INLINE F32x4 cubic_near(F32x4 d) { return fma(splat32(1), mul(d, d), fma(splat32(-2.25f), d, splat32(1.25f))); }
PINEON_INLINE F32x4 cubic_far(F32x4 d) {
  return fma(splat32(3), d, fma(splat32(-6), d, fma(splat32(3.75f), d, splat32(-0.75f))));
}

template <int kTaps>
void grid_taps(const float* coordinates, Index stride, Index points, float span, float shift, GridTaps& taps) {
  const F32x4 one = splat32(1), farthest = splat32(GridTaps::kFarthest), rounder = splat32(0x1.8p23f);
  for (Index n = 0; n < points; n += 4) {
    const auto at = [&](Index k) { return coordinates[std::min(n + k, points - 1) * stride]; };
    F32x4 x = mul(sub(mul(add(F32x4{at(0), at(1), at(2), at(3)}, one), splat32(span)), splat32(shift)), splat32(0.5f));
    x = select(less(neg(farthest), x), min(x, farthest), neg(farthest));
    const F32x4 nearest = sub(add(x, rounder), rounder), below = select(less(x, nearest), sub(nearest, one), nearest);
    const F32x4 ahead = sub(x, below), behind = sub(one, ahead);
    store(taps.first + n, kTaps == 1 ? nearest : kTaps == 2 ? below : sub(below, one));
    if constexpr (kTaps == 4) {
      store(taps.weights[0] + n, cubic_far(add(ahead, one)));
      store(taps.weights[1] + n, cubic_near(ahead));
      store(taps.weights[2] + n, cubic_near(behind));
      store(taps.weights[3] + n, cubic_far(add(behind, one)));
    } else {
      store(taps.weights[0] + n, kTaps == 1 ? one : behind);
      store(taps.weights[1] + n, ahead);
    }
  }
}

constexpr AccumulateKernel kAccumulate[] = {{{AccumulateKernel::kFamily, "rows", kIsa, kFloat}, accumulate}};
constexpr BlendKernel kBlend[] = {
    {{BlendKernel::kFamily, "sum", kIsa, kFloat}, blend<false>},
    {{BlendKernel::kFamily, "max", kIsa, kFloat}, blend<true>},
};
constexpr GridKernel kGrid[] = {
    {{GridKernel::kFamily, "nearest", kIsa, kFloat}, 1, grid_taps<1>},
    {{GridKernel::kFamily, "linear", kIsa, kFloat}, 2, grid_taps<2>},
    {{GridKernel::kFamily, "cubic", kIsa, kFloat}, 4, grid_taps<4>},
};
PINEON_KERNELS(kAccumulate);
PINEON_KERNELS(kBlend);
PINEON_KERNELS(kGrid);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
