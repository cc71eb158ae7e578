// 8-bit GEMM with the dot product. Registers: 16 sums, 4 inputs, 4 weights.
#include "kernels/bytes/gemm_tiles.hpp"

namespace pineon::PINEON_TARGET {
namespace {

class Dot {
 public:
  static constexpr bool kInOrder = false, kEndsPartByPart = true;

  Dot(const Head& head, Index) : weights_(head.weights()) {}

  static Index trailing_bytes(Index) { return 0; }

  static void place(Head& head, Index lane, const int8_t* weights, Index length) {
    for (Index k = 0; k < length; k += 4) std::memcpy(head.weights() + k * kChannels + lane * 4, weights + k, 4);
  }

  static Index position(Index lane, Index k, Index) { return k / 4 * 4 * kChannels + lane * 4 + k % 4; }

  static int32x4_t add_bytes(int32x4_t sums, int8x16_t bytes) { return vdotq_s32(sums, bytes, same_bytes(1)); }

  template <int kParts, int kDepth>
  void step(TileSums& sums, TileInputs& x) {
    step<kParts, kDepth>(sums, x, []<int> {});
  }

  // `done.operator()<n>()` is called once part n of every pixel has its products.
  template <int kParts, int kDepth, class Done>
  void step(TileSums& sums, TileInputs& x, Done done) {
    int8x16_t inputs[kPixels];
    unrolled<kPixels>([&]<int p> { inputs[p] = load_bytes(std::exchange(x[p], x[p] + kDepth), kDepth); });
    unrolled<kParts>([&]<int n> {
      unrolled<kDepth / 4>([&]<int kLane> {
        const int8x16_t w = vld1q_s8(weights_ + (4 * kLane + n) * 16);
        unrolled<kPixels>([&]<int p> { sums[p].part[n] = with_products<kLane>(sums[p].part[n], w, inputs[p]); });
      });
      done.template operator()<n>();
    });
    weights_ += kDepth * kChannels;
  }

  // The 8 of the depth that follow the next step.
  template <int kParts>
  void short_step_early(TileSums& sums, const TileInputs& x) const {
    Dot later = *this;
    later.weights_ += 16 * kChannels;
    TileInputs beyond = {x[0] + 16, x[1] + 16, x[2] + 16, x[3] + 16};
    later.step<kParts, 8>(sums, beyond);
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
  // In assembly, so that it stays in its place and its register.
  template <int kLane>
  static int32x4_t with_products(int32x4_t sums, int8x16_t w, int8x16_t x) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums) : "w"(w), "w"(x), "i"(kLane));
    return sums;
  }

  const int8_t* weights_;
};

constexpr GemmKernel kRows[] = {row<Dot, int8_t>("dot", Isa::neon_v82, 24),
                                row<Dot, uint8_t>("dot", Isa::neon_v82, 24)};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
