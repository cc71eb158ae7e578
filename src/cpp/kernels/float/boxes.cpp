// Boxes and scores are always float32.
#include "pineon/kernels/boxes.hpp"

#include "kernels/simd/simd.hpp"

#if !defined(PINEON_TARGET_NEON_FP16)
namespace pineon::PINEON_TARGET {
namespace {

template <class Mask>
PINEON_INLINE bool any(Mask mask) {
  uint64_t halves[2];
  std::memcpy(halves, &mask, sizeof halves);
  return halves[0] | halves[1];
}

bool overlaps(const Box& box, uint32_t group, const FourBoxes* others, Index fours, float limit) {
  const F32x4 low[2] = {splat32(box.low[0]), splat32(box.low[1])};
  const F32x4 high[2] = {splat32(box.high[0]), splat32(box.high[1])};
  const F32x4 area = splat32((box.high[0] - box.low[0]) * (box.high[1] - box.low[1])), zero = splat32(0);
  for (const FourBoxes* four = others; four < others + fours; ++four) {
    const auto shared = [&](int axis) PINEON_INLINE_LAMBDA {
      return max(sub(min(high[axis], load(four->high[axis])), max(low[axis], load(four->low[axis]))), zero);
    };
    U32x4 groups;
    std::memcpy(&groups, four->group, sizeof groups);
    const F32x4 both = mul(shared(0), shared(1));
    const Mask32 touching = less(zero, both) & Mask32(groups == group);
    if (!any(touching)) continue;  // most do not, and dividing is slow
    if (any(touching & less(splat32(limit), div(both, sub(add(area, load(four->area)), both))))) return true;
  }
  return false;
}

void peaks(const float* scores, Index stride, Index rows, Index count, float* peaks) {
  constexpr float kLowest = -__builtin_inff();
  const auto larger = [](F32x4 best, F32x4 x) PINEON_INLINE_LAMBDA { return select(less(best, x), x, best); };
  for (Index r = 0; r < rows; ++r, scores += stride) {
    F32x4 even = splat32(kLowest), odd = even;
    Index n = 0;
    for (; n + 8 <= count; n += 8) even = larger(even, load(scores + n)), odd = larger(odd, load(scores + n + 4));
    even = max(even, odd);
    float best = std::max(std::max(even[0], even[1]), std::max(even[2], even[3]));
    for (; n < count; ++n) best = best < scores[n] ? scores[n] : best;
    peaks[r] = best;
  }
}

constexpr SuppressionKernel kSuppression[] = {{{SuppressionKernel::kFamily, "boxes", kIsa, kFloat}, overlaps, peaks}};
PINEON_KERNELS(kSuppression);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
