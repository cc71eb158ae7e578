// 8-bit GEMM for small layers on the in-order Cortex-A53: int16 operands, multiplied by lane.
//
// It has the peak of the paired form, 4 multiply-adds a cycle, but no partial sums to clear and add up, which in a
// shallow layer cost as much as the products. A tile is 8 pixels by 8 channels, and a step takes 4 of the depth in
// 64 + 8 cycles. Registers: 16 sums, v0-v7 inputs, v8-v11 weights.
#if defined(__aarch64__)
#include "kernels/bytes/finishers.hpp"
#include "kernels/bytes/patches.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr int kChannels = 8, kPixels = 8;
using Head = PanelHead<kChannels>;

Index steps_of(Index taps, Index depth) { return std::max<Index>(1, ceil_div(taps * depth, 4)); }
Index panel_bytes(Index taps, Index depth) { return sizeof(Head) + steps_of(taps, depth) * 4 * sizeof(int16x8_t); }

// The patches, then their int16 form, and room for the loop to load one step ahead.
Index scratch_bytes(Index taps, Index depth) { return 3 * patch_scratch_bytes<8>(taps, depth) + 128; }

template <class T>
void pack(const Filter& filter, Range channels, std::byte* panel) {
  const Index taps = filter.taps.size();
  const auto place = [&](Head& head, Index lane, const int8_t* weights) {
    for (Index k = 0; k < taps * filter.depth; ++k)
      head.weights<int16_t>()[k * kChannels + lane] = weights[k] - head.weight_zero[lane];
  };
  pack_panel<kChannels>(filter, channels, kSignFlip<T>, panel, panel_bytes(taps, filter.depth), place);
}

// For each tile and each 8 of the depth: 8 values of each pixel in turn.
inline void widen_patches(const Patches& patches, Index pixels, Index length, int16_t* to) {
  for (Index pixel = 0; pixel < pixels; pixel += kPixels) {
    const int8_t* from[kPixels];
    unrolled<kPixels>([&]<int p> { from[p] = patches[std::min(pixel + p, pixels - 1)]; });
    for (Index k = 0; k < length; k += 8, to += 8 * kPixels) {
      int8x8_t bytes[kPixels];
      int16x8_t values[kPixels];
      unrolled<kPixels>([&]<int p> { bytes[p] = here(vld1_s8(from[p] + k)); });
      unrolled<kPixels>([&]<int p> { values[p] = here(vmovl_s8(bytes[p])); });
      unrolled<kPixels>([&]<int p> { vst1q_s16(to + 8 * p, values[p]); });
    }
  }
}

// A vector load cannot issue beside a multiply, so every other operand comes through an integer register, whose load
// can, and its move shares a cycle with the load of its neighbour. `smlal` and `smlal2` alternate because pisim would
// issue two `smlal`s by lane in one cycle, though each writes 128 bits; the modelled time must not rest on that.
inline void tile(const Head& head, const int16_t* x, Index steps, Sums* sums) {
  const int16_t* weights = head.weights<int16_t>();
  int32x4_t l0, h0, l1, h1, l2, h2, l3, h3, l4, h4, l5, h5, l6, h6, l7, h7;
  uint64_t other, last, advance;
  // clang-format off
#define PINEON_PIXEL(p, low, high, k, also) \
  "smlal %[l" #p "].4s, v" #low ".4h, v" #p ".h[" #k "]\n" also \
  "smlal2 %[h" #p "].4s, v" #high ".8h, v" #p ".h[" #k "]\n"
#define PINEON_TWO(p, q, low, high, k, also) PINEON_PIXEL(p, low, high, k, also) PINEON_PIXEL(q, low, high, k, "")
#define PINEON_ASK(from, at) "ldr %[other], [%[" #from "], #" #at "]\n"
#define PINEON_LOAD(a, b, from, at) "ldr d" #a ", [%[" #from "], #" #at "]\n fmov d" #b ", %[other]\n"
#define PINEON_WEIGHTS(low, high, at) "ldr d" #low ", [%[w], #" #at "]\n ins v" #high ".d[1], %[other]\n"
#define PINEON_DEPTH(k, low, high, next_low, next_high, also0, also1) \
  PINEON_TWO(0, 1, low, high, k, PINEON_ASK(w, 16 * k + 24)) PINEON_WEIGHTS(next_low, next_high, 16 * k + 16) \
  PINEON_TWO(2, 3, low, high, k, also0) PINEON_TWO(4, 5, low, high, k, also1) PINEON_TWO(6, 7, low, high, k, "")
#define PINEON_LAST(p, q) PINEON_TWO(p, q, 10, 11, 3, PINEON_ASK(x, 16 * q)) PINEON_LOAD(p, q, x, 16 * p)
#define PINEON_START(p, q) \
  PINEON_ASK(x, 16 * q) "mov %[l" #p "].16b, v10.16b\n mov %[h" #p "].16b, v11.16b\n" \
  "mov %[l" #q "].16b, v10.16b\n mov %[h" #q "].16b, v11.16b\n" PINEON_LOAD(p, q, x, 16 * p)
#define PINEON_SUMS(p) [l##p] "=&w"(l##p), [h##p] "=&w"(h##p)
  asm volatile(
      "ldp q10, q11, [%[bias]]\n ldr d8, [%[w]]\n ldr q9, [%[w]]\n mov %[advance], #8\n"
      PINEON_START(0, 1) PINEON_START(2, 3) PINEON_START(4, 5) PINEON_START(6, 7)
      "1:\n"
      // The inputs' steps are 8 and 120 bytes apart by turns.
      PINEON_DEPTH(0, 8, 9, 10, 11, "prfm pldl1keep, [%[x], #256]\n", "prfm pldl1keep, [%[x], #320]\n")
      PINEON_DEPTH(1, 10, 11, 8, 9, "add %[x], %[x], %[advance]\n", "eor %[advance], %[advance], #112\n")
      PINEON_DEPTH(2, 8, 9, 10, 11, "subs %[steps], %[steps], #1\n", "")
      PINEON_LAST(0, 1) PINEON_LAST(2, 3)
      PINEON_PIXEL(4, 10, 11, 3, PINEON_ASK(w, 72)) PINEON_PIXEL(5, 10, 11, 3, "") PINEON_WEIGHTS(8, 9, 64)
      PINEON_PIXEL(6, 10, 11, 3, PINEON_ASK(x, 80)) PINEON_PIXEL(7, 10, 11, 3, "ldr %[last], [%[x], #112]\n")
      PINEON_LOAD(4, 5, x, 64) "ldr d6, [%[x], #96]\n fmov d7, %[last]\n"
      "add %[w], %[w], #64\n b.ne 1b\n"
      : PINEON_SUMS(0), PINEON_SUMS(1), PINEON_SUMS(2), PINEON_SUMS(3), PINEON_SUMS(4), PINEON_SUMS(5), PINEON_SUMS(6),
        PINEON_SUMS(7), [other] "=&r"(other), [last] "=&r"(last), [advance] "=&r"(advance), [x] "+&r"(x), [w] "+&r"(weights),
        [steps] "+&r"(steps)
      : [bias] "r"(head.bias)
      : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "cc", "memory");
  // clang-format on
  sums[0] = {l0, h0, l1, h1}, sums[1] = {l2, h2, l3, h3}, sums[2] = {l4, h4, l5, h5}, sums[3] = {l6, h6, l7, h7};
}

template <class T, bool kPlain>
[[gnu::flatten, gnu::noinline]] void sweep(const GemmCall& call, const Head& head, Range channels, const int16_t* x,
                                           Index length) {
  const Index steps = steps_of(call.taps, call.depth), pixels = call.pixels, bytes = panel_bytes(call.taps, call.depth);
  const Index offset = channels.begin * head.output_size();
  std::byte* const* outputs = call.outputs;
  const auto finisher = finisher_for<T, kPlain>(head, channels.size(), *call.range, nullptr);
  NextPanel<64> next_panel(reinterpret_cast<const int8_t*>(&head) + bytes, bytes);
  for (Index pixel = 0; pixel < pixels; pixel += kPixels, x += length * kPixels) {
    for (Index n = 0; n < steps; n += 4) next_panel.advance();
    Sums sums[4];
    tile(head, x, steps, sums);
    // The four finishers advance together, so that none waits for its own last result.
    auto a = finisher, b = finisher, c = finisher, d = finisher;
    const auto each = [&](auto visit) { visit(a, 0), visit(b, 1), visit(c, 2), visit(d, 3); };
    each(
        [&](auto& f, int n) { f.take(sums[n], outputs[pixel + 2 * n] + offset, outputs[pixel + 2 * n + 1] + offset); });
    unrolled<kStages>([&]<int kStage> { each([](auto& f, int) { f.template stage<kStage>(); }); });
  }
}

template <class T>
[[gnu::flatten]] void gemm(const GemmCall& call) {
  const Index length = padded_depth<8>(call.taps, call.depth);
  auto* x = reinterpret_cast<int16_t*>(call.scratch + kPatches * length);
  widen_patches(Patches(call, length, T{}), call.pixels, length, x);
  const ByteRange range = byte_range(*call.range);
  const auto panel = [&](const Head& head, Index first, Index count) {
    (is_plain(head, count, range) ? sweep<T, true> : sweep<T, false>)(call, head, {first, first + count}, x, length);
  };
  for_panels<kChannels>(call.panels, panel_bytes(call.taps, call.depth), call.channels, panel);
}

template <class T>
constexpr GemmKernel kRow = {{GemmKernel::kFamily, "lanes", Isa::neon, kByteType<T>, Core::cortex_a53},
                             kPatches,
                             kChannels,
                             3.1f,
                             panel_bytes,
                             pack<T>,
                             gemm<T>,
                             scratch_bytes,
                             is_small};

constexpr GemmKernel kRows[] = {kRow<int8_t>, kRow<uint8_t>};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
