// The 8-bit GEMM with float output, but for its innermost step. A tile is a few rows by four channels, with a register
// of partial sums for each output, so that one row costs no more than its share.
#pragma once

#include "kernels/simd/across.hpp"
#include "kernels/simd/scheduled.hpp"
#include "pineon/kernels/dynamic.hpp"

namespace pineon::PINEON_TARGET {
namespace {

constexpr Index kStepBytes = kDynamicStep * kDynamicChannels;

PINEON_INLINE F32x4 to_floats(I32x4 v) {
#if defined(PINEON_TARGET_SCALAR)
  return __builtin_convertvector(v, F32x4);
#else
  return vcvtq_f32_s32(v);
#endif
}

// `Method::accumulate(sums, rows, weights, steps)` does the products.
template <class Method, int kRows>
PINEON_INLINE void dynamic_tile(const DynamicGemmCall& call, const DynamicHead& head, Index row, Index channel) {
  const std::byte* first = call.x + row * call.x_stride;
  const int8_t* x[kRows];
  PINEON_UNROLLED for (int n = 0; n < kRows; ++n) x[n] =
      reinterpret_cast<const int8_t*>(first + n * call.x_stride + sizeof(RowGrid));
  I32x4 sums[kRows][kDynamicChannels] = {};
  Method::accumulate(sums, x, reinterpret_cast<const int8_t*>(&head + 1), call.steps);

  const F32x4 scales = load(head.scales), totals = load(head.totals), bias = load(head.bias);
  F32x4 y[kRows], grids[kRows];
  PINEON_UNROLLED for (int n = 0; n < kRows; ++n) {
    std::memcpy(&grids[n], first + n * call.x_stride, sizeof(RowGrid));
    y[n] = fms(to_floats(sums_of(sums[n])), totals, splat32(grids[n][1]));
  }
  if (call.has_weight_zeros) {
    PINEON_UNROLLED for (int n = 0; n < kRows; ++n) y[n] = fms(y[n], load(head.zeros), splat32(grids[n][2]));
  }
  PINEON_UNROLLED for (int n = 0; n < kRows; ++n) y[n] = fma(bias, y[n], mul(scales, splat32(grids[n][0])));
  float* to = reinterpret_cast<float*>(call.y + row * call.y_stride) + channel;
  const Index lanes = call.channels - channel;
  if (lanes >= kDynamicChannels) [[likely]] {
    PINEON_UNROLLED for (int n = 0; n < kRows; ++n) store(advance(to, n * call.y_stride), y[n]);
  } else {
    PINEON_UNROLLED for (int n = 0; n < kRows; ++n) store_part(advance(to, n * call.y_stride), y[n], lanes);
  }
}

template <class Method>
void dynamic_gemm(const DynamicGemmCall& given) {
  constexpr int kRows = Method::kRows;
  const DynamicGemmCall call = given;
  const std::byte* panel = call.panels;
  for (Index channel = 0; channel < call.channels; channel += kDynamicChannels) {
    const auto& head = *reinterpret_cast<const DynamicHead*>(panel);
    Index row = 0;
    for (; row + kRows <= call.rows; row += kRows) dynamic_tile<Method, kRows>(call, head, row, channel);
    if (kRows > 2 && row + 2 <= call.rows) dynamic_tile<Method, 2>(call, head, row, channel), row += 2;
    if (row < call.rows) dynamic_tile<Method, 1>(call, head, row, channel);
    panel += sizeof head + call.steps * kStepBytes;
  }
}

template <class Method>
constexpr DynamicGemmKernel dynamic_row(const char* variant, float multiply_adds_per_cycle, bool adds_pairs = false) {
  return {{DynamicGemmKernel::kFamily, variant, kIsa, DType::i8},
          multiply_adds_per_cycle,
          adds_pairs,
          dynamic_gemm<Method>};
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
