// Stockham's form of the FFT, which goes between two buffers and needs no reordering.
#if !defined(PINEON_TARGET_NEON_FP16)
#include "pineon/kernels/fourier.hpp"

#include "kernels/simd/across.hpp"
#include "kernels/simd/scheduled.hpp"

namespace pineon::PINEON_TARGET {
namespace {

struct Complex {
  F32x4 re, im;
};

PINEON_INLINE Complex operator+(Complex a, Complex b) { return {add(a.re, b.re), add(a.im, b.im)}; }
PINEON_INLINE Complex operator-(Complex a, Complex b) { return {sub(a.re, b.re), sub(a.im, b.im)}; }
PINEON_INLINE Complex operator*(Complex a, Complex b) {
  return {fms(mul(a.re, b.re), a.im, b.im), fma(mul(a.re, b.im), a.im, b.re)};
}
PINEON_INLINE Complex turn(const float* turns, Index n) {
  return {load_splat(turns + 2 * n), load_splat(turns + 2 * n + 1)};
}

// Each of `ways` interleaved transforms of `radix * rest` points becomes `radix` of `rest`.
struct Stage {
  const Complex* x;
  Complex* y;
  Index radix, rest, ways;
  const float* turns;
  Index turn_step;  // for a whole turn in `radix * rest`
};

void by_fours(const Stage& given) {
  const auto [x, y, radix, rest, ways, turns, step] = given;
  for (Index p = 0, apart = rest * ways; p < rest; ++p) {
    const Complex w1 = turn(turns, p * step), w2 = turn(turns, 2 * p * step), w3 = turn(turns, 3 * p * step);
    const Complex* from = x + p * ways;
    for (Complex *to = y + 4 * p * ways, *end = to + ways; to < end; ++to, ++from) {
      const Complex a = from[0] + from[2 * apart], b = from[0] - from[2 * apart];
      const Complex c = from[apart] + from[3 * apart], d = from[apart] - from[3 * apart];
      to[0] = a + c;
      to[ways] = Complex{add(b.re, d.im), sub(b.im, d.re)} * w1;
      to[2 * ways] = (a - c) * w2;
      to[3 * ways] = Complex{sub(b.re, d.im), add(b.im, d.re)} * w3;
    }
  }
}

void by_any_radix(const Stage& given) {
  const auto [x, y, radix, rest, ways, turns, step] = given;
  for (Index p = 0; p < rest; ++p) {
    for (Index k = 0; k < radix; ++k) {
      Complex weights[kLargestFourierRadix];
      for (Index n = 0; n < radix; ++n)
        weights[n] = turn(turns, (n * k % radix * rest + p * k) % (radix * rest) * step);
      for (Index q = 0; q < ways; ++q) {
        Complex sum = x[p * ways + q] * weights[0];
        for (Index n = 1; n < radix; ++n) sum = sum + x[(p + n * rest) * ways + q] * weights[n];
        y[(radix * p + k) * ways + q] = sum;
      }
    }
  }
}

// From the transform `z` of the even samples plus i times the odd ones.
Complex real_bin(const Complex* z, Index half, Index bin, const float* turns) {
  const Index k = bin > half ? 2 * half - bin : bin;
  const Complex a = z[k == half ? 0 : k], b = z[k ? half - k : 0];
  const Complex sum =
      Complex{add(a.re, b.re), sub(a.im, b.im)} + Complex{add(a.im, b.im), sub(b.re, a.re)} * turn(turns, k);
  return {mul(sum.re, splat(0.5f)), mul(sum.im, splat(bin > half ? -0.5f : 0.5f))};
}

void run(const FourierCall& given) {
  const FourierCall call = given;
  const Index count = call.is_real ? call.length / 2 : call.length;
  Complex *x = reinterpret_cast<Complex*>(call.scratch), *y = x + count + 1;
  for (Index n = 0; n < count; n += 2) {
    F32x4 block[4];
    PINEON_UNROLLED for (int s = 0; s < 4; ++s) block[s] = load_part(call.x[s] + 2 * n, 2 * (count - n));
    transpose(block);
    x[n] = {block[0], block[1]}, x[n + 1] = {block[2], block[3]};
  }
  Index ways = 1;
  for (const Index radix : call.radices) {
    const Index points = count / ways;
    (radix == 4 ? by_fours : by_any_radix)({x, y, radix, points / radix, ways, call.turns, call.length / points});
    std::swap(x, y);
    ways *= radix;
  }
  const auto bin = [&](Index n)
                       PINEON_INLINE_LAMBDA { return call.is_real ? real_bin(x, count, n, call.turns) : x[n]; };
  for (Index n = 0; n < call.bins; n += 2) {
    const Complex first = bin(n), second = bin(std::min(n + 1, call.bins - 1));
    F32x4 block[] = {first.re, first.im, second.re, second.im};
    transpose(block);
    PINEON_UNROLLED for (int s = 0; s < 4; ++s) store_part(call.y[s] + 2 * n, block[s], 2 * (call.bins - n));
  }
}

constexpr FourierKernel kRows[] = {{{FourierKernel::kFamily, "stockham", kIsa, kFloat}, run}};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
#endif
