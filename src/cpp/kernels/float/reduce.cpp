// The vector reductions. They compute in float32 whatever is stored, so the fp16 target adds nothing.
#if !defined(PINEON_TARGET_NEON_FP16)
#include "kernels/maths/along_axis.hpp"

namespace pineon::PINEON_TARGET {
namespace {

using Positions = AsFloats<int64_t>;

#if defined(PINEON_TARGET_NEON) && defined(__aarch64__)
// The classes of a quantised mask, 16 at a time. Each byte is flipped so that the best is the largest, and is paired
// with its position to make a 16-bit key; so a line takes one maximum.
template <class T, class Extreme>
void byte_position_lines(const Slab& slab) {
  const Index extent = slab.extent;
  if (extent < 16 || extent > 256) return run_lines<Position<Extreme>, AsFloats<T>, Positions>(slab);
  const uint8x16_t value_flip =
      vdupq_n_u8((std::is_signed_v<T> ? 0x80 : 0) ^ (std::is_same_v<Extreme, Smallest> * 0xFF));
  const uint8_t position_flip = slab.parameters[0] != 0 ? 0 : 0xFF;
  const auto ranks_from = [&](Index at) {
    const uint8x16_t lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return veorq_u8(vaddq_u8(lanes, vdupq_n_u8(at)), vdupq_n_u8(position_flip));
  };
  const auto best_keys = [&](const std::byte* from, uint8x16_t ranks) {
    const uint8x16_t values = veorq_u8(vld1q_u8(reinterpret_cast<const uint8_t*>(from)), value_flip);
    return vmaxq_u16(vreinterpretq_u16_u8(vzip1q_u8(ranks, values)), vreinterpretq_u16_u8(vzip2q_u8(ranks, values)));
  };
  const uint8x16_t first_ranks = ranks_from(0), last_ranks = ranks_from(extent - 16);
  for (Slab line = slab; line.count > 0; --line.count, line.x += line.x_stride, line.y += line.y_stride) {
    uint16x8_t keys = vmaxq_u16(best_keys(line.x, first_ranks), best_keys(line.x + extent - 16, last_ranks));
    for (Index at = 16; at < extent - 16; at += 16) keys = vmaxq_u16(keys, best_keys(line.x + at, ranks_from(at)));
    *reinterpret_cast<int64_t*>(line.y) = static_cast<uint8_t>(vmaxvq_u16(keys) ^ position_flip);
  }
}

template <class T>
constexpr std::array kBytePositions = {
    axis_row<Position<Largest>, AsFloats<T>, Positions>("argmax", 3, byte_position_lines<T, Largest>),
    axis_row<Position<Smallest>, AsFloats<T>, Positions>("argmin", 3, byte_position_lines<T, Smallest>),
};
#else
template <class T>
constexpr auto kBytePositions = kPositions<AsFloats<T>, Positions>;
#endif

template <class A>
constexpr auto kAll = joined(kReductions<A>, kPositions<A, Positions>);

constexpr auto kRows =
    joined(kAll<AsFloats<float>>, kAll<AsFloats<Float16>>, kBytePositions<uint8_t>, kBytePositions<int8_t>);
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
