// 8-bit GEMM without the dot product.
//
// A Cortex-A72 has one multiplier pipe and makes three 64-bit results a cycle, so the kernel is held by its count of
// instructions. `smull` and `smlal` make 8 products each, in 16 bits, and `sadalp` adds neighbours into 4 sums. Here
// each of those is another channel's, so no partial sums are left to add up at the end. Every channel must then meet
// every pair of inputs, so the pairs are turned through their four places, once for all the channels.
//
// A step of 16 takes it 128 cycles where four products fit in 16 bits, and 150 where two do, as they nearly always do.
// On a Cortex-A53, whose `sadalp` takes two cycles, that is 260 and 320.
// Registers: 16 sums, 8 inputs, 4 weights, 2 products.
#if defined(__aarch64__)
#include "kernels/bytes/gemm_tiles.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// The weights of a half step are, for each four channels, four runs of 8 bytes, which meet the halves of two inputs.
// After a panel's weights comes a byte for each step: how often to halve its four products so that their sums fit.
template <bool kIsInOrder>
class Rotated {
 public:
  static constexpr bool kInOrder = kIsInOrder, kEndsPartByPart = false;

  Rotated(const Head& head, Index length) : weights_(head.weights()), halvings_(weights_ + length * kChannels) {}

  static Index trailing_bytes(Index length) { return round_up(length / 16 + 1, 16); }

  static void place(Head& head, Index lane, const int8_t* weights, Index length) {
    for (Index k = 0; k < length; k += 8) {
      const Index step = k / 16, second = k / 8 % 2;
      const bool is_short = 16 * step + 8 == length;
      int8_t* to = head.weights() + k * kChannels + lane / 4 * 32 + lane % 4 * 2;
      for (Index run = 0; run < 4; ++run) {
        const Index turn = is_short ? run : 2 * second + run / 2, half = is_short ? 0 : run % 2;
        std::memcpy(to + 8 * run, weights + 16 * step + 8 * half + 2 * (lane % 4 ^ turn), 2);
      }
      int8_t& halvings = head.weights()[length * kChannels + step];
      for (const int8_t* w : {to, to + 1}) {
        const int a = std::abs(w[0]) + std::abs(w[8]), b = std::abs(w[16]) + std::abs(w[24]);
        halvings = std::max<int8_t>(halvings, std::max(a, b) > 255 ? 2 : a + b > 255);
      }
    }
  }

  static Index position(Index lane, Index k, Index length) {
    const Index step = k / 16, half = k / 8 % 2, turn = lane % 4 ^ k / 2 % 4;
    const bool is_short = 16 * step + 8 == length;
    const Index second = is_short ? 0 : turn / 2, run = is_short ? turn : turn % 2 * 2 + half;
    return (16 * step + 8 * second) * kChannels + lane / 4 * 32 + 8 * run + lane % 4 * 2 + k % 2;
  }

  static int32x4_t add_bytes(int32x4_t sums, int8x16_t bytes) { return vpadalq_s16(sums, vpaddlq_s8(bytes)); }

  template <int kParts, int kDepth>
  void step(TileSums& sums, TileInputs& x) {
    const int halvings = *halvings_++;
    load<kDepth>(x, std::make_integer_sequence<int, kPixels>());
    if (halvings == 1) {
      multiply<kParts, kDepth, 2>(sums);
    } else if (halvings == 0) {
      multiply<kParts, kDepth, 4>(sums);
    } else {
      multiply<kParts, kDepth, 1>(sums);
    }
  }

  template <int kDepth>
  void step_one(Sums& sums, const int8_t* x) {
    int8x16_t turns[4];
    if constexpr (kDepth == 16) {
      turns[0] = vld1q_s8(x), turns[1] = vreinterpretq_s8_s16(vrev32q_s16(vreinterpretq_s16_s8(turns[0])));
      for (int n : {0, 1}) turns[2 + n] = vreinterpretq_s8_s32(vrev64q_s32(vreinterpretq_s32_s8(turns[n])));
    } else {
      load_short(turns, x);
    }
    constexpr auto vectors = std::make_integer_sequence<int, kDepth>();
    *halvings_++ < 2 ? multiply_lone<true>(sums, turns, vectors) : multiply_lone<false>(sums, turns, vectors);
    if constexpr (kInOrder && kDepth == 16)  // whose own prefetcher does not run far enough ahead of DRAM
      asm volatile(".irp n, 0, 1, 2, 3\n prfm pldl1keep, [%0, 768 + 64 * \\n]\n .endr" : : "r"(weights_));
    weights_ += kDepth * kChannels;
  }

 private:
  // No lambdas in this class: GCC would then leave its registers in memory.
  template <bool kInPairs, int... n>
  void multiply_lone(Sums& sums, const int8x16_t* turns, std::integer_sequence<int, n...>) {
    (add_vector<kInPairs>(sums.part[n / 2 % 4], turns[n / 8 * 2 + n % 2], vld1q_s8(weights_ + 16 * n)), ...);
  }

  template <bool kInPairs>
  static void add_vector(int32x4_t& sums, int8x16_t x, int8x16_t w) {
    const int16x8_t lower = vmull_s8(vget_low_s8(x), vget_low_s8(w));
    sums = kInPairs ? vpadalq_s16(sums, vmlal_high_s8(lower, x, w))
                    : vpadalq_s16(vpadalq_s16(sums, lower), vmull_high_s8(x, w));
  }

  template <int kDepth, int... p>
  void load(TileInputs& x, std::integer_sequence<int, p...>) {
    if constexpr (kDepth == 16) {
      (load_whole(inputs_[p][0], x[p]), ...);
      (turn(inputs_[p], x[p]), ...);
    } else {
      (load_short(inputs_[p], x[p]), ...);
    }
  }

  static void load_whole(int8x16_t& to, const int8_t*& from) {
    asm volatile("ldr %q0, [%1], 16" : "=w"(to), "+r"(from));
  }

  // In assembly, or GCC loads a whole step's before it branches on the halvings, and spills the sums.
  template <int kBytes>
  void load_weights(int8x16_t& to) const {
    asm volatile("ldr %q0, [%1, %2]" : "=w"(to) : "r"(weights_), "i"(kBytes));
  }

  static void turn(int8x16_t (&turns)[2], const int8_t* next) {
    asm volatile("rev32 %0.8h, %1.8h\n prfm pldl1keep, [%2, 112]" : "=w"(turns[1]) : "w"(turns[0]), "r"(next));
  }

  static void load_short(int8x16_t* turns, const int8_t* from) {
    const int16x4_t pairs = vreinterpret_s16_s8(vld1_s8(from));
    turns[0] = vreinterpretq_s8_s16(vcombine_s16(pairs, vrev32_s16(pairs)));
    turns[1] = vreinterpretq_s8_s32(vrev64q_s32(vreinterpretq_s32_s8(turns[0])));
  }

  template <bool kStarts, bool kUpper>
  static void add_products(int16x8_t& products, int8x16_t x, int8x16_t w) {
    if constexpr (kStarts && kUpper) asm volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(products) : "w"(x), "w"(w));
    if constexpr (kStarts && !kUpper) asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(x), "w"(w));
    if constexpr (!kStarts && kUpper) asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(products) : "w"(x), "w"(w));
    if constexpr (!kStarts && !kUpper) asm volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(products) : "w"(x), "w"(w));
  }

  template <int kParts, int kDepth, int kTogether>
  void multiply(TileSums& sums) {
    load_weights<0>(w_[0]), load_weights<16>(w_[1]);
    multiply<kParts, kDepth, kTogether>(sums, std::make_integer_sequence<int, 2 * kDepth * kParts>());
    weights_ += kDepth * kChannels;
  }

  template <int kParts, int kDepth, int kTogether, int... n>
  void multiply(TileSums& sums, std::integer_sequence<int, n...>) {
    (multiply_one<kParts, kDepth, kTogether, n>(sums), ...);
    add_up<kParts, kTogether, sizeof...(n) - 1>(sums);
  }

  // A group is four channels over half a step, and takes 16 multiplies. Products are added up a run behind.
  template <int kParts, int kDepth, int kTogether, int n>
  void multiply_one(TileSums& sums) {
    constexpr int group = n / 16, pixel = n % 16 / 4, vector = n % 4 / 2, vectors = kDepth / 4 * kParts;
    add_products<n % kTogether == 0, n % 2>(products_[n / kTogether % 2], inputs_[pixel][vector],
                                            w_[(2 * group + vector) % 4]);
    // The next group's weights. An in-order core loads each vector in halves, as in the float kernel.
    constexpr int next = n / 8 + 2, bytes = next / 2 / kParts * 8 * kChannels + next % (2 * kParts) * 16;
    if constexpr (n % 8 == 0 && next < vectors && kInOrder) {
      asm volatile("ldr %0, [%1, %2]" : "=r"(halves_[next % 2]) : "r"(weights_), "i"(bytes + 8));
      asm volatile("ldr %d0, [%1, %2]" : "=w"(w_[next % 4]) : "r"(weights_), "i"(bytes));
    } else if constexpr (n % 8 == 0 && next < vectors) {
      load_weights<bytes>(w_[next % 4]);
    }
    if constexpr (n % 8 == 0 && next > 2 && next <= vectors && kInOrder)
      asm volatile("ins %0.d[1], %1" : "+w"(w_[(next - 1) % 4]) : "r"(halves_[(next - 1) % 2]));
    if constexpr (n % 16 == 2 && group < kDepth / 4)
      asm volatile("prfm pldl1keep, [%0, %1]" : : "r"(weights_), "i"(512 + group * kCacheLine));
    if constexpr ((n + 1) % kTogether == 0 && n >= kTogether) add_up<kParts, kTogether, n - kTogether>(sums);
    if constexpr (group + 1 == kParts && kDepth == 16 && n % 4 == 3)
      asm volatile("rev64 %0.4s, %0.4s\n rev64 %1.4s, %1.4s" : "+w"(inputs_[pixel][0]), "+w"(inputs_[pixel][1]));
  }

  // The run of products that ends with multiply n.
  template <int kParts, int kTogether, int n>
  void add_up(TileSums& sums) {
    asm volatile("sadalp %0.4s, %1.8h"
                 : "+w"(sums[n % 16 / 4].part[n / 16 % kParts])
                 : "w"(products_[n / kTogether % 2]));
  }

  const int8_t *weights_, *halvings_;
  int8x16_t inputs_[kPixels][2], w_[4];
  int16x8_t products_[2];
  uint64_t halves_[2];
};

constexpr GemmKernel kRows[] = {row<Rotated<false>, int8_t>("rotated", Isa::neon, 6.5f),
                                row<Rotated<false>, uint8_t>("rotated", Isa::neon, 6.5f),
                                row<Rotated<true>, int8_t>("rotated", Isa::neon, 3.4f, /*in_order=*/true),
                                row<Rotated<true>, uint8_t>("rotated", Isa::neon, 3.4f, /*in_order=*/true)};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
