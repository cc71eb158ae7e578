// Reading an entry of a Gather.
#pragma once
#include "kernels/simd/simd.hpp"
#include "pineon/kernels/resize.hpp"

namespace pineon::PINEON_TARGET {
namespace {

#if defined(__aarch64__) && !defined(PINEON_TARGET_SCALAR)
#define PINEON_WIDE_LOOKUPS
#endif

// `V` is a vector of 16 bytes, whose lanes are the gather's elements.
template <class V, int Registers>
PINEON_INLINE V gathered(const Gather& gather, Index entry, const void* row) {
  const auto* bytes = static_cast<const uint8_t*>(row);
  if constexpr (Registers == 0) {
    V result = {};
    using Element = std::remove_reference_t<decltype(result[0])>;
    constexpr int kCount = sizeof(V) / sizeof(Element);
    const int32_t* offsets = gather.offsets + entry * kCount;
    unroll<kCount>([&](auto n)
                       PINEON_INLINE_LAMBDA { result[n()] = *reinterpret_cast<const Element*>(bytes + offsets[n]); });
    return result;
  } else {
#if defined(PINEON_WIDE_LOOKUPS)
    const uint8_t* window = bytes + gather.offsets[entry];
    const uint8x16_t lanes = vld1q_u8(gather.lanes + entry * Gather::kBytes);
    if constexpr (Registers == 1) return V(vqtbl1q_u8(vld1q_u8(window), lanes));
    if constexpr (Registers == 2) return V(vqtbl2q_u8(vld1q_u8_x2(window), lanes));
    if constexpr (Registers == 4) return V(vqtbl4q_u8(vld1q_u8_x4(window), lanes));
#endif
  }
}

// Calls `body` with a gather's count of registers as a constant.
template <class Body>
PINEON_INLINE void with_registers([[maybe_unused]] int registers, Body body) {
#if defined(PINEON_WIDE_LOOKUPS)
  if (registers == 1) return body(std::integral_constant<int, 1>());
  if (registers == 2) return body(std::integral_constant<int, 2>());
  if (registers == 4) return body(std::integral_constant<int, 4>());
#endif
  body(std::integral_constant<int, 0>());
}

}  // namespace
}  // namespace pineon::PINEON_TARGET
