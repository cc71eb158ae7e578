// 8-bit GEMM with the dot product. Registers: 16 sums, 4 inputs, 4 weights.
#include "kernels/bytes/gemm_tiles.hpp"

namespace pineon::PINEON_TARGET {
namespace {

class Dot {
 public:
  static constexpr bool kInOrder = false;

  Dot(const Head& head, Index) : weights_(head.weights()) {}

  static Index trailing_bytes(Index) { return 0; }

  static void place(Head& head, Index lane, const int8_t* weights, Index length) {
    for (Index k = 0; k < length; k += 4) std::memcpy(head.weights() + k * kChannels + lane * 4, weights + k, 4);
  }

  static Index position(Index lane, Index k, Index) { return k / 4 * 4 * kChannels + lane * 4 + k % 4; }

  static int32x4_t add_bytes(int32x4_t sums, int8x16_t bytes) { return vdotq_s32(sums, bytes, same_bytes(1)); }

  template <int kParts, int kDepth>
  void step(TileSums& sums, TileInputs& x) {
    int8x16_t inputs[kPixels];
    unrolled<kPixels>([&]<int p> { inputs[p] = load_bytes(std::exchange(x[p], x[p] + kDepth), kDepth); });
    unrolled<kDepth / 4>([&]<int kLane> {
      unrolled<kParts>([&]<int n> {
        const int8x16_t w = vld1q_s8(weights_ + (4 * kLane + n) * 16);
        unrolled<kPixels>([&]<int p> { sums[p].part[n] = vdotq_laneq_s32(sums[p].part[n], w, inputs[p], kLane); });
      });
    });
    weights_ += kDepth * kChannels;
  }

  template <int kDepth>
  void step_one(Sums& sums, const int8_t* x) {
    const int8x16_t input = load_bytes(x, kDepth);
    unrolled<kDepth>([&]<int n> {
      sums.part[n % 4] = vdotq_laneq_s32(sums.part[n % 4], vld1q_s8(weights_ + 16 * n), input, n / 4);
    });
    weights_ += kDepth * kChannels;
  }

 private:
  const int8_t* weights_;
};

constexpr GemmKernel kRows[] = {row<Dot, int8_t>("dot", Isa::neon_v82, 24),
                                row<Dot, uint8_t>("dot", Isa::neon_v82, 24)};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
