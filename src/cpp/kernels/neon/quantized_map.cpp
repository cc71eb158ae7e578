// Element-wise kernels on quantised tensors, sixteen elements at a time.
#include "kernels/bytes/neon.hpp"
#include "pineon/kernels/quantized.hpp"

namespace pineon::PINEON_TARGET {
namespace {

// Calls `block(y, inputs...)` on every 16 elements. The last few go through padded copies.
template <class Y, class Block, class... X>
void for_blocks(Block block, Index count, Y* y, const X*... x) {
  for (; count >= 16; count -= 16, y += 16, ((x += 16), ...)) block(y, x...);
  if (count == 0) return;
  const auto padded = [count]<class E>(const E* from) {
    struct {
      E lanes[16];
    } copy = {};
    std::memcpy(copy.lanes, from, count * sizeof(E));
    return copy;
  };
  Y last[16];
  block(last, padded(x).lanes...);
  std::memcpy(y, last, count * sizeof(Y));
}

// For `function(a, b)` on vectors of bytes. Two blocks at once give an in-order core something to do while it waits.
template <class Function>
void for_bytes(Function function, const void* first, const void* second, void* out, Index count) {
  const auto *a = static_cast<const int8_t*>(first), *b = static_cast<const int8_t*>(second);
  auto* y = static_cast<int8_t*>(out);
  for (; count >= 32; count -= 32, a += 32, b += 32, y += 32) {
    __builtin_prefetch(a + 256), __builtin_prefetch(b + 256);
    const int8x16_t low = function(load_bytes(a), load_bytes(b)),
                    high = function(load_bytes(a + 16), load_bytes(b + 16));
    store_bytes(y, low);
    store_bytes(y + 16, high);
  }
  for (; count > 0; count -= 16, a += 16, b += 16, y += 16)
    store_bytes(y, function(load_bytes(a, count), load_bytes(b, count)), count);
}

inline void store_scaled(float* y, Sums steps, const float* scale) {
  unrolled<4>([&]<int n> { vst1q_f32(y + 4 * n, vmulq_f32(vcvtq_f32_s32(steps.part[n]), vld1q_f32(scale + 4 * n))); });
}

template <class T>
[[gnu::flatten]] void dequantize(const void* const* in, void* out, Index count, const QuantizedMapParameters&) {
  const auto block = [](float* y, const T* x, const float* scale, const T* zero) {
    store_scaled(y, widen(difference<T>(load_bytes(x), load_bytes(zero))), scale);
  };
  for_blocks(block, count, static_cast<float*>(out), static_cast<const T*>(in[0]), static_cast<const float*>(in[1]),
             static_cast<const T*>(in[2]));
}

[[gnu::flatten]] void dequantize_sums(const void* const* in, void* out, Index count, const QuantizedMapParameters&) {
  const auto block = [](float* y, const int32_t* x, const float* scale, const int32_t* zero) {
    for (int n = 0; n < 16; n += 4) {
      const int32x4_t a = vld1q_s32(x + n), b = vld1q_s32(zero + n);
      // The difference may need 33 bits; its magnitude needs 32.
      const float32x4_t size = vcvtq_f32_u32(vreinterpretq_u32_s32(vabdq_s32(a, b)));
      vst1q_f32(y + n, vmulq_f32(vbslq_f32(vcltq_s32(a, b), vnegq_f32(size), size), vld1q_f32(scale + n)));
    }
  };
  for_blocks(block, count, static_cast<float*>(out), static_cast<const int32_t*>(in[0]),
             static_cast<const float*>(in[1]), static_cast<const int32_t*>(in[2]));
}

template <class T>
[[gnu::flatten]] void center(const void* const* in, void* out, Index count, const QuantizedMapParameters&) {
  const auto block = [](int16_t* y, const T* x, const T* zero) {
    const Halves steps = difference<T>(load_bytes(x), load_bytes(zero));
    vst1q_s16(y, steps.low);
    vst1q_s16(y + 8, steps.high);
  };
  for_blocks(block, count, static_cast<int16_t*>(out), static_cast<const T*>(in[0]), static_cast<const T*>(in[1]));
}

// `steps` takes each input less its zero point, and gives the output less its own.
template <class T, class Steps>
void binary(const void* const* in, void* y, Index count, const QuantizedMapParameters& p, Steps steps) {
  const int8x16_t a_zero = same_bytes(p.zeros[0]), b_zero = same_bytes(p.zeros[1]);
  const Narrower<T> narrow(p.range);
  const auto wide = [=](int8x16_t a, int8x16_t b) { return steps(difference<T>(a, a_zero), difference<T>(b, b_zero)); };
  if (p.range.high - p.range.low == 255) {
    for_bytes([=](int8x16_t a, int8x16_t b) { return narrow.unclamped(wide(a, b)); }, in[0], in[1], y, count);
  } else {
    for_bytes([=](int8x16_t a, int8x16_t b) { return narrow(wide(a, b)); }, in[0], in[1], y, count);
  }
}

// The same sum with each multiplier as two bytes, so that it never leaves 16 bits: of 256 * high + low, the low byte
// cannot reach the result. Returns false, having done nothing, for the few parameters with which a part might not fit.
template <class T>
bool add_by_bytes(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  int32_t low[2], high[2], offset = (2 * p.range.zero + 1) << (kAddFractionBits - 1);
  for (int n = 0; n < 2; ++n) {
    const int32_t multiplier = p.rescales[n].multiplier;
    low[n] = static_cast<int8_t>(multiplier), high[n] = (multiplier - low[n]) >> 8;
    offset -= (p.zeros[n] - kSignFlip<T>)*multiplier;
  }
  constexpr int kLargestTogether = 253;
  const auto fit = [](const int32_t* bytes) { return std::abs(bytes[0]) + std::abs(bytes[1]) <= kLargestTogether; };
  if (!fit(low) || !fit(high) || std::max(high[0], high[1]) > INT8_MAX || std::abs(offset >> 8) > INT16_MAX)
    return false;

  const int8x16_t lows[2] = {same_bytes(low[0]), same_bytes(low[1])};
  const int8x16_t highs[2] = {same_bytes(high[0]), same_bytes(high[1])};
  const int16x8_t low_offset = vdupq_n_s16(offset & 255), high_offset = vdupq_n_s16(static_cast<int16_t>(offset >> 8));
  const auto bytes = [=](int8x16_t a, int8x16_t b) {
    a = veorq_s8(a, same_bytes(kSignFlip<T>)), b = veorq_s8(b, same_bytes(kSignFlip<T>));
    const auto products = [&](const int8x16_t* by) {
      return Halves{vmlal_s8(vmull_s8(vget_low_s8(a), vget_low_s8(by[0])), vget_low_s8(b), vget_low_s8(by[1])),
                    PINEON_ONTO_UPPER(vmlal, s8, PINEON_ON_UPPER(vmull, s8, a, by[0]), b, by[1])};
    };
    const auto joined = [&](int16x8_t upper, int16x8_t lower) {
      const int16x8_t sum = vqaddq_s16(vsraq_n_s16(upper, vaddq_s16(lower, low_offset), 8), high_offset);
      return std::is_signed_v<T> ? vqshrn_n_s16(sum, kAddFractionBits - 8)
                                 : vreinterpret_s8_u8(vqshrun_n_s16(sum, kAddFractionBits - 8));
    };
    const Halves lower = products(lows), upper = products(highs);
    return vcombine_s8(joined(upper.low, lower.low), joined(upper.high, lower.high));
  };
  if (p.range.high - p.range.low == 255) {
    for_bytes(bytes, in[0], in[1], y, count);
  } else {
    const Narrower<T> narrow(p.range);
    for_bytes([=](int8x16_t a, int8x16_t b) { return narrow.clamped(bytes(a, b)); }, in[0], in[1], y, count);
  }
  return true;
}

template <class T>
[[gnu::flatten]] void add(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  if (add_by_bytes<T>(in, y, count, p)) return;
  const int16x8_t of_a = vdupq_n_s16(static_cast<int16_t>(p.rescales[0].multiplier));
  const int16x8_t of_b = vdupq_n_s16(static_cast<int16_t>(p.rescales[1].multiplier));
  binary<T>(in, y, count, p, [=](Halves a, Halves b) {
    const Sums s = multiply_add(multiply(a, {of_a, of_a}), b, {of_b, of_b});
    const auto round = [&](int n) { return vqrshrn_n_s32(s.part[n], kAddFractionBits); };
    return Halves{vcombine_s16(round(0), round(1)), vcombine_s16(round(2), round(3))};
  });
}

template <class T>
[[gnu::flatten]] void add_wide(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  const int32_t of_a = p.rescales[0].multiplier, of_b = p.rescales[1].multiplier;
  const int32x4_t shift = vdupq_n_s32(-p.fraction_bits);
  binary<T>(in, y, count, p, [=](Halves a, Halves b) {
    Sums s = widen(a);
    const Sums other = widen(b);
    unrolled<4>(
        [&]<int n> { s.part[n] = vrshlq_s32(vmlaq_n_s32(vmulq_n_s32(s.part[n], of_a), other.part[n], of_b), shift); });
    return saturate(s);
  });
}

template <class T>
[[gnu::flatten]] void mul(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  binary<T>(in, y, count, p,
            [by = p.rescales[1]](Halves a, Halves b) { return saturate(rescale(multiply(a, b), by)); });
}

template <class T>
[[gnu::flatten]] void prelu(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  binary<T>(in, y, count, p, [of_x = p.rescales[0], of_product = p.rescales[1]](Halves x, Halves slope) {
    const Halves above = saturate(rescale(widen(x), of_x)), below = saturate(rescale(multiply(x, slope), of_product));
    const int16x8_t zero = vdupq_n_s16(0);
    return Halves{vbslq_s16(vcltq_s16(x.low, zero), below.low, above.low),
                  vbslq_s16(vcltq_s16(x.high, zero), below.high, above.high)};
  });
}

[[gnu::flatten]] void offset(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  for_bytes([by = same_bytes(p.table[0])](int8x16_t x, int8x16_t) { return vaddq_s8(x, by); }, in[0], in[0], y, count);
}

#if defined(__aarch64__)
// A true division, since a reciprocal would move values that lie on a tie.
template <class T>
[[gnu::flatten]] void quantize(const void* const* in, void* out, Index count, const QuantizedMapParameters&) {
  const auto block = [](T* y, const float* x, const float* scale, const T* zero) {
    Sums wide;
    unrolled<4>(
        [&]<int n> { wide.part[n] = vcvtnq_s32_f32(vdivq_f32(vld1q_f32(x + 4 * n), vld1q_f32(scale + 4 * n))); });
    const Halves steps = saturate(wide), zeros = difference<T>(load_bytes(zero), same_bytes(0));
    store_bytes(y, saturate<T>({vqaddq_s16(steps.low, zeros.low), vqaddq_s16(steps.high, zeros.high)}));
  };
  for_blocks(block, count, static_cast<T*>(out), static_cast<const float*>(in[0]), static_cast<const float*>(in[1]),
             static_cast<const T*>(in[2]));
}

// The table fills 16 registers. An index beyond a quarter gives 0 there, so the four results can be merged.
[[gnu::flatten]] void lookup(const void* const* in, void* y, Index count, const QuantizedMapParameters& p) {
  const uint8x16x4_t q0 = vld1q_u8_x4(p.table), q1 = vld1q_u8_x4(p.table + 64), q2 = vld1q_u8_x4(p.table + 128),
                     q3 = vld1q_u8_x4(p.table + 192);
  const auto block = [&](int8x16_t bytes, int8x16_t) {
    const uint8x16_t x = vreinterpretq_u8_s8(bytes);
    return vreinterpretq_s8_u8((vqtbl4q_u8(q0, x) | vqtbl4q_u8(q1, x ^ 64)) |
                               (vqtbl4q_u8(q2, x ^ 128) | vqtbl4q_u8(q3, x ^ 192)));
  };
  for_bytes(block, in[0], in[0], y, count);
}
#endif

constexpr QuantizedMapKernel row(const char* variant, DType dtype, decltype(QuantizedMapKernel::run) run) {
  return {{QuantizedMapKernel::kFamily, variant, Isa::neon, dtype}, run};
}

constexpr QuantizedMapKernel kRows[] = {
    row("dequantize", DType::i8, dequantize<int8_t>),
    row("dequantize", DType::u8, dequantize<uint8_t>),
    row("dequantize", DType::i32, dequantize_sums),
    row("center", DType::i8, center<int8_t>),
    row("center", DType::u8, center<uint8_t>),
    row("add", DType::i8, add<int8_t>),
    row("add", DType::u8, add<uint8_t>),
    row("add_wide", DType::i8, add_wide<int8_t>),
    row("add_wide", DType::u8, add_wide<uint8_t>),
    row("mul", DType::i8, mul<int8_t>),
    row("mul", DType::u8, mul<uint8_t>),
    row("prelu", DType::i8, prelu<int8_t>),
    row("prelu", DType::u8, prelu<uint8_t>),
    row("offset", DType::u8, offset),
#if defined(__aarch64__)
    row("quantize", DType::i8, quantize<int8_t>),
    row("quantize", DType::u8, quantize<uint8_t>),
    row("lookup", DType::u8, lookup),
#endif
};
PINEON_KERNELS(kRows);

}  // namespace
}  // namespace pineon::PINEON_TARGET
